"""How a real model's reply to one strict, required call is graded."""

import json

import pytest
from invented import NOTHING, chat_body

from enginegate.checks import Context, all_checks
from enginegate.checks.builders import unit
from enginegate.config import direct
from enginegate.model import apis
from enginegate.model.cases import Call
from enginegate.model.exchange import Exchange
from enginegate.model.records import Observation

MARKUP = '<tool_call>{"name": "set_unit", "arguments": {"unit": "c"}}</tool_call>'


def faults(case, tokens=None, **reply):
    plan = direct.check("http://127.0.0.1:9", NOTHING)
    check, context = all_checks()["any-model"], Context(plan, plan.deployments()[0])
    usage = f'{{"usage": {json.dumps({"completion_tokens": tokens})}, "choices"'
    trials = [trial for each in check.cases(context) if each.id == case for trial in each.trials()]
    bodies = (chat_body(trial.stream, **reply).replace('{"choices"', usage) for trial in trials)
    seen = [
        Observation(case=trial, exchange=Exchange(status=200, body=body))
        for trial, body in zip(trials, bodies, strict=True)
    ]
    return {result.fault.kind for result in check.grade(seen, context) if result.fault}


@pytest.mark.parametrize(
    ("reply", "kinds"),
    [
        ({"calls": [unit("c")]}, set()),
        ({"calls": [Call(name="set_unit")]}, {"invalid-admitted"}),
        (
            {"calls": [Call(name="functions.set_unit:0", arguments={"unit": "c"})]},
            {"value-altered"},
        ),
        ({"text": MARKUP}, {"call-lost"}),
        ({"text": MARKUP[:50], "finish_reason": "length"}, set()),
    ],
)
def test_a_finished_call_must_come_back_valid(reply, kinds):
    assert faults("any-call", **reply) == kinds


@pytest.mark.parametrize(("tokens", "kinds"), [(7, set()), (9, {"finish-reason"})])
def test_a_call_that_fits_the_limit_was_not_cut_short(tokens, kinds):
    assert faults("any-cut-short", tokens, calls=[unit("c")]) == kinds


@pytest.mark.parametrize(
    "change",
    [
        lambda body: "\ufeff" + body,
        lambda body: body.replace('{"choices"', '{"error": null, "choices"'),
        lambda body: 'data: {"choices": [{"index": 0, "content_filter_results": {}}]}\n\n' + body,
    ],
)
def test_an_unusual_stream_that_clients_take_is_read_as_the_usual_one(change):
    body = chat_body(True, "Hi", [unit("c")])
    usual, unusual = (Exchange(status=200, body=each) for each in (body, change(body)))
    assert apis.read("chat", True, unusual) == apis.read("chat", True, usual)
