"""A vLLM tool parser for the made-up model of template.jinja."""

import json
import re

from vllm.entrypoints.generate.base.protocol import (
    DeltaFunctionCall,
    DeltaMessage,
    DeltaToolCall,
    ExtractedToolCallInformation,
    FunctionCall,
    ToolCall,
)
from vllm.tool_parsers import ToolParser, ToolParserManager


def calls(text):
    for name, rest in re.findall(r"<use>([^<]+)(.*?)</use>", text, re.DOTALL):
        pairs = re.findall(r"<with>(.*?)<is>(.*?)</is>", rest, re.DOTALL)
        yield name, json.dumps({key: json.loads(value) for key, value in pairs})


@ToolParserManager.register_module("made_up")
class MadeUp(ToolParser):
    supports_required_and_named = True

    def extract_tool_calls(self, model_output, request):
        found = [
            ToolCall(function=FunctionCall(name=name, arguments=arguments))
            for name, arguments in calls(model_output)
        ]
        return ExtractedToolCallInformation(
            tools_called=bool(found),
            tool_calls=found,
            content=model_output.split("<use>")[0] or None,
        )

    def extract_tool_calls_streaming(self, previous_text, current_text, delta_text, *rest, **more):
        before, now = (text.split("<use>")[0] for text in (previous_text, current_text))
        new = [
            DeltaToolCall(
                index=index,
                id=f"call-{index}",
                type="function",
                function=DeltaFunctionCall(name=name, arguments=arguments),
            )
            for index, (name, arguments) in enumerate(calls(current_text))
        ][len(list(calls(previous_text))) :]
        content = now[len(before) :] or None
        return DeltaMessage(content=content, tool_calls=new) if content or new else None
