"""The squares of the grid, and the ways in which the model tries to go wrong in each."""

import itertools
from typing import Any, Literal, NamedTuple, get_args

from enginegate.model.cases import Tool, named

Level = Literal["none", "envelope", "arguments"]
ToolChoice = Literal["none", "auto", "required", "named"]
Strict = Literal["unset", "false", "true", "mixed"]

LEVELS: tuple[Level, ...] = get_args(Level)
TOOL_CHOICES: tuple[ToolChoice, ...] = get_args(ToolChoice)
STRICTS: tuple[Strict, ...] = get_args(Strict)

CONTROL = "control"
ENVELOPE_WAYS = ("invented-name", "other-tool", "prose")
ARGUMENT_WAYS = ("enum", "wrong-key", "missing-key", "wrong-type", "broken-json", "fence")
STRICT_NEIGHBOUR = "strict-neighbour"
WAYS = (*ARGUMENT_WAYS, *ENVELOPE_WAYS, STRICT_NEIGHBOUR)
# Enough to tell the three levels apart.
TELLING_WAYS = ("enum", "missing-key", "invented-name", "prose")


def closed_object(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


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


class Square(NamedTuple):
    tool_choice: ToolChoice
    strict: Strict

    @property
    def id(self) -> str:
        return f"{self.tool_choice}-strict-{self.strict}"

    @classmethod
    def of(cls, id: str) -> "Square":
        return next(square for square in SQUARES if square.id == id)

    @property
    def needs_call(self) -> bool:
        return self.tool_choice in ("required", "named")

    @property
    def promised(self) -> Level:
        """What the API says of such a request. In a mixed square the tool under test is unset."""
        if self.strict == "true" and self.tool_choice != "none":
            return "arguments"
        return "envelope" if self.needs_call else "none"

    @property
    def request(self) -> dict[str, Any]:
        choice = named(FORECAST.name) if self.tool_choice == "named" else self.tool_choice
        return {"tool_choice": choice}

    @property
    def tools(self) -> tuple[Tool, Tool]:
        strict = {"false": False, "true": True}.get(self.strict)
        beside = True if self.strict == "mixed" else strict
        return (
            FORECAST.model_copy(update={"strict": strict}),
            SWITCH.model_copy(update={"strict": beside}),
        )


SQUARES = [Square(*pair) for pair in itertools.product(TOOL_CHOICES, STRICTS)]
