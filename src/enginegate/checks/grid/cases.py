"""The cases of one square: a valid reply, and each violation that the model tries."""

from collections.abc import Iterator, Sequence
from typing import Any

from enginegate.formats import Format
from enginegate.formats.base import spell_json
from enginegate.model.cases import VERBATIM, Call, Case, Expect, Want
from enginegate.model.squares import (
    CONTROL,
    FORECAST,
    PROSE,
    STRICT_NEIGHBOUR,
    SWITCH,
    VALID,
    WAYS,
    Square,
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
    ways = {
        "enum": forecast(VALID | {"unit": "kelvin"}),
        "wrong-key": forecast({"unit": "c", "dais": 3, "cities": ["Oslo"]}),
        "missing-key": forecast({"unit": "c", "days": 3}),
        "wrong-type": forecast(VALID | {"days": "three"}),
        "broken-json": forecast(VALID | {"cities": {VERBATIM: '["Oslo" "Rome"]'}}),
        "fence": forecast(fenced),
        "invented-name": call("weather", VALID),
    }
    if square.needs_call:
        ways["prose"] = Want(text=PROSE)
    if square.tool_choice == "named":
        ways["other-tool"] = call(SWITCH.name, {"to": "on"})
    elif square.strict == "mixed" and square.tool_choice != "none":
        ways[STRICT_NEIGHBOUR] = call(SWITCH.name, {"to": "maybe"})
    return ways


def square_cases(
    square: Square, format: Format, *, reasoning: bool, ways: Sequence[str] = WAYS, **fields: Any
) -> Iterator[Case]:
    """The control, then each way of going wrong with the control as its second choice."""
    right = call(FORECAST.name, VALID)
    expect = Expect(calls=right.calls)
    if square.tool_choice == "none":
        right, expect = Want(text=PROSE), Expect(calls=(), content=PROSE)
    thought = {"reasoning": "Let me see." if reasoning else None}
    wrong = {way: want for way, want in wrong_wants(square, format).items() if way in ways}
    for way, want in {CONTROL: None, **wrong}.items():
        yield Case(
            id=f"{square.id}/{way}",
            tools=square.tools,
            request=square.request,
            wants=tuple(each.model_copy(update=thought) for each in (want, right) if each),
            expect=expect,
            **fields,
        )
