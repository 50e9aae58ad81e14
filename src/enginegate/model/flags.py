"""Reading the flags of a server's command line."""

import json
import re
from collections.abc import Collection, Iterator, Mapping, Sequence


def grouped(args: Sequence[str]) -> Iterator[list[str]]:
    """Yield each flag together with its values."""
    group: list[str] = []
    for word in args:
        if re.match(r"--?[A-Za-z]", word) and group:
            yield group
            group = []
        group.append(word)
    if group:
        yield group


def name(group: Sequence[str]) -> str:
    """Return a group's flag name: `--a_b` gives `--a-b`, and `--a.b=c` gives `--a`."""
    return re.split(r"[=.]", group[0])[0].replace("_", "-")


def value(args: Sequence[str], flag: str) -> str | None:
    found = None
    for group in grouped(args):
        if name(group) == flag:
            found = group[0].partition("=")[2] or " ".join(group[1:])
    return found


def without(args: Sequence[str], names: Collection[str]) -> list[str]:
    return [word for group in grouped(args) if name(group) not in names for word in group]


def joined(args: Sequence[str], flag: str) -> list[str]:
    """Where `flag` is repeated, merge its JSON objects into one. Later keys win."""
    written = [value(group, flag) or "" for group in grouped(args) if name(group) == flag]
    try:
        keys = {key: own for each in written for key, own in json.loads(each).items()}
    except (ValueError, AttributeError):
        return list(args)
    return [*without(args, [flag]), flag, json.dumps(keys)] if len(written) > 1 else list(args)


def unless_given(ours: Mapping[str, str | None], given: Sequence[str]) -> list[str]:
    """Spell each of our flags that is not among the given ones. A switch has the value None."""
    own = (pair for pair in ours.items() if value(given, pair[0]) is None)
    return [word for pair in own for word in pair if word is not None]
