"""Qwen's two formats: JSON inside tags (from Hermes), and XML parameters."""

from enginegate.formats.base import Format, Gap, Markup, Thinking, Turns

CHATML = Turns(opening="<|im_start|>$role\n", closing="<|im_end|>\n", stop="<|im_end|>")
MARKERS = ("<tool_call>", "</tool_call>", "<think>", "</think>")


def _thinking(*, opened_by_prompt: bool) -> Thinking:
    return Thinking(
        parser="qwen3",
        opening="<think>\n",
        opened_by_prompt=opened_by_prompt,
        before_closing="\n",
        after=Gap("\n\n"),
        prompt_when_off="<think>\n\n</think>\n\n",
    )


HERMES = Format(
    name="hermes",
    markup=Markup(
        call='<tool_call>\n{"name": "$name", "arguments": $arguments}\n</tool_call>',
        after_text=Gap("\n"),
        between=Gap("\n"),
    ),
    turns=CHATML,
    thinking=_thinking(opened_by_prompt=False),
    markers=MARKERS,
    special=("<|im_start|>",),
    closers=("</tool_call>",),
)

CODER = Format(
    name="qwen3_coder",
    markup=Markup(
        call="<tool_call>\n<function=$name>\n$arguments</function>\n</tool_call>",
        argument="<parameter=$key>\n$value\n</parameter>\n",
        after_text=Gap("\n\n"),
        between=Gap("\n"),
    ),
    turns=CHATML,
    thinking=_thinking(opened_by_prompt=True),
    markers=MARKERS,
    special=("<|im_start|>",),
    closers=("</parameter>", "\n</function>\n</tool_call>"),
)
