"""Slips that models make in their markup, and that some parsers, often forks, forgive."""

import dataclasses
from collections.abc import Iterator, Sequence

from enginegate.checks import Check, Context, expectation
from enginegate.checks.builders import round_trip, unit
from enginegate.model.cases import Call, Case, Want
from enginegate.model.records import Observation
from enginegate.model.results import Difference, Fault, Result

FORGIVEN = "forgiven"
SPELLINGS = {"quoted": '"{}"', "padded": " {} "}
LOST = Fault(
    "formats.slip-not-forgiven",
    "A call whose model quotes or pads a name came back valid, and no longer does",
)


class Slips(Check):
    """No engine has to forgive these, so only a loss is a finding."""

    suite = "formats"
    name = "slips"
    edition = 5

    def cases(self, context: Context) -> Iterator[Case]:
        call = unit("c")
        meant = context.format.spell(Want(calls=(call,)))
        for how, spelling in SPELLINGS.items():
            slips = {
                "parameter": Call(name=call.name, arguments={spelling.format("unit"): "c"}),
                "function": Call(name=spelling.format(call.name), arguments=call.arguments),
            }
            for what, slip in slips.items():
                name = "unit" if what == "parameter" else call.name
                if f'"{name}"' not in meant:  # a model does not slip inside a JSON string
                    # A grammar that refuses the slip cures it too.
                    wants = (Want(calls=(slip,)), Want(calls=(call,)))
                    yield round_trip(f"{how}-{what}-name", call, wants=wants, server=context.server)

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        for each in observations:
            result = expectation.grade(each, "formats.slip", "A call with a slip")
            if result.status != "unjudged" and not expectation.failure(each):
                value = "not forgiven" if result.fault else FORGIVEN
                result = dataclasses.replace(expectation.result(each, None), value=value)
            yield result

    def compare(self, before: Result, after: Result) -> Difference | None:
        if before.fault or after.fault:
            return super().compare(before, after)
        lost = before.value == FORGIVEN != after.value
        return Difference("regressed", LOST, before, after) if lost else None


test_slips = Slips()
