"""How a named call may finish on each API, and which changes of that are regressions."""

import json

import pytest
from invented import chat_body, diff_plan, judged, observe, with_exchange

from enginegate.model.records import Batch

BY_NAME = {"tool_choice": {"type": "function", "function": {"name": "f"}}}
FINISH = "formats.named-call.finish-reason"


def findings(tmp_path, *engines, **chosen):
    plan = diff_plan(**chosen).model_copy(update={"suites": ("formats",)})
    checks = ("protocol", "apis")
    judgement = judged(tmp_path / "run", plan, *engines, only=lambda e: e.check.name in checks)
    return [each for each in judgement.findings if "finish-reason" in each.id]


def finishing(reason):
    def reply(case):
        seen, own = observe(case), (case.id, case.api) == ("named-call", ("chat",))
        body = chat_body(case.stream, calls=case.wants[0].calls, finish_reason=reason)
        return with_exchange(seen, status=200, body=body) if own else seen

    return lambda job: Batch(observations=list(map(reply, job.trials)))


@pytest.mark.parametrize(
    ("old", "new", "sent", "affected"),
    [
        ("stop", "tool_calls", BY_NAME, [True]),
        ("tool_calls", "stop", {}, [False]),
        ("stop", "stop", BY_NAME, []),
        ("tool_calls", "tool_calls", BY_NAME, []),
    ],
)
def test_a_named_call_may_finish_either_way_but_not_change(
    tmp_path, write, old, new, sent, affected
):
    tool = {"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}
    log = write("log.jsonl", json.dumps({"messages": [], "tools": [tool]} | sent))
    found = findings(tmp_path, finishing(old), finishing(new), tool_files=[log])
    assert [each.impact.affects for each in found if each.fails] == affected
    assert all(f"was `{old}`, and is now `{new}`" in each.title for each in found)


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("length", "stop", f"{FINISH}:fixed"),
        ("tool_calls", "length", FINISH),
        ("length", "length", f"{FINISH}:still-failing"),
    ],
)
def test_any_other_finish_reason_of_a_named_call_is_a_fault(tmp_path, old, new, found):
    assert [each.id for each in findings(tmp_path, finishing(old), finishing(new))] == [found]


def stopping(reason):
    """An engine whose named call on the Messages API ends with this `stop_reason`."""

    def reply(case):
        if not case.id.endswith(("named-call", "api-named")) or case.api != ("messages",):
            return observe(case)
        (call,) = case.wants[0].calls
        block = {"type": "tool_use", "id": "t1", "name": call.name, "input": call.arguments}
        body = json.dumps({"content": [block], "stop_reason": reason})
        return observe(case) if case.stream else with_exchange(observe(case), status=200, body=body)

    return lambda job: Batch(observations=list(map(reply, job.trials)))


@pytest.mark.parametrize(
    ("old", "new", "found"),
    [
        ("end_turn", "tool_use", "formats.messages.finish-reason:fixed"),
        ("tool_use", "end_turn", "formats.messages.finish-reason"),
    ],
)
def test_on_the_messages_api_only_tool_use_is_right(tmp_path, old, new, found):
    assert [each.id for each in findings(tmp_path, stopping(old), stopping(new))] == [found]
