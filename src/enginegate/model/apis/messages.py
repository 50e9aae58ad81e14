"""Anthropic Messages."""

import itertools
import json
from collections.abc import Iterable
from typing import Any

from enginegate.model.cases import Case, Json, Tool
from enginegate.model.reply import Reply, ToolCall

PATH = "/v1/messages"
FINISH_REASONS = {
    "tool_use": "tool_calls",
    "end_turn": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
}


def request(case: Case, max_tokens: int) -> Json:
    rest: Json = dict(case.request)
    # A later system message stays where it is, as real clients send it.
    leading = itertools.takewhile(lambda message: message["role"] == "system", case.messages)
    system = [message["content"] for message in leading]
    turns = case.messages[len(system) :]
    body: Json = {"messages": list(map(_turn, turns)), "max_tokens": max_tokens}
    if system:
        in_parts = len(system) == 1 and isinstance(system[0], list)
        body["system"] = system[0] if in_parts else "\n".join(map(str, system))
    if case.tools:
        body["tools"] = list(map(tool_json, case.tools))
    if choice := rest.pop("tool_choice", None):
        body["tool_choice"] = (
            {"type": "tool", "name": choice["function"]["name"]}
            if isinstance(choice, dict)
            else {"type": "any" if choice == "required" else choice}
        )
    if rest.pop("parallel_tool_calls", True) is False:
        body.setdefault("tool_choice", {"type": "auto"})["disable_parallel_tool_use"] = True
    if stop := rest.pop("stop", None):
        body["stop_sequences"] = [stop] if isinstance(stop, str) else stop
    return body | rest


def tool_json(tool: Tool) -> Json:
    described = tool.model_dump(exclude_none=True)
    schema = described.pop("parameters", {"type": "object"})
    return {**described, "input_schema": schema}


def _turn(message: Json) -> Json:
    content = message.get("content")
    if message["role"] == "tool":
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": content}
        return {"role": "user", "content": [result]}
    thought = message.get("reasoning")
    if not (thought or message.get("tool_calls")):
        return {"role": message["role"], "content": content or ""}
    blocks: list[Json] = [{"type": "thinking", "thinking": thought, "signature": ""}] * bool(
        thought
    )
    if content:
        blocks += content if isinstance(content, list) else [{"type": "text", "text": content}]
    for call in message.get("tool_calls") or ():
        name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
        blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
    return {"role": message["role"], "content": blocks}


def read(body: Json) -> Reply:
    reply = Reply(finish_reason=FINISH_REASONS.get(body.get("stop_reason", "")))
    for block in body["content"]:
        if block["type"] == "tool_use":
            arguments = json.dumps(block["input"], ensure_ascii=False)
            reply.calls.append(ToolCall(block["id"], block["name"], arguments))
        reply.content += block.get("text") or ""
        reply.reasoning += block.get("thinking") or ""
    return reply


def read_stream(events: Iterable[Any]) -> Reply:
    reply, done = Reply(), False
    calls: dict[int, ToolCall] = {}
    for event in events:
        kind = "" if event == "[DONE]" else event["type"]
        if kind == "content_block_start" and event["content_block"]["type"] == "tool_use":
            block = event["content_block"]
            calls[event["index"]] = ToolCall(block["id"], block["name"])
        elif kind == "content_block_delta":
            delta = event["delta"]
            reply.content += delta.get("text") or ""
            reply.reasoning += delta.get("thinking") or ""
            if delta["type"] == "input_json_delta":
                calls[event["index"]].arguments += delta["partial_json"]
        elif kind == "message_delta":
            reply.finish_reason = FINISH_REASONS.get(event["delta"].get("stop_reason"))
        elif kind == "error":
            reply.fail(event["error"])
        done = done or kind == "message_stop"
    for call in calls.values():
        call.arguments = call.arguments or "{}"  # a block starts with an empty input
        reply.calls.append(call)
    if not done:
        reply.flaws["stream-unfinished"] = "The stream ended without message_stop."
    return reply
