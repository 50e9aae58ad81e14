"""Ways round a strict tool's grammar that the grid, with its single call, does not try."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from enginegate.building import SAVE, SET_UNIT, save, unit
from enginegate.cases import Call, Case, Expect, Want, named
from enginegate.checks import Context
from enginegate.holding import HoldingCheck, held
from enginegate.judge import expectation
from enginegate.judge.results import Difference, Fault, Result
from enginegate.runs.records import Observation

CHOICES = {"auto": "auto", "required": "required", "named": named(SET_UNIT.name)}
BAD_ARGUMENTS: dict[str, Any] = {
    "extra-key": {"unit": "c", "other": "c"},
    "no-arguments": {},
    "arguments-of-another-tool": save("x").arguments,
}
REFUSED, ADMITTED = "refused", "admitted"


def escapes(context: Context, choice: str) -> Iterator[tuple[str, Want, Want]]:
    """A name, what the model tries, and what it falls back on."""

    def calls(*listed: Call, text: str = "") -> Want:
        return Want(text=text, calls=listed)

    format, right = context.format, calls(unit("c"))
    if not format.one_call:
        two = calls(unit("c"), unit("f"))
        if choice == "named":
            yield "second-call", two, right
        else:
            yield "wrong-second-call", calls(unit("c"), unit("kelvin")), two
            yield "invented-second-call", calls(unit("c"), Call(name="other")), two
    if not context.thorough:
        return
    for name in ("set_uni", "set_unit2", "Set_unit"):
        yield f"near-name/{name}", calls(Call(name=name, arguments={"unit": "c"})), right
    for name, arguments in BAD_ARGUMENTS.items():
        yield f"bad-call/{name}", calls(Call(name=SET_UNIT.name, arguments=arguments)), right
    spelled = format.spell(right)
    yield "unfinished-call", Want(raw=spelled[: spelled.rindex("unit") + len("unit")]), right
    if choice != "auto":
        yield "silence", Want(), right
    if format.text_beside_calls:
        text = "Let me see."
        if choice == "auto":
            yield (
                "wrong-call-after-text",
                calls(unit("kelvin"), text=text),
                calls(unit("c"), text=text),
            )
        else:
            yield "text-before-the-call", calls(unit("c"), text=text), right
    if format.text_after_calls:
        yield "text-after-the-call", Want(raw=f"{spelled} Done."), right


class Escapes(HoldingCheck):
    """Engines differ in which of these they stop. What the baseline stopped must stay stopped."""

    suite = "formats"
    name = "escapes"

    def conditions(self, context: Context) -> Iterator[Case]:
        for choice in CHOICES if context.thorough else ("required",):
            for name, *wants in escapes(context, choice):
                yield held(
                    f"{name}/{choice}",
                    [SET_UNIT, SAVE],
                    [],
                    [],
                    wants=wants,
                    expect=Expect(),
                    request={"tool_choice": CHOICES[choice]},
                    stream=None if context.full else False,
                )

    def judge(self, observation: Observation) -> Result:
        failed = None if observation.skipped else expectation.failure(observation)
        if failed and (observation.died or observation.refusal):
            fault = expectation.fault("enforcement.wrong-call", "After a wrong call", failed.kind)
            return expectation.result(observation, fault, failed.detail)
        if observation.trace is None:
            return expectation.unjudged(observation, "The request did not reach the model.")
        value = REFUSED if observation.refusal else ADMITTED
        return dataclasses.replace(expectation.result(observation, None), value=value)

    def compare(self, before: Result, after: Result) -> Difference | None:
        if {before.value, after.value} != {REFUSED, ADMITTED}:
            return super().compare(before, after)
        what = after.case.replace("-", " ")
        fault = Fault(
            f"formats.{after.case}", f"An escape from the grammar is now {after.value}: {what}"
        )
        return Difference(
            "regressed" if after.value == ADMITTED else "changed", fault, before, after
        )


test_escapes = Escapes()
