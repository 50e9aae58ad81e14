"""The cases of one square: a valid reply, and each violation that the model tries."""

from collections.abc import Iterator, Sequence
from typing import Any

from enginegate.checks.builders import closed_object
from enginegate.formats import Format
from enginegate.formats.base import spell_json
from enginegate.model.cases import VERBATIM, Call, Case, Expect, Json, Tool, Want, named
from enginegate.model.squares import Square

CONTROL = "control"
ENVELOPE_VIOLATIONS = ("invented-name", "other-tool", "prose")
ARGUMENT_VIOLATIONS = ("enum", "wrong-key", "missing-key", "wrong-type", "broken-json", "fence")
STRICT_NEIGHBOUR = "strict-neighbour"
VIOLATIONS = (*ARGUMENT_VIOLATIONS, *ENVELOPE_VIOLATIONS, STRICT_NEIGHBOUR)
# Enough to tell the three levels apart.
LEVEL_VIOLATIONS = ("enum", "missing-key", "invented-name", "prose")
FORECAST = Tool(
    name="forecast",
    parameters=closed_object(
        unit={"type": "string", "enum": ["c", "f"]},
        days={"type": "integer"},
        cities={"type": "array", "items": {"type": "string"}},
    ),
)
SWITCH = Tool(name="switch", parameters=closed_object(to={"type": "string", "enum": ["on", "off"]}))
VALID: dict[str, Any] = {"unit": "c", "days": 3, "cities": ["Oslo"]}
PROSE = "I would rather not."


def request_of(square: Square) -> Json:
    choice = named(FORECAST.name) if square.tool_choice == "named" else square.tool_choice
    return {"tool_choice": choice}


def tools_of(square: Square) -> tuple[Tool, Tool]:
    strict = {"false": False, "true": True}.get(square.strict)
    beside = True if square.strict == "mixed" else strict
    return (
        FORECAST.model_copy(update={"strict": strict}),
        SWITCH.model_copy(update={"strict": beside}),
    )


def call(name: str, arguments: Any) -> Want:
    return Want(calls=(Call(name=name, arguments=arguments),))


def wrong_wants(square: Square, format: Format) -> dict[str, Want]:
    def forecast(arguments: Any) -> Want:
        return call(FORECAST.name, arguments)

    # Where arguments are markup, JSON appears only inside a value, so that is what is fenced.
    fenced: Any = {VERBATIM: f"```json\n{spell_json(VALID)}\n```"}
    if not format.json_arguments:
        fenced = VALID | {"cities": {VERBATIM: '```json\n["Oslo"]\n```'}}
    violations = {
        "enum": forecast(VALID | {"unit": "kelvin"}),
        "wrong-key": forecast({"unit": "c", "dais": 3, "cities": ["Oslo"]}),
        "missing-key": forecast({"unit": "c", "days": 3}),
        "wrong-type": forecast(VALID | {"days": "three"}),
        "broken-json": forecast(VALID | {"cities": {VERBATIM: '["Oslo" "Rome"]'}}),
        "fence": forecast(fenced),
        "invented-name": call("weather", VALID),
    }
    if square.needs_call:
        violations["prose"] = Want(text=PROSE)
    if square.tool_choice == "named":
        violations["other-tool"] = call(SWITCH.name, {"to": "on"})
    elif square.strict == "mixed" and square.tool_choice != "none":
        violations[STRICT_NEIGHBOUR] = call(SWITCH.name, {"to": "maybe"})
    return violations


def square_cases(
    square: Square,
    format: Format,
    *,
    reasoning: bool,
    violations: Sequence[str] = VIOLATIONS,
    **fields: Any,
) -> Iterator[Case]:
    """Yield the valid control case, then each violation with the valid reply as its fallback."""
    right = call(FORECAST.name, VALID)
    expect = Expect(calls=right.calls)
    if square.tool_choice == "none":
        right, expect = Want(text=PROSE), Expect(calls=(), content=PROSE)
    thought = {"reasoning": "Let me see." if reasoning else None}
    wrong = {
        violation: want
        for violation, want in wrong_wants(square, format).items()
        if violation in violations
    }
    for violation, want in {CONTROL: None, **wrong}.items():
        yield Case(
            id=f"{square.id}/{violation}",
            tools=tools_of(square),
            request=request_of(square),
            wants=tuple(each.model_copy(update=thought) for each in (want, right) if each),
            expect=expect,
            **fields,
        )
