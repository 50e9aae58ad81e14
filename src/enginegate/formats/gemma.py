"""Gemma 4: bare keys, and strings between quote markers."""

import dataclasses
from typing import Any

from enginegate.formats.base import Format, Markup, Thinking, Turns
from enginegate.formats.notation import Notation

QUOTE = '<|"|>'
NOTATION = Notation(escapes="none", quote=QUOTE, bare_keys=True, comma=",", colon=":")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Gemma4(Format):
    fixed_keys = ("markup.notation", "markup.argument")

    def spell_arguments(self, arguments: Any) -> str:
        return NOTATION.spell(arguments)


GEMMA4 = Gemma4(
    name="gemma4",
    markup=Markup(call="<|tool_call>call:$name$arguments<tool_call|>"),
    turns=Turns(opening="<|turn>$role\n", closing="<turn|>\n", stop="<turn|>"),
    thinking=Thinking(
        parser="gemma4", opening="<|channel>thought\n", closing="<channel|>", opened_by_prompt=False
    ),
    markers=(),
    special=(
        "<|turn>",
        "<|tool_call>",
        "<tool_call|>",
        "<|tool_response>",
        "<|channel>",
        "<channel|>",
        QUOTE,
    ),
    closers=("<tool_call|>",),
)
