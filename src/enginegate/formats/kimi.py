"""Moonshot's formats: JSON between markers (K2), and typed elements (K3)."""

import dataclasses
from typing import Any

from enginegate.formats.base import Format, Markup, Thinking, Turns
from enginegate.formats.notation import json_type
from enginegate.model.cases import Want

K2 = Format(
    name="kimi_k2",
    markup=Markup(
        opening="<|tool_calls_section_begin|>",
        call="<|tool_call_begin|>functions.$name:$index"
        "<|tool_call_argument_begin|>$arguments<|tool_call_end|>",
        closing="<|tool_calls_section_end|>",
    ),
    turns=Turns(opening="<|im_user|>$role<|im_middle|>", closing="<|im_end|>", stop="<|im_end|>"),
    thinking=Thinking(parser="kimi_k2", prompt_when_off="<think></think>"),
    markers=(
        "<|tool_calls_section_begin|>",
        "<|tool_calls_section_end|>",
        "<|tool_call_begin|>",
        "<|tool_call_argument_begin|>",
        "<|tool_call_end|>",
        "<think>",
        "</think>",
    ),
    special=("<|im_user|>", "<|im_middle|>"),
    closers=("<|tool_calls_section_end|>", "<|tool_call_end|>"),
    # The engine gives calls Kimi's own ids only for this model type.
    config={"model_type": "kimi_k2"},
)


def _close(element: str) -> str:
    return f"<|close|>{element}<|sep|>"


@dataclasses.dataclass(frozen=True, kw_only=True)
class KimiK3(Format):
    fixed_keys = ("answer", "preamble", "markup.types")

    def spell_argument(self, key: str, value: Any) -> str:
        return super().spell_argument(key.replace("&", "&amp;").replace('"', "&quot;"), value)

    def type_word(self, value: Any) -> str:
        return json_type(value).replace("integer", "number")

    def spell_answer(self, want: Want) -> list[str]:
        calls = self.spell_calls(want.calls) if want.calls else []
        return ["<|open|>response<|sep|>", want.text, _close("response"), *calls, _close("message")]

    def spellings(self, want: Want, tool_choice: Any = None) -> list[list[str]]:
        ways = super().spellings(want, tool_choice)
        # A response format is forced on the whole answer, with no element around it.
        bare = [*self.spell_reasoning(want), want.text]
        return [bare, *ways] if want.text.startswith("{") and not want.calls else ways


K3 = KimiK3(
    name="kimi_k3",
    markup=Markup(
        opening="<|open|>tools<|sep|>",
        call='<|open|>call tool="$name" index="$index"<|sep|>$arguments' + _close("call"),
        argument='<|open|>argument key="$key" type="$type"<|sep|>$value' + _close("argument"),
        closing=_close("tools"),
        first_index=1,
    ),
    turns=Turns(
        opening='<|open|>message role="$role"<|sep|>',
        closing=_close("message") + "<|end_of_msg|>",
        stop="<|end_of_msg|>",
    ),
    thinking=Thinking(parser="kimi_k3", opening="<|open|>think<|sep|>", closing=_close("think")),
    needs_reasoning_parser=True,
    text_after_calls=False,
    markers=(),
    special=("<|open|>", "<|close|>", "<|sep|>"),
    closers=tuple(map(_close, ("argument", "call", "tools", "response"))),
)
