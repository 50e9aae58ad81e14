"""Values that a format writes as bare text, where the schema also allows a string."""

import dataclasses
from collections.abc import Iterator, Sequence

from enginegate.checks import Check, Context, expectation
from enginegate.checks.builders import closed_object, round_trip
from enginegate.formats.notation import json_type
from enginegate.model.cases import Call, Case, Json, Tool
from enginegate.model.records import Observation
from enginegate.model.results import Difference, Fault, Result

VALUES: Json = {"object": {"a": 1}, "array": [1], "integer": 7, "boolean": True}
AS_A_STRING = "string"


class Unions(Check):
    """Either reading is valid, so neither is a fault. But a client notices a change."""

    suite = "formats"
    name = "unions"
    edition = 7

    def cases(self, context: Context) -> Iterator[Case]:
        for kind, value in () if context.format.typed_arguments else VALUES.items():
            schema = closed_object(value={"anyOf": [{"type": "string"}, {"type": kind}]})
            yield round_trip(
                f"string-or-{kind}",
                Call(name="submit", arguments={"value": value}),
                tools=(Tool(name="submit", parameters=schema),),
                server=context.server,
            )

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        for observation in observations:
            result = expectation.grade(observation, "formats.unions", "A value of two types")
            arguments = next((call.parsed for call in observation.reply.calls), None)
            if result.status == "unjudged" or not isinstance(arguments, dict):
                yield result
                continue
            kind = json_type(arguments.get("value"))
            if kind == AS_A_STRING and result.fault and result.fault.kind == "value-altered":
                result = expectation.result(observation, None)
            yield dataclasses.replace(result, value=kind)

    def compare(self, before: Result, after: Result) -> Difference | None:
        found = super().compare(before, after)
        if found or before.value == after.value:
            return found
        title = f"Where a string is allowed too, a value's type was {before.value}, and is now "
        fault, lost = Fault("formats.unions", title + after.value), after.value == AS_A_STRING
        return Difference("regressed" if lost else "changed", fault, before, after)


test_unions = Unions()
