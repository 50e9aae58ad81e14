"""The rules of each API's replies that clients lean on, beyond the text and calls in them."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from enginegate.model.records import Observation
from enginegate.model.reply import events

Kept = Iterator[tuple[str, bool]]

RULES = {
    "role": "it does not begin as the assistant's",
    "one-id": "its id changes between events",
    "numbering": "its parts are not numbered in order",
    "call-opening": "a call does not open with its id, type and name",
    "one-ending": "it does not end once, after its last part",
    "nesting": "a delta is outside the part that it belongs to",
    "done-events": "a part ends with other text than its deltas held",
    "usage": "its counts of tokens are wrong",
}


def kept(observation: Observation) -> dict[str, bool]:
    """Each rule that applies to this reply, and whether the reply keeps it."""
    api, body = observation.case.api[0], observation.exchange.body
    if not observation.case.stream:
        return dict(_usage(json.loads(body).get("usage"), observation))
    listed = [event for event in events(body) if event != "[DONE]"]
    readers = {"chat": _chat, "responses": _responses, "messages": _messages}
    return dict(readers[api](listed, observation))


def _usage(usage: Any, observation: Observation) -> Kept:
    trace, usage = observation.trace, usage or {}
    if trace and trace.tokens:
        read = usage.get("prompt_tokens", usage.get("input_tokens"))
        said = usage.get("completion_tokens", usage.get("output_tokens"))
        # The Messages API counts cached tokens separately.
        cached = sum(usage.get(f"cache_{how}_input_tokens") or 0 for how in ("read", "creation"))
        counts = int(read or 0) + cached, int(said or 0)
        total = usage.get("total_tokens", sum(counts))
        yield "usage", counts == (trace.prompt_tokens, trace.tokens) and total == sum(counts)


def _in_order(numbers: list[Any]) -> bool:
    return numbers == list(range(len(numbers)))


def _chat(chunks: list[Any], observation: Observation) -> Kept:
    choices = [choice for chunk in chunks for choice in chunk["choices"]]
    openings: dict[int, Any] = {}
    for choice in choices:
        for delta in choice["delta"].get("tool_calls") or ():
            openings.setdefault(delta["index"], delta)
    yield "role", choices[0]["delta"].get("role") == "assistant"
    yield "one-id", len({chunk.get("id") for chunk in chunks}) == 1
    yield "numbering", _in_order(list(openings))
    opened = (
        (each.get("id"), each.get("type") == "function", (each.get("function") or {}).get("name"))
        for each in openings.values()
    )
    yield "call-opening", all(map(all, opened))
    endings = [n for n, choice in enumerate(choices) if choice.get("finish_reason")]
    yield "one-ending", endings == [len(choices) - 1]
    yield from _usage(chunks[-1].get("usage"), observation)


def _responses(listed: list[Any], observation: Observation) -> Kept:
    said: dict[Any, str] = defaultdict(str)
    added, ids, nested, agree = [], {}, True, True
    for event in listed:
        kind, place = event["type"], event.get("output_index")
        if kind == "response.output_item.added":
            added.append(place)
            ids[place] = event["item"].get("id")
        elif kind.endswith(".delta"):
            said[place] += event["delta"]
            nested &= place in ids and ids[place] == event.get("item_id")
        elif kind.endswith(".done"):
            whole = event.get("item") or event.get("part") or event
            held = whole.get("content") or whole.get("summary") or ()
            parts = "".join(part.get("text") or "" for part in held)
            text = whole.get("arguments") or whole.get("input") or whole.get("text") or parts
            if whole.get("type") == "tool_search_call":  # its arguments need no deltas
                agree &= not said[place] or json.loads(said[place]) == whole.get("arguments")
            else:
                agree &= text == said[place]
            if "item" in event:
                nested &= ids.pop(place, None) == whole.get("id")
    numbers = [event.get("sequence_number") for event in listed]
    yield "numbering", _in_order(added) and _in_order(numbers)
    yield "nesting", nested and not ids
    yield "done-events", agree
    yield "one-id", len({event["response"]["id"] for event in listed if "response" in event}) == 1
    yield from _usage((listed[-1].get("response") or {}).get("usage"), observation)


def _messages(listed: list[Any], observation: Observation) -> Kept:
    started, current, nested = [], None, True
    usage: dict[str, Any] = {}
    for event in listed:
        usage |= event.get("usage") or (event.get("message") or {}).get("usage") or {}
        if event["type"] == "content_block_start":
            nested &= current is None
            started.append(current := event["index"])
        elif event["type"].startswith("content_block"):
            nested &= event["index"] == current
            current = None if event["type"] == "content_block_stop" else current
    kinds = [event["type"] for event in listed]
    yield "role", (listed[0].get("message") or {}).get("role") == "assistant"
    yield "numbering", _in_order(started)
    yield "nesting", nested and current is None
    yield (
        "one-ending",
        kinds[-2:] == ["message_delta", "message_stop"] and kinds.count("message_delta") == 1,
    )
    yield from _usage(usage, observation)
