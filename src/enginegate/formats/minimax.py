"""MiniMax M2: `invoke` and `parameter` elements."""

from enginegate.formats.base import Format, Gap, Markup, Thinking, Turns

M2 = Format(
    name="minimax_m2",
    markup=Markup(
        before=Gap("\n"),
        opening="<minimax:tool_call>\n",
        call='<invoke name="$name">\n$arguments</invoke>\n',
        argument='<parameter name="$key">$value</parameter>\n',
        closing="</minimax:tool_call>",
    ),
    turns=Turns(opening="]~b]$role\n", closing="[e~[\n", stop="[e~["),
    thinking=Thinking(
        parser="minimax_m2", opening="<think>\n", before_closing="\n", after=Gap("\n\n")
    ),
    markers=("<minimax:tool_call>", "</minimax:tool_call>", "<think>", "</think>"),
    special=("]~b]",),
    closers=("</parameter>", "</invoke>", "</minimax:tool_call>"),
)
