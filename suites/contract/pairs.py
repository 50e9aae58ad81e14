"""One trial's facts on two engines, and a change between them."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from .probes import ProbeName
from .table import ABSENT, Facts

COUNT = re.compile(r"tokens|count|queries|hits")
"""Matches the name of a fact that may be a number of tokens."""


class Changed(NamedTuple):
    cause: str
    """The finding's id, without the suite's name."""
    regressed: bool
    subject: str
    before: str
    after: str
    remedies: tuple[tuple[str, ...], ...] = ()
    excerpts: tuple[str, str] | None = None
    """What a title shows of two long values."""
    original: "Changed | None" = None
    """The change that this one stands for, in a finding that lists many."""


def token_counts(facts: Facts) -> dict[str, int]:
    prompt, cached = (int(facts.get(f"tokens {each}", 0)) for each in ("prompt", "cached"))
    return {
        "the whole prompt": prompt,
        "the cached part of the prompt": cached,
        "the prompt less its cached part": prompt - cached,
    }


def _with_meaning(value: str, facts: Facts) -> str:
    meanings = (text for text, count in token_counts(facts).items() if str(count) == value != "0")
    meaning = next(meanings, "")
    return f"{value} ({meaning})" if meaning else value


@dataclass(frozen=True)
class TrialPair:
    name: ProbeName
    before: Facts
    after: Facts

    def values(self, fact: str) -> tuple[str, str]:
        return self.before.get(fact, ABSENT), self.after.get(fact, ABSENT)

    def differs(self, fact: str) -> bool:
        return self.before.get(fact) != self.after.get(fact)

    def changed(self, fact: str) -> bool:
        """Whether both engines have the fact, and differ in it."""
        return self.differs(fact) and ABSENT not in self.values(fact)

    def differing(self, kind: str) -> Iterator[tuple[str, str, str]]:
        """Yield the name and both values of each fact of this kind that differs."""
        for fact in self._differing:
            own, _, name = fact.partition(" ")
            if own == kind:
                yield name, *self.values(fact)

    @functools.cached_property
    def _differing(self) -> list[str]:
        names = {name for name, _ in self.before.items() ^ self.after.items()}
        in_order = filter(names.__contains__, self.before | self.after)
        return [fact for fact in in_order if not self._follows_the_prompt(fact)]

    def with_meanings(self, old: str, new: str) -> tuple[str, str]:
        """Say what two counts of tokens stand for, as in "40 (the whole prompt)"."""
        return _with_meaning(old, self.before), _with_meaning(new, self.after)

    def _follows_the_prompt(self, fact: str) -> bool:
        """Whether a count moved by just as much as the prompt or its cached part did."""
        old, new = (each.split(", ") for each in self.values(fact))
        if not (COUNT.search(fact) and len(old) == len(new) and "".join(old + new).isdecimal()):
            return False
        moved = {int(b) - int(a) for a, b in zip(old, new, strict=True)}
        was, now = token_counts(self.before), token_counts(self.after)
        shifts = [now[meaning] - was[meaning] for meaning in was]
        room_in_the_context = -shifts[0]
        return any(moved == {shift} for shift in (*shifts, room_in_the_context))
