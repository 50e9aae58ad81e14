"""Are these the right calls? The rules are those of BFCL's AST match."""

import re
from collections.abc import Sequence
from typing import Any

from enginegate.model.cases import Json
from enginegate.model.reply import ToolCall

OPTIONAL = ""


def right(calls: Sequence[ToolCall], answer: Sequence[Json]) -> bool:
    """Whether the calls match the answer, in any order."""
    unmatched = list(calls)
    for wanted in answer:
        fits = (c for c in unmatched if c.name in wanted and _object(c.parsed, wanted[c.name]))
        if (call := next(fits, None)) is None:
            return False
        unmatched.remove(call)
    return not unmatched


def _object(given: Any, accepted: Json) -> bool:
    if not isinstance(given, dict) or not given.keys() <= accepted.keys():
        return False
    listed = {key: each if isinstance(each, list) else [each] for key, each in accepted.items()}
    return all(
        any(_value(given[key], each) for each in values) if key in given else OPTIONAL in values
        for key, values in listed.items()
    )


def _value(given: Any, accepted: Any) -> bool:
    if isinstance(accepted, dict):
        return _object(given, accepted)
    if isinstance(accepted, list):
        alike = isinstance(given, list) and len(given) == len(accepted)
        return alike and all(map(_value, given, accepted))
    if isinstance(accepted, str):
        return isinstance(given, str) and _loose(given) == _loose(accepted)
    return isinstance(given, bool) == isinstance(accepted, bool) and bool(given == accepted)


def _loose(text: str) -> str:
    return re.sub(r"[ ,./\-_*^]", "", text).lower().replace("'", '"')
