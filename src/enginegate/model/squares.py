"""The enforcement grid: one square per `tool_choice` and `strict` pair, each with a level."""

import itertools
from typing import Literal, NamedTuple, get_args

Level = Literal["none", "envelope", "arguments"]
ToolChoice = Literal["none", "auto", "required", "named"]
Strict = Literal["unset", "false", "true", "mixed"]

LEVELS: tuple[Level, ...] = get_args(Level)
TOOL_CHOICES: tuple[ToolChoice, ...] = get_args(ToolChoice)
STRICTS: tuple[Strict, ...] = get_args(Strict)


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
        """The level that the API promises. With `mixed`, the tested tool has `strict` unset."""
        if self.strict == "true" and self.tool_choice != "none":
            return "arguments"
        return "envelope" if self.needs_call else "none"


SQUARES = [Square(*pair) for pair in itertools.product(TOOL_CHOICES, STRICTS)]
