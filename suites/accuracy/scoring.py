"""Scoring one reply: whether it is usable, and if not, why."""

import enum
import functools
import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from jsonschema.exceptions import ValidationError

from enginegate import formats
from enginegate.model.reply import UNREADABLE, Reply, ToolCall
from enginegate.schemas.oracle import Oracle, Undecidable, schema_fault

from . import answers
from .rows import Row

# The failure causes that the enforcement grid tests.
GRID_CAUSES = ("invented name", "wrong key", "missing key", "type", "enum", "broken JSON", "fence")
OTHER_KEYWORD = "other keyword"
HTTP_ERROR = "HTTP error"
ENDED = ("stop", "tool_calls")
_LOOP = re.compile(r"(\S.{1,200}?)\1{4,}", re.DOTALL)
_BLANK_RUN = re.compile(r"\s{64,}")
LOOP_WINDOW = 1200
SHORTEST_LOOP = 60


class Mark(enum.IntFlag):
    USABLE = 1
    CALLED = 2
    """The engine returned a call, valid or not."""
    TRIGGERED = 4
    """`TRIGGERED` and `VALID` follow K2-Vendor-Verifier's definitions."""
    VALID = 8
    KNOWN = 16
    RIGHT = 32


class Failure(NamedTuple):
    cause: str
    detail: str
    tool: str = ""


class Outcome(NamedTuple):
    marks: Mark
    failure: Failure | None
    undecidable: bool
    """A schema could not be applied, so its call was only checked to be a JSON object."""


def score(row: Row) -> Outcome:
    reply, functions = row.reply, row.functions
    checked = [_check(call, functions) for call in reply.calls]
    failures = [each for each in checked if isinstance(each, Failure)]
    failure = _unfinished(reply) or next(iter(failures), None) or _misplaced(row)
    marks = Mark(0) if failure else Mark.USABLE
    if reply.calls:
        marks |= Mark.CALLED
    if reply.finish_reason == "tool_calls":
        marks |= Mark.TRIGGERED
        # K2-Vendor-Verifier counts a call of a tool with empty `parameters` as invalid.
        if (
            checked
            and not any(checked)
            and all(functions[c.name].get("parameters") for c in reply.calls)
        ):
            marks |= Mark.VALID
    if row.answer is not None:
        marks |= Mark.KNOWN
        if not failure and answers.right(reply.calls, row.answer):
            marks |= Mark.RIGHT
    return Outcome(marks, failure, any(each is True for each in checked))


def _unfinished(reply: Reply) -> Failure | None:
    if reply.status != 200:
        return Failure(HTTP_ERROR, str(reply))
    if reply.flaws or reply.finish_reason is None:
        return Failure("broken reply", next(iter(reply.flaws.values()), "It has no finish reason."))
    if reply.finish_reason not in ENDED:
        tool = reply.calls[-1].name if reply.calls else ""
        return Failure("truncation", f"It finished with {reply.finish_reason}.", tool)
    return None


@functools.lru_cache(maxsize=4096)
def _oracle(schema: str) -> Oracle | None:
    loaded = json.loads(schema)
    sound = isinstance(loaded, dict) and not schema_fault(loaded)
    return Oracle(loaded, formats=False) if sound else None


def _check(call: ToolCall, functions: dict[str, Any]) -> Failure | bool:
    """Return a Failure if the call is invalid, True if its schema cannot be used, else False."""
    if call.name not in functions:
        return Failure("invented name", f"There is no tool {call.name[:80]!r}.")
    schema = functions[call.name].get("parameters") or {}
    arguments = {} if not (schema or call.arguments) else call.parsed
    if arguments is UNREADABLE:
        cause = "fence" if call.arguments.lstrip().startswith("```") else "broken JSON"
        return Failure(cause, "The arguments are not JSON.", call.name)
    oracle = _oracle(json.dumps(schema))
    try:
        errors = oracle.errors(arguments) if oracle else None
    except Undecidable:
        errors = None
    if errors:
        causes = {_cause(error): error for error in reversed(errors)}
        cause = next((each for each in GRID_CAUSES if each in causes), OTHER_KEYWORD)
        return Failure(
            cause, f"At {causes[cause].json_path}: {causes[cause].message[:200]}", call.name
        )
    if errors is None and not isinstance(arguments, dict):
        return Failure("type", "The arguments are not an object.", call.name)
    return errors is None


def _cause(error: ValidationError) -> str:
    if error.validator == "required":
        given: Any = error.instance
        listed = error.schema.get("properties", given) if isinstance(error.schema, dict) else given
        return "wrong key" if set(given) - set(listed) else "missing key"
    if error.validator == "type" and str(error.instance).lstrip().startswith("```"):
        return "fence"
    causes = {"additionalProperties": "wrong key", "type": "type", "enum": "enum", "const": "enum"}
    return causes.get(str(error.validator), OTHER_KEYWORD)


@functools.cache
def _markup() -> re.Pattern[str]:
    every = (formats.get(name) for name in formats.defaults())
    markers = {marker for each in every for marker in (*each.markers, *each.special)}
    of_calls = (m for m in markers if re.search("tool|call|function|DSML|python", m, re.IGNORECASE))
    return re.compile("|".join([*map(re.escape, sorted(of_calls)), "<function="]))


def _misplaced(row: Row) -> Failure | None:
    """Find a failure of the whole reply, such as a missing, forbidden or unparsed call."""
    reply, choice, functions = row.reply, row.tool_choice, row.functions
    if functions and choice != "none":
        said = reply.content if reply.calls or reply.content.strip() else reply.reasoning
        as_json = re.match(r'\s*(```\w*)?[\s\[]*\{\s*"name"\s*:\s*"([^"]+)"', said)
        if _markup().search(said) or (as_json and as_json[2] in functions):
            cause = "fence" if as_json and as_json[1] else "unparsed call"
            tool = next((name for name in functions if name in said), "")
            return Failure(cause, "A call was left in the text.", tool)
    if not reply.calls:
        if reply.finish_reason == "tool_calls":
            return Failure("unparsed call", "It finished with tool_calls, and has none.")
        if choice in ("required", "named"):
            return Failure("no call", f"tool_choice is {choice}, and there is no call.")
        return None if reply.content.strip() else Failure("empty reply", "It has no call or text.")
    only = row.request["tool_choice"]["function"].get("name") if choice == "named" else None
    for call in reply.calls:
        if choice == "none" or only not in (None, call.name):
            return Failure("forbidden call", "tool_choice does not allow this call.", call.name)
    return None


def derailments(reply: Reply) -> Iterator[str]:
    calls = "".join(call.name + call.arguments for call in reply.calls)
    texts = (reply.reasoning, reply.content, calls)
    if reply.finish_reason == "length":
        yield "hit_the_limit"
    if any(map(_BLANK_RUN.search, texts)):
        yield "whitespace_runs"
    ends = (found for text in texts for found in _LOOP.finditer(text[-LOOP_WINDOW:]))
    if any(len(found[0]) >= SHORTEST_LOOP for found in ends):
        yield "loops"
