"""The structural tag that the engine built, kept so that a change reads as a small diff."""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from typing import Any

from enginegate.checks import Check, Context, expectation
from enginegate.model import squares
from enginegate.model.cases import Case
from enginegate.model.records import Observation
from enginegate.model.results import Difference, Fault, Result

from ..enforcement.violations import square_cases

CHANGED = Fault("formats.tag", "The grammar that the engine builds is written differently")


def outline(node: Any, indent: str = "") -> Iterator[str]:
    """Yield a line for each part of a tag, omitting unset options, which vary by xgrammar."""
    parts: list[Any] = []
    words = []
    for key, value in node.items():
        nested = [value] if isinstance(value, dict) else value
        if (
            key != "json_schema"
            and isinstance(nested, list)
            and nested
            and isinstance(nested[0], dict)
        ):
            parts += nested
        elif key != "type" and value not in (None, False, [], "json"):
            words.append(f"{key}={json.dumps(value, ensure_ascii=False)}")
    yield " ".join([indent + node.get("type", ""), *sorted(words)])
    for part in parts:
        yield from outline(part, indent + "  ")


class Tags(Check):
    """A different tag is reported as changed. Only a change in behaviour is a regression."""

    suite = "formats"
    name = "tags"
    echo_limit = "only the scripted model can read the grammar that the engine built."

    def cases(self, context: Context) -> Iterator[Case]:
        for square in squares.SQUARES:
            if square.strict == "true" and square.tool_choice != "none":
                fields = {"server": context.server, "stream": False, "record": ("constraint",)}
                (control,) = square_cases(
                    square, context.format, reasoning=False, violations=(), **fields
                )
                yield control.but(id=f"tag-{square.tool_choice}")

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        for observation in observations:
            trace = observation.trace
            if trace is None:
                yield expectation.unjudged(observation, "The request did not reach the model.")
                continue
            value = f"{trace.constraint_kind or 'no constraint'}"
            if trace.constraint_kind == "structural_tag":
                value = "\n".join(outline(json.loads(trace.constraint)))
            elif trace.constraint:
                written = trace.constraint
                value += "\n" + (written if isinstance(written, str) else json.dumps(written))
            yield dataclasses.replace(expectation.result(observation, None), value=value)

    def compare(self, before: Result, after: Result) -> Difference | None:
        return (
            Difference("changed", CHANGED, before, after) if before.value != after.value else None
        )


test_tags = Tags()
