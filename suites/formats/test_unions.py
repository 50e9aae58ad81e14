"""Values that a format writes as bare text, where the schema also allows a string."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from enginegate.checks import Check, Context, expectation
from enginegate.checks.builders import closed_object, round_trip
from enginegate.formats.notation import json_type, types_in
from enginegate.model.cases import Call, Case, Json, Tool, Want
from enginegate.model.records import Observation
from enginegate.model.results import Difference, Fault, Result

VALUES: Json = {"object": {"a": 1}, "array": [1], "integer": 7, "boolean": True}
AS_A_STRING, CASE_PREFIX = "string", "string-or-"
TOPIC, SUBJECT = "formats.unions", "A value of two types"


class Unions(Check):
    """Either reading is valid, so neither is a fault. But a client notices a change."""

    suite = "formats"
    name = "unions"
    edition = 7

    def cases(self, context: Context) -> Iterator[Case]:
        for kind, value in () if context.format.typed_arguments else VALUES.items():
            schema = closed_object(value={"anyOf": [{"type": "string"}, {"type": kind}]})
            yield round_trip(
                CASE_PREFIX + kind,
                Call(name="submit", arguments={"value": value}),
                tools=(Tool(name="submit", parameters=schema),),
                server=context.server,
            )

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        for observation in observations:
            arguments = next((call.parsed for call in observation.reply.calls), None)
            if observation.skipped or not isinstance(arguments, dict):
                yield expectation.grade(observation, TOPIC, SUBJECT)
                continue
            value = arguments.get("value")
            result = expectation.grade(_accepting(value, observation, context), TOPIC, SUBJECT)
            yield dataclasses.replace(result, value=_reading(value))

    def compare(self, before: Result, after: Result) -> Difference | None:
        found = super().compare(before, after)
        if found or before.value == after.value:
            return found
        title = f"Where a string is allowed too, a value's type was {before.value}, and is now "
        fault = Fault(TOPIC, title + after.value)
        lost = after.value.endswith(AS_A_STRING) and before.value != AS_A_STRING
        return Difference("regressed" if lost else "changed", fault, before, after)


def _reading(value: Any) -> str:
    """Name a value's type. No value that the model writes here has a string inside."""
    kind = json_type(value)
    return f"{kind} holding a {AS_A_STRING}" if AS_A_STRING in types_in(value) else kind


def _accepting(value: Any, observation: Observation, context: Context) -> Observation:
    """Expect `value`, if the schema allows it and the format writes it just like the real one."""
    case, calls = observation.case, (Call(name="submit", arguments={"value": value}),)
    said = case.wants[0].calls
    allowed = json_type(value) in (AS_A_STRING, case.id.removeprefix(CASE_PREFIX))
    spell = context.format.spell
    if allowed and spell(Want(calls=calls)) == spell(Want(calls=said)):
        case = case.but(expect=case.expect.model_copy(update={"calls": calls}))
    return observation.model_copy(update={"case": case})


test_unions = Unions()
