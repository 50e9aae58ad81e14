"""Faults of vLLM, shown with its own classes. Run it where vLLM is installed; it needs no GPU.

Each function returns what vLLM gives, and what would be right.
"""

import json
import re

from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast
from vllm import SamplingParams
from vllm.entrypoints.anthropic.serving import AnthropicServingMessages
from vllm.entrypoints.openai.chat_completion.protocol import (
    ChatCompletionRequest,
    ChatCompletionResponse,
)
from vllm.entrypoints.openai.responses import streaming_events
from vllm.entrypoints.openai.responses.protocol import ResponsesRequest
from vllm.parser.parser_manager import ParserManager
from vllm.sampling_params import StructuredOutputsParams
from vllm.v1.serial_utils import MsgpackEncoder

HERMES_CALL = '<tool_call>\n{"name": "f", "arguments": {"a": 1}}\n</tool_call>'
KIMI_CALL = (
    "<|tool_calls_section_begin|><|tool_call_begin|>functions.f:0<|tool_call_argument_begin|>"
    "%s<|tool_call_end|><|tool_calls_section_end|>"
)
MARKERS = ["<think>", "</think>", "<tool_call>", "</tool_call>", *re.findall("<.*?>", KIMI_CALL)]

alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
backend = Tokenizer(models.BPE({letter: id for id, letter in enumerate(alphabet)}, []))
backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
backend.decoder = decoders.ByteLevel()
tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend)
tokenizer.add_tokens(MARKERS)


def chat(schema=None):
    parameters = {"type": "object", "properties": {"a": schema or {"type": "integer"}}}
    tool = {"type": "function", "function": {"name": "f", "parameters": parameters}}
    return ChatCompletionRequest(messages=[{"role": "user", "content": "Hi"}], tools=[tool])


def parser(request, tool_parser, reasoning_parser):
    kind = ParserManager.get_parser(tool_parser, reasoning_parser, enable_auto_tools=True)
    return kind(tokenizer, request.tools, chat_template_kwargs={"thinking": bool(reasoning_parser)})


def unstreamed(text, request, tool_parser, reasoning_parser=None):
    own = parser(request, tool_parser, reasoning_parser)
    reasoning, content, calls = own.parse(text, request, True, tokenizer.encode(text))
    arguments = "".join(call.arguments for call in calls or ())
    return {"reasoning": reasoning or "", "content": content or "", "arguments": arguments}


def streamed(text, request, tool_parser, reasoning_parser=None, held_back=0):
    """With a stop string, the detokenizer holds back text of its length less one, and no ids."""
    own, ids, sent = parser(request, tool_parser, reasoning_parser), tokenizer.encode(text), ""
    found = {"reasoning": "", "content": "", "arguments": ""}
    for count, id in enumerate(ids, 1):
        so_far, last = tokenizer.decode(ids[:count]), count == len(ids)
        so_far = so_far if last else so_far[: max(0, len(so_far) - held_back)]
        delta = own.parse_delta(so_far[len(sent) :], [id], request, [], finished=last)
        sent = so_far
        if delta:
            found["reasoning"] += delta.reasoning or ""
            found["content"] += delta.content or ""
            found["arguments"] += "".join(c.function.arguments or "" for c in delta.tool_calls)
    return found


def error_of(function, *arguments):
    try:
        function(*arguments)
    except Exception as error:
        return type(error).__name__
    return None


def unmet_stop_string():
    given = f"<think>\nHm.\n</think>\n\n{HERMES_CALL}", chat(), "hermes", "qwen3"
    return streamed(*given, held_back=len("NEVER SAID") - 1), streamed(*given)


def prefix_items():
    schema = {"type": "array", "prefixItems": [{"type": "integer"}], "items": {"type": "string"}}
    arguments = '{"a": [1, "x"]}'
    return unstreamed(KIMI_CALL % arguments, chat(schema), "kimi_k2")["arguments"], arguments


def end_of_reasoning_in_the_answer():
    given = '<think>Hm.</think>{"a": "see </think> here"}', chat(), "hermes", "qwen3"
    return unstreamed(*given)["content"], streamed(*given)["content"]


def space_before_a_last_bracket():
    given = "if a <", chat(), "kimi_k2", "kimi_k2"
    return streamed(*given)["reasoning"], unstreamed(*given)["reasoning"]


def allowed_tools():
    tool = {"type": "function", "name": "f"}
    choice = {"type": "allowed_tools", "mode": "auto", "tools": [tool]}
    request = ResponsesRequest(input="Hi", tools=[tool | {"parameters": {}}], tool_choice=choice)
    return unstreamed(HERMES_CALL, request, "hermes"), streamed(HERMES_CALL, request, "hermes")


def cut_off_call_on_messages():
    _, _, (call,) = parser(chat(), "kimi_k2", None).parse(
        KIMI_CALL.partition("%s")[0] + '{"a": ', chat(), True, []
    )
    function = {"name": call.name, "arguments": call.arguments}
    message = {"role": "assistant", "tool_calls": [{"function": function}]}
    choice = {"index": 0, "message": message, "finish_reason": "length"}
    reply = ChatCompletionResponse(model="m", choices=[choice], usage={})
    return error_of(AnthropicServingMessages.messages_full_converter, None, reply), None


def cut_off_custom_tool():
    state = streaming_events.SimpleStreamingState()
    streaming_events.emit_simple_tool_call_open(state, "shell", 0, is_custom=True)
    deltas = streaming_events.emit_simple_tool_call_delta(state, '{"input": "ls -')
    *_, done = streaming_events.emit_simple_tool_call_done(state, "incomplete")
    return done.item.input, "".join(each.delta for each in deltas)


def large_integer_in_a_schema():
    params = SamplingParams(structured_outputs=StructuredOutputsParams(json={"const": 10**20}))
    return error_of(MsgpackEncoder().encode, params), None


if __name__ == "__main__":
    for fault in (
        unmet_stop_string,
        prefix_items,
        end_of_reasoning_in_the_answer,
        space_before_a_last_bracket,
        allowed_tools,
        cut_off_call_on_messages,
        cut_off_custom_tool,
        large_integer_in_a_schema,
    ):
        got, right = fault()
        print(json.dumps({"fault": fault.__name__, "got": got, "right": right}))
