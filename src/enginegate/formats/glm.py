"""GLM 4.7: keys and values in marker tags, with nothing between them."""

from enginegate.formats.base import Format, Markup, Thinking, Turns

GLM47 = Format(
    name="glm47",
    markup=Markup(
        call="<tool_call>$name$arguments</tool_call>",
        argument="<arg_key>$key</arg_key><arg_value>$value</arg_value>",
    ),
    turns=Turns(opening="<|$role|>", closing="", stop="<|endoftext|>"),
    # Every release has this name for the parser; `glm47` came later.
    thinking=Thinking(parser="glm45", prompt_when_off="</think>"),
    markers=tuple(
        f"<{slash}{tag}>"
        for tag in ("tool_call", "arg_key", "arg_value", "think")
        for slash in ("", "/")
    ),
    special=("<|system|>", "<|user|>", "<|assistant|>", "<|tool|>"),
    closers=("</tool_call>", "</arg_value>", "</arg_key>"),
)
