import json

import pytest
from enginegate.suites.formats import protocol

from enginegate.model.cases import Case
from enginegate.model.exchange import Exchange
from enginegate.model.records import Observation, Trace

CALL = {"index": 0, "id": "a", "type": "function", "function": {"name": "f"}}
ITEM = {"type": "function_call", "id": "i", "arguments": ""}
WHOLE = '"function_call", "id": "i", "arguments": "{}"'
COUNTS = {"input_tokens": 7, "output_tokens": 3}
STREAMS = {
    "chat": [
        {"id": "r", "choices": [{"delta": {"role": "assistant", "tool_calls": [CALL]}}]},
        {"id": "r", "choices": [{"delta": {}, "finish_reason": "tool_calls"}]},
        {"id": "r", "choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 3}},
    ],
    "responses": [
        {"type": "response.output_item.added", "output_index": 0, "item": ITEM},
        {"type": "x.delta", "output_index": 0, "item_id": "i", "delta": "{}"},
        {"type": "x.done", "output_index": 0, "item": ITEM | {"arguments": "{}"}},
        {"type": "response.completed", "response": {"id": "r", "usage": COUNTS}},
    ],
    "messages": [
        {"type": "message_start", "message": {"role": "assistant"}},
        {"type": "content_block_start", "index": 0},
        {"index": 0, "type": "content_block_delta"},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "usage": COUNTS},
        {"type": "message_stop"},
    ],
}


@pytest.mark.parametrize(
    ("api", "old", "new", "broken"),
    [
        *((api, "", "", []) for api in STREAMS),
        *((api, ": 3", ": 4", ["usage"]) for api in ("chat", "messages")),
        ("chat", "assistant", "user", ["role"]),
        ("chat", '"r", "choices": []', '"s", "choices": []', ["one-id"]),
        ("chat", '"index": 0', '"index": 1', ["numbering"]),
        ("chat", '"type": "function", ', "", ["call-opening"]),
        ("chat", "]}}]", ']}, "finish_reason": "stop"}]', ["one-ending"]),
        ("responses", '"arguments": "{}"', '"arguments": "x{}"', ["done-events"]),
        ("responses", WHOLE, '"tool_search_call", "id": "i", "arguments": {}', []),
        ("responses", WHOLE, '"tool_search_call", "id": "i", "arguments": [1]', ["done-events"]),
        ("responses", '"item_id": "i"', '"item_id": "j"', ["nesting"]),
        ("responses", '"sequence_number": 2', '"sequence_number": 1', ["numbering"]),
        ("messages", '{"index": 0', '{"index": 1', ["nesting"]),
        ("messages", "message_stop", "ping", ["one-ending"]),
    ],
)
def test_each_rule_is_broken_by_its_own_fault_alone(api, old, new, broken):
    numbered = (
        event | {"sequence_number": n} if api == "responses" else event
        for n, event in enumerate(STREAMS[api])
    )
    body = "".join(f"data: {json.dumps(event)}\n\n" for event in numbered)
    assert old in body
    observation = Observation(
        case=Case(id="x", api=api, stream=True),
        exchange=Exchange(status=200, body=body.replace(old, new)),
        trace=Trace(tokens=3, prompt_tokens=7),
    )
    assert [rule for rule, kept in protocol.kept(observation).items() if not kept] == broken
