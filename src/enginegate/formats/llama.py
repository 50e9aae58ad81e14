"""Llama 3: a reply is either text or one bare JSON object."""

from enginegate.formats.base import Format, Markup, Turns

LLAMA3_JSON = Format(
    name="llama3_json",
    markup=Markup(call='{"name": "$name", "parameters": $arguments}'),
    turns=Turns(
        opening="<|start_header_id|>$role<|end_header_id|>\n\n",
        closing="<|eot_id|>",
        stop="<|eot_id|>",
    ),
    markers=(),
    special=("<|start_header_id|>", "<|end_header_id|>", "<|python_tag|>"),
    one_call=True,
    text_beside_calls=False,
    text_after_calls=False,
)
