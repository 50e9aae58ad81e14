"""OpenAI Responses."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

from enginegate.model.cases import Case, Json, Tool
from enginegate.model.reply import Reply, ToolCall

PATH = "/v1/responses"
CALLS = ("function_call", "custom_tool_call", "tool_search_call")
ENDS = ("response.completed", "response.incomplete", "response.failed")


def request(case: Case, max_tokens: int) -> Json:
    rest: Json = dict(case.request)
    body: Json = {
        "input": [item for message in case.messages for item in _items(message)],
        "max_output_tokens": rest.pop("max_tokens", max_tokens),
        "store": False,
    }
    if case.tools:
        body["tools"] = list(map(tool_json, case.tools))
    if isinstance(choice := rest.get("tool_choice"), dict) and "function" in choice:
        rest["tool_choice"] = {"type": "function", **choice["function"]}
    if wanted := rest.pop("response_format", None):
        body["text"] = {"format": {"type": wanted["type"], **wanted.get("json_schema", {})}}
    return body | rest


def tool_json(tool: Tool) -> Json:
    return {"type": "function", **tool.model_dump(exclude_none=True)}


def _items(message: Json) -> Iterator[Json]:
    if "role" not in message or "status" in message or message.get("type") == "additional_tools":
        # It is an item in this API's own terms.
        yield message
        return
    content = message.get("content") or ""
    if isinstance(content, list):
        content = [p | {"type": "input_text"} if p.get("type") == "text" else p for p in content]
    if thought := message.get("reasoning"):
        parts = [{"type": "reasoning_text", "text": thought}]
        yield {"type": "reasoning", "id": "rs_1", "summary": [], "content": parts}
    if message["role"] == "tool":
        yield {
            "type": "function_call_output",
            "call_id": message["tool_call_id"],
            "output": content,
        }
    elif content or not message.get("tool_calls"):
        yield {"role": message["role"], "content": content}
    for call in message.get("tool_calls") or ():
        yield {"type": "function_call", "call_id": call["id"], **call["function"]}


def _call(item: Json) -> ToolCall:
    """A custom tool's free text counts as its one argument."""
    if item["type"] == "custom_tool_call":
        return ToolCall(item["call_id"], item["name"], json.dumps({"input": item["input"]}))
    if item["type"] == "tool_search_call":
        return ToolCall(item["call_id"], "tool_search", json.dumps(item["arguments"]))
    name = ".".join(filter(None, (item.get("namespace"), item["name"])))
    return ToolCall(item["call_id"], name, item["arguments"])


def read(body: Json) -> Reply:
    reply = Reply()
    for item in body["output"]:
        text = "".join(part.get("text") or "" for part in item.get("content") or ())
        if item["type"] in CALLS:
            reply.calls.append(_call(item))
        elif item["type"] == "reasoning":
            reply.reasoning += text or "".join(p["text"] for p in item.get("summary") or ())
        else:
            reply.content += text
    if body["status"] == "failed":
        reply.fail(body.get("error"))
    finished = "tool_calls" if reply.calls else "stop"
    reply.finish_reason = "length" if body["status"] == "incomplete" else finished
    return reply


def read_stream(events: Iterable[Any]) -> Reply:
    """Build the reply from the deltas, and record a flaw if the closing event disagrees."""
    reply, final, summary = Reply(), None, ""
    for event in events:
        kind = "" if event == "[DONE]" else event.get("type", "error")
        if kind == "response.output_text.delta":
            reply.content += event["delta"]
        elif kind == "response.reasoning_text.delta":
            reply.reasoning += event["delta"]
        elif kind == "response.reasoning_summary_text.delta":
            summary += event["delta"]
        elif kind == "response.output_item.added" and event["item"]["type"] == "function_call":
            reply.calls.append(
                _call(event["item"] | {"arguments": event["item"].get("arguments") or ""})
            )
        elif kind == "response.output_item.done" and event["item"]["type"] in CALLS[1:]:
            reply.calls.append(_call(event["item"]))
        elif kind == "response.function_call_arguments.delta":
            reply.calls[-1].arguments += event["delta"]
        elif kind == "error":
            reply.fail(event.get("error", event))
        elif kind in ENDS:
            final = read(event["response"])
    reply.reasoning = reply.reasoning or summary
    if final is None:
        reply.flaws["stream-unfinished"] = "The stream ended without a closing event."
        return reply
    reply.finish_reason = final.finish_reason
    if final.error is not None:
        reply.fail(final.error)
    if [(c.name, c.parsed) for c in reply.calls] != [(c.name, c.parsed) for c in final.calls]:
        reply.flaws["stream-disagrees"] = "The closing event holds other calls than were streamed."
    elif [call.id for call in reply.calls] != [call.id for call in final.calls]:
        reply.flaws["call-id-changed"] = "A streamed call has another id in the closing event."
    return reply
