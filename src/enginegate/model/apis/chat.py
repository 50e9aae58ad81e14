"""OpenAI chat completions."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from enginegate.model.cases import Case, Json
from enginegate.model.reply import Reply, ToolCall

PATH = "/v1/chat/completions"


def request(case: Case, max_tokens: int) -> Json:
    body: Json = {"messages": list(case.messages), "max_tokens": max_tokens, **case.request}
    if case.tools:
        functions = (tool.model_dump(exclude_none=True) for tool in case.tools)
        body["tools"] = [{"type": "function", "function": function} for function in functions]
    return body


def read(body: Json) -> Reply:
    replies = []
    for choice in body["choices"]:
        reply = Reply(finish_reason=choice["finish_reason"])
        _add_text(reply, choice["message"])
        for call in choice["message"].get("tool_calls") or ():
            function = call["function"]
            reply.calls.append(ToolCall(call["id"], function["name"], function["arguments"]))
        replies.append(reply)
    replies[0].others = replies[1:]
    replies[0].usage = _usage(body)
    return replies[0]


def read_stream(events: Iterable[Any]) -> Reply:
    replies: dict[int, Reply] = defaultdict(Reply)
    calls: dict[tuple[int, int], ToolCall] = {}
    first, done = replies[0], False
    for event in events:
        if event == "[DONE]":
            done = True
        elif event.get("error") is not None:
            first.fail(event["error"])
        else:
            first.usage |= _usage(event)
            for choice in event["choices"]:
                reply = replies[choice["index"]]
                reply.usage |= _usage(choice)  # where Moonshot's API puts it
                said = choice.get("delta") or {}  # a content filter's chunk has none
                _add_text(reply, said)
                reply.finish_reason = choice.get("finish_reason") or reply.finish_reason
                for delta in said.get("tool_calls") or ():
                    place = choice["index"], delta["index"]
                    if place not in calls:
                        calls[place] = ToolCall()
                        reply.calls.append(calls[place])
                    _add_call(reply, calls[place], delta)
    if not done:
        first.flaws["stream-unfinished"] = "The stream ended without [DONE]."
    first.others = [replies[index] for index in sorted(replies) if index]
    return first


def completion(reply: Reply) -> Json:
    """Convert a reply to the body of a non-streaming chat completion."""
    choices = []
    for index, each in enumerate([reply, *reply.others]):
        calls = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            for c in each.calls
        ]
        message = {
            "role": "assistant",
            "content": each.content,
            "reasoning_content": each.reasoning or None,
            "tool_calls": calls or None,
        }
        choices.append({"index": index, "message": message, "finish_reason": each.finish_reason})
    return {"object": "chat.completion", "choices": choices, "usage": reply.usage or None}


def _usage(part: Json) -> Json:
    if not isinstance(usage := part.get("usage") or {}, dict):
        raise TypeError("usage must be an object")
    return dict(usage)


def _add_text(reply: Reply, part: Json) -> None:
    reply.content += part.get("content") or ""
    reply.reasoning += part.get("reasoning") or part.get("reasoning_content") or ""


def _add_call(reply: Reply, call: ToolCall, delta: Json) -> None:
    if call.id and delta.get("id") not in (None, "", call.id):
        reply.flaws["call-id-changed"] = "A streamed call changed its id."
    call.id = call.id or delta.get("id") or ""
    function = delta.get("function") or {}
    # The official client joins names as it joins arguments, so a repeated name is doubled.
    call.name += function.get("name") or ""
    call.arguments += function.get("arguments") or ""
