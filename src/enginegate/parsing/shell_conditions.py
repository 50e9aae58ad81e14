"""Deciding a shell's `[ ... ]` and `[[ ... ]]`, where the script itself gives their values."""

import fnmatch
import itertools
import operator
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from enginegate.parsing.shell_words import ShellScope, source

Status = bool | None
"""Whether a command succeeds, or None if only running it would tell."""

_COMPARISONS = {
    f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")
}


def opposite(status: Status) -> Status:
    return None if status is None else not status


def decide(test: Node, scope: ShellScope) -> Status:
    # The parser gets the precedence of these operators wrong, so only its words are used.
    words = [word for child in test.children[1:-1] for word in _words(child)]
    if any(source(word) in ("(", r"\(") for word in words):
        return None
    globs = source(test.children[0]) == "[["
    alternatives = [
        _joined([_simple(each, scope, globs) for each in _split(own, "&&", "-a")], decisive=False)
        for own in _split(words, "||", "-o")
    ]
    return _joined(alternatives, decisive=True)


def _words(node: Node) -> Iterator[Node]:
    if node.type.endswith("_expression"):
        yield from (word for child in node.children for word in _words(child))
    else:
        yield node


def _split(words: Sequence[Node], *signs: str) -> list[list[Node]]:
    groups = itertools.groupby(words, lambda word: source(word) in signs)
    return [list(group) for is_sign, group in groups if not is_sign]


def _joined(statuses: Sequence[Status], *, decisive: bool) -> Status:
    return decisive if decisive in statuses else None if None in statuses else not decisive


def _simple(words: Sequence[Node], scope: ShellScope, globs: bool) -> Status:
    if words and source(words[0]) == "!":
        return opposite(_simple(words[1:], scope, globs))
    match [scope.unknowns.if_known(scope.value(word)) for word in words]:
        case [str(value)] | ["-n", str(value)]:
            return bool(value)
        case ["-z", str(value)]:
            return not value
        case [str(left), "=" | "==" | "!=" as sign, str(right)]:
            is_pattern = globs and words[2].type not in ("string", "raw_string")
            same = fnmatch.fnmatchcase(left, right) if is_pattern else left == right
            return same == (sign != "!=")
        case [str(left), str(sign), str(right)] if sign in _COMPARISONS:
            numbers = left.isdecimal() and right.isdecimal()
            return bool(_COMPARISONS[sign](int(left), int(right))) if numbers else None
    return None
