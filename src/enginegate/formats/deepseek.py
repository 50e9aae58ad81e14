"""DeepSeek's formats: JSON between markers (V3.1), and three dialects of DSML."""

from enginegate.formats.base import Format, Gap, Markup, Thinking, Turns

STOP = "<｜end▁of▁sentence｜>"
TURNS = Turns(opening="<｜$role｜>", closing=STOP, stop=STOP)
SPECIAL = ("<｜begin▁of▁sentence｜>", "<｜User｜>", "<｜Assistant｜>")
# SGLang's prompt encoder for V4 looks these up as single tokens, and fails if one is missing.
TASKS = ("action", "query", "authority", "domain", "title", "read_url")
V4_SPECIAL = (*SPECIAL, *(f"<｜{name}｜>" for name in ("latest_reminder", *TASKS)))

V31 = Format(
    name="deepseek_v31",
    markup=Markup(
        opening="<｜tool▁calls▁begin｜>",
        call="<｜tool▁call▁begin｜>$name<｜tool▁sep｜>$arguments<｜tool▁call▁end｜>",
        closing="<｜tool▁calls▁end｜>",
    ),
    turns=TURNS,
    thinking=Thinking(parser="deepseek_v3", prompt_when_off="</think>"),
    markers=(
        "<｜tool▁calls▁begin｜>",
        "<｜tool▁calls▁end｜>",
        "<｜tool▁call▁begin｜>",
        "<｜tool▁call▁end｜>",
        "<｜tool▁sep｜>",
        "<think>",
        "</think>",
    ),
    special=SPECIAL,
    closers=("<｜tool▁calls▁end｜>", "<｜tool▁call▁end｜>"),
)


def _dsml(
    name: str,
    *,
    calls: str,
    reasoning_parser: str,
    space: str = "",
    special: tuple[str, ...] = SPECIAL,
) -> Format:
    invoke, parameter = f"｜DSML｜{space}invoke", f"｜DSML｜{space}parameter"
    return Format(
        name=name,
        markup=Markup(
            before=Gap("\n\n"),
            opening=f"<｜DSML｜{space}{calls}>\n",
            call=f'<{invoke} name="$name">\n$arguments</{invoke}>\n',
            argument=f'<{parameter} name="$key" string="$type">$value</{parameter}>\n',
            closing=f"</｜DSML｜{space}{calls}>",
        ),
        turns=TURNS,
        thinking=Thinking(parser=reasoning_parser, prompt_when_off="</think>"),
        markers=("｜DSML｜", "<think>", "</think>"),
        special=special,
        closers=(f"</{parameter}>", f"</{invoke}>", f"</｜DSML｜{space}{calls}>"),
        wrapper_is_optional=True,
        # These models have no chat template: the engine's own code writes their prompts.
        tokenizer_mode=name,
    )


V32 = _dsml("deepseek_v32", calls="function_calls", reasoning_parser="deepseek_v3")
V4 = _dsml("deepseek_v4", calls="tool_calls", reasoning_parser="deepseek_v4", special=V4_SPECIAL)
V41 = _dsml(
    "deepseek_v41",
    calls="calls",
    reasoning_parser="deepseek_v41",
    space=" ",
    special=(*V4_SPECIAL, "<｜System｜>"),
)
