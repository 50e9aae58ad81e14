"""The named choices from which an input is built.

A choice that is left out takes its plainest value, so any subset of an input's choices is a valid
and simpler input. That makes inputs easy to mutate, shrink and store. The choices that survive
shrinking are the conditions of a fault.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from random import Random
from typing import TypeVar
from urllib.parse import quote, unquote

T = TypeVar("T")
Choices = Mapping[str, str]
"""The option that was taken at each dotted path, such as `call0.arg1.type`."""

YES = "yes"
PLAIN = "plain"
WORD_CHANCE = 0.12
FOCUS = 3
"""A choice in focus is drawn this many times, and made if any of them makes it."""


class Role(Enum):
    DETAIL = auto()
    """Not worth naming, such as where a reply is cut."""
    SETTING = auto()
    """A common condition, such as streaming. A finding's title names it."""
    TOPIC = auto()
    """An unusual condition. A finding's id names it too."""


def written(choices: Choices) -> str:
    """Write choices as an id that `--case` takes."""
    pairs = (path if option == YES else f"{path}={option}" for path, option in choices.items())
    return ",".join(pairs) or PLAIN


def parsed(id: str) -> dict[str, str]:
    pairs = (each.partition("=") for each in id.split(",") if id != PLAIN)
    return {path: option or YES for path, _, option in pairs}


def is_below(path: str, prefix: str) -> bool:
    return path == prefix or path.startswith(prefix + ".")


def without(choices: Choices, prefixes: Iterable[str]) -> dict[str, str]:
    listed = list(prefixes)
    return {k: v for k, v in choices.items() if not any(is_below(k, each) for each in listed)}


class Chooser:
    """Takes each choice from `given`. Others are drawn with `random`, unless they are `settled`."""

    def __init__(
        self,
        given: Choices,
        random: Random | None = None,
        *,
        settled: Collection[str] = (),
        density: float = 1,
        focus: re.Pattern[str] | None = None,
        words: Sequence[str] = (),
    ) -> None:
        self._given, self._random, self._settled = given, random, settled
        self._density, self._words = density, [quote(word, safe="") for word in words]
        self._focus = focus
        self.chosen: dict[str, str] = {}
        self.visited: set[str] = set()
        self.conditions: dict[str, list[str]] = defaultdict(list)
        """The paths that bring about each condition."""
        self.topics: set[str] = set()
        self.values: list[str] = []
        """The paths of all values, any of which can take the place of one that holds it."""

    def pick(
        self, path: str, options: Collection[str], chance: float, role: Role = Role.TOPIC
    ) -> str:
        """Return one of the options with this chance, and otherwise an empty string."""
        option = self._given.get(path, "")
        # A choice that is met twice, such as the style of ids, stays as it was.
        option = self.chosen.get(path, "") if path in self.visited else option
        if option not in options and path not in self.visited:
            # Settings keep their chance, so that sparse inputs meet them as often as dense ones.
            chance *= self._density if role is Role.TOPIC else 1
            if self._focus and self._focus.fullmatch(path):
                chance = 1 - (1 - min(chance, 1)) ** FOCUS
            random = None if path in self._settled else self._random
            drawn = random and options and random.random() < chance
            option = random.choice(list(options)) if random and drawn else ""
        self.visited.add(path)
        if option:
            self.chosen[path] = option
            name = path.rpartition(".")[2].rstrip("0123456789")
            self._note(name if option == YES else f"{name}={option}", path, role)
        return option

    def flag(self, path: str, chance: float, role: Role = Role.TOPIC) -> bool:
        return bool(self.pick(path, (YES,), chance, role))

    def one_of(self, path: str, values: Sequence[T]) -> T:
        """Return any of several values that stand for the same condition."""
        numbers = [str(number) for number in range(1, len(values))]
        return values[int(self.pick(path, numbers, 1 - 1 / len(values), Role.DETAIL) or 0)]

    def word(self, path: str) -> str:
        """Return a literal of the engines' changed lines, or an empty string."""
        options = [self._given[path]] if path in self._given else self._words
        return unquote(self.pick(path, options, WORD_CHANCE))

    def slots(
        self, path: str, chances: Sequence[float], first: Role = Role.SETTING
    ) -> Iterator[str]:
        """Yield the path of each item of a list. Any item can go without renaming the others."""
        count = 0
        for number, chance in enumerate(chances):
            if self.flag(slot := f"{path}{number}", chance, Role.DETAIL):
                count += 1
                name = path.rpartition(".")[2]
                role = first if count == 1 else Role.TOPIC
                self._note(name if count == 1 else f"{count}-{name}s", slot, role)
                yield slot

    def _note(self, condition: str, path: str, role: Role) -> None:
        if role is not Role.DETAIL:
            self.conditions[condition].append(path)
        if role is Role.TOPIC:
            self.topics.add(condition)
