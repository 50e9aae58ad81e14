"""Faults of SGLang, shown with its own classes. Run it where SGLang is installed; it needs no GPU.

Each function returns what SGLang gives, and what would be right.
"""

import json
import re
from types import SimpleNamespace

from sglang.srt.entrypoints.anthropic.serving import AnthropicServing
from sglang.srt.entrypoints.openai.protocol import ChatCompletionResponse, Tool
from sglang.srt.function_call.function_call_parser import FunctionCallParser
from sglang.srt.parser.reasoning_parser import ReasoningParser


def tool(name, schema):
    """A strict tool whose one argument is defined apart, as Pydantic writes it."""
    properties = {"a": {"$ref": "#/$defs/Item"}}
    parameters = {"type": "object", "properties": properties, "$defs": {"Item": schema}}
    return Tool(function={"name": name, "parameters": parameters, "strict": True})


def hermes_call(arguments):
    return f'<tool_call>\n{{"name": "f", "arguments": {arguments}}}\n</tool_call>'


def definitions_of_one_name():
    def has_grammar(second):
        tools = [tool("f", {"type": "integer"}), tool("g", second)]
        return FunctionCallParser(tools, "qwen").get_structure_constraint("auto") is not None

    return has_grammar({"type": "string"}), has_grammar({"type": "integer"})


def number_between_calls():
    def calls(between):
        parser = FunctionCallParser([tool("f", {"type": "integer"})], "qwen")
        call = [
            "<tool_call>",
            *re.findall("(?s).{1,3}", hermes_call('{"a": 1}')[11:-12]),
            "</tool_call>",
        ]
        deltas = [*call, f"\n{between}\n", *call]
        return sum(
            bool(item.name) for each in deltas for item in parser.parse_stream_chunk(each)[1]
        )

    return calls("42"), calls("Done.")


def value_behind_a_reference():
    parser = FunctionCallParser([tool("f", {"type": "boolean"})], "qwen3_coder")
    text = "<tool_call>\n<function=f>\n<parameter=a>\ntrue\n</parameter>\n</function>\n</tool_call>"
    return json.loads(parser.parse_non_stream(text)[1][0].parameters), {"a": True}


def start_of_reasoning_inside_it():
    deltas = ["see ", "<think>", " here", "</think>", "Hi"]
    streaming, whole = (ReasoningParser("qwen3", force_reasoning=True) for _ in range(2))
    streamed = "".join(streaming.parse_stream_chunk(each)[0] or "" for each in deltas)
    return streamed, whole.parse_non_stream("".join(deltas))[0]


def quoted_arguments_on_messages():
    def error(arguments):
        parser = FunctionCallParser([tool("f", {"type": "integer"})], "qwen")
        (item,) = parser.parse_non_stream(hermes_call(arguments))[1]
        call = {"id": "c", "function": {"name": item.name, "arguments": item.parameters}}
        message = {"role": "assistant", "tool_calls": [call]}
        choice = {"index": 0, "message": message, "finish_reason": "tool_calls"}
        reply = ChatCompletionResponse(id="r", model="m", choices=[choice], usage={})
        try:
            AnthropicServing._convert_response(SimpleNamespace(), reply)
        except Exception as raised:
            return type(raised).__name__
        return None

    return error(json.dumps('{"a": 1}')), error('{"a": 1}')


if __name__ == "__main__":
    for fault in (
        definitions_of_one_name,
        number_between_calls,
        value_behind_a_reference,
        start_of_reasoning_inside_it,
        quoted_arguments_on_messages,
    ):
        got, right = fault()
        print(json.dumps({"fault": fault.__name__, "got": got, "right": right}))
