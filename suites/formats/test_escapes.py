"""Ways round a strict tool's grammar that the grid, with its single call, does not try."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from enginegate.checks import Context, expectation
from enginegate.checks.builders import SAVE, SET_UNIT, save, strict, unit
from enginegate.checks.enforced import EnforcedCheck
from enginegate.model.about import About
from enginegate.model.cases import Call, Case, Json, Want, named
from enginegate.model.records import Observation
from enginegate.model.results import Difference, Fault, Result

CHOICES: Json = {"auto": "auto", "required": "required", "named": named(SET_UNIT.name)}
BAD_ARGUMENTS: dict[str, Any] = {
    "extra-key": {"unit": "c", "other": "c"},
    "no-arguments": {},
    "arguments-of-another-tool": save("x").arguments,
}
REFUSED, ADMITTED = "refused", "admitted"
AFTERWORD = "Done."
# For raw wants: the text that remains at the point where the mask should refuse.
RAW_ENDINGS = {"unfinished-call": "", "text-after-the-call": AFTERWORD}
ELSEWHERE = "Escapes were not judged: the mask refused the reply before the point under test."


def escapes(context: Context, choice: str) -> Iterator[tuple[str, Want, Want]]:
    """Yield each escape's name, the reply that the model tries, and its fallback."""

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
    yield "unfinished-call", context.raw(spelled[: spelled.rindex("unit") + len("unit")]), right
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
        yield "text-after-the-call", context.raw(f"{spelled} {AFTERWORD}"), right


def _refused_elsewhere(observation: Observation) -> bool:
    refusal, trace = observation.refusal, observation.trace
    if not (refusal and trace):
        return False
    ending = RAW_ENDINGS.get(observation.case.group)
    if ending is not None and not ending.endswith(refusal.refused.strip()):
        return True
    # Where the valid fallback was stopped too, the refusal is not about the escape.
    return any(other.want and other.said == refusal.said for other in trace.refusals)


class Escapes(EnforcedCheck):
    """An escape that the baseline refused must still be refused. Engines differ in the rest."""

    suite = "formats"
    name = "escapes"

    def conditions(self, context: Context) -> Iterator[Case]:
        for choice in CHOICES if context.thorough else ("required",):
            for name, *wants in escapes(context, choice):
                yield Case(
                    id=f"{name}/{choice}",
                    tools=(strict(SET_UNIT), strict(SAVE)),
                    wants=tuple(wants),
                    request={"tool_choice": CHOICES[choice]},
                    stream=None if context.full else False,
                    about=About(
                        edition=3 if name in RAW_ENDINGS and context.server.reasoning else 1
                    ),
                )

    def must_work(self, fault: Fault) -> bool:
        return True

    def judge(self, observation: Observation) -> Result:
        if (answered := expectation.after_a_wrong_call(observation)).fault:
            return answered
        if observation.trace is None:
            return expectation.unjudged(observation, "The request did not reach the model.")
        if _refused_elsewhere(observation):
            return expectation.unjudged(observation, ELSEWHERE)
        value = REFUSED if observation.refusal else ADMITTED
        return dataclasses.replace(expectation.result(observation, None), value=value)

    def compare(self, before: Result, after: Result) -> Difference | None:
        if {before.value, after.value} != {REFUSED, ADMITTED}:
            return super().compare(before, after)
        what = after.case.replace("-", " ")
        fault = Fault(
            f"formats.{after.case}", f"Output that breaks the grammar is now {after.value}: {what}"
        )
        return Difference(
            "regressed" if after.value == ADMITTED else "changed", fault, before, after
        )


test_escapes = Escapes()
