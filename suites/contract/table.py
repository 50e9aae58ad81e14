"""The facts of a group's trials, as the text of a result and so of a snapshot.

Each trial lists only what differs from an earlier trial, which keeps snapshots short:

    [fields/chat/seed contract] like [fields/chat/bare contract]
    sampling seed = 7
"""

import functools
import json
import re

Facts = dict[str, str]
FactTable = dict[str, Facts]
"""The facts of each trial, by its key."""

ABSENT = "(absent)"
_HEADING = re.compile(r"\[(.*?)\](?: like \[(.*)\])?")


@functools.lru_cache(maxsize=4096)
def _escaped(text: str) -> str:
    """Escape as JSON does, but for quotes, and also what would look like a line's own syntax."""
    escaped = json.dumps(text, ensure_ascii=False)[1:-1].replace('\\"', '"')
    return re.sub(r"(?<= )=|^=", r"\\u003d", escaped)


def _unescaped(text: str) -> str:
    return str(json.loads('"' + text.replace('"', '\\"') + '"')) if "\\" in text else text


def encode(table: FactTable) -> str:
    lines: list[str] = []
    earlier: dict[str, frozenset[tuple[str, str]]] = {}
    for key, facts in table.items():
        pairs = frozenset(facts.items())
        likely = (other for other in earlier if other.split("/")[1:2] == key.split("/")[1:2])
        like = min([*likely] or earlier, key=lambda each: len(earlier[each] ^ pairs), default=None)
        base = table[like] if like else {}
        lines.append(f"[{key}] like [{like}]" if like else f"[{key}]")
        for name in dict.fromkeys([*facts, *base]):
            if facts.get(name) != base.get(name):
                lines.append(f"{_escaped(name)} = {_escaped(facts.get(name, ABSENT))}")
        # Bare requests and the latest few are enough to choose from.
        earlier = {
            k: v for n, (k, v) in enumerate(earlier.items()) if n < 8 or n > len(earlier) - 9
        }
        earlier[key] = pairs
    return "\n".join(lines)


@functools.lru_cache(maxsize=64)
def decode(text: str) -> FactTable:
    """Raises `ValueError` or `LookupError` if the text is damaged. Do not modify the result."""
    table: FactTable = {}
    key = ""
    for line in text.split("\n"):
        if " = " not in line and (heading := _HEADING.fullmatch(line)):
            key = heading[1]
            table[key] = dict(table[heading[2]]) if heading[2] else {}
            continue
        name, value = map(_unescaped, line.split(" = ", 1))
        table[key][name] = value
        if value == ABSENT:
            del table[key][name]
    return table
