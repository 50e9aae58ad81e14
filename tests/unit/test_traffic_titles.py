"""What a finding says to a user who gave a log of requests."""

import json

import pytest
from commands import ENGINEGATE, run
from invented import HOSTILE, diff_plan, judged
from invented_contract import engine, observed, where

from enginegate.checks.jobs import jobs
from enginegate.model.results import Difference, Fault, Result
from enginegate.report import screen, wording

TOOL = {"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}
GUIDANCE = ("--structured-outputs-config.backend", "guidance")


def with_log(write, suite, request=(), args=(), **chosen):
    line = json.dumps({"messages": [], "tools": [TOOL]} | dict(request))
    plan = diff_plan(tool_files=[write("log.jsonl", line)], **chosen)
    models = (plan.models[0].model_copy(update={"args": args}),)
    return plan.model_copy(update={"suites": (suite,), "models": models})


def contract_diff(tmp_path, write, *changes, **chosen):
    def all_of(name, does):
        for change in changes:
            change(name, does)

    plan = with_log(write, "contract", **chosen)
    return judged(tmp_path / "run", plan, engine(), engine(all_of), only=observed)


def temperature(condition, value):
    return where(condition, sampling=lambda old: old | {"temperature": value})


def test_a_title_gives_the_values_on_the_users_own_api(tmp_path, write):
    on_chat = temperature(lambda name: name.target == "chat", 0.25)
    elsewhere = temperature(lambda name: name.target != "chat", 0.5)
    judgement = contract_diff(tmp_path, write, on_chat, elsewhere)
    finding = next(each for each in judgement.findings if each.id.endswith("sampling.temperature"))
    assert "0.5" in finding.title
    assert "is now 0.25 (chat)" in screen.render(judgement)
    assert "0.5" not in finding.title_for_traffic


def test_what_was_seen_only_with_an_invalid_request_comes_last_and_still_fails(tmp_path, write):
    crash = where(lambda name: name.entry == "not-an-object", status=500)
    lost = where(lambda name: True, reply=lambda old: {"id": old["id"], "extra": None})
    judgement = contract_diff(tmp_path, write, crash, lost, gate_on="traffic")
    first, last = (each for each in judgement.findings if each.fails)
    assert first.id == "contract.reply.created"
    assert last.title_for_traffic.endswith("(seen only with an invalid request)")


@pytest.mark.parametrize(
    ("cause", "id", "request_", "args", "lacking"),
    [
        ("interactions", "guidance/call", {}, (), "guidance"),
        ("interactions", "guidance/call", {}, GUIDANCE, ""),
        ("contract.header.x", "overrides/chat/bare", {}, ("--max-model-len", "9000"), "overrides"),
        ("contract.header.x", "overrides/chat/bare", {}, ("--enable-request-id-headers",), ""),
        ("contract.prompt.x", "overrides/chat/bare", {}, (), ""),
        ("contract.header.x", "constraints/chat/beside-no-tools", {}, (), "structured_outputs"),
        ("contract.header.x", "constraints/chat/beside-no-tools", {"response_format": {}}, (), ""),
        ("contract.header.x", "defaults/chat/bare", {}, (), ""),
    ],
)
def test_what_a_case_has_and_the_user_lacks(write, cause, id, request_, args, lacking):
    suite = cause.partition(".")[0]
    plan = with_log(write, suite, request_, args)
    job, case = next((job, e) for job in jobs(plan) for e in job.trials if e.id == id)
    difference = Difference("regressed", Fault(cause, ""), None, Result("", "ok"))
    found = job.check.seen_only_with(difference, case, plan.shapes[0], job.cell.deployment)
    assert lacking in found
    assert bool(found) == bool(lacking)


@pytest.mark.parametrize("end", [" (only with a) (seen only with `b`)", "; seen with our flags)"])
def test_a_long_title_keeps_its_conditions(end):
    assert wording.shortened("x" * 200 + end, 9) == f"xxxxxx...{end}"


def test_a_title_gives_the_values_of_the_users_own_request(tmp_path, write):
    def adding(field, value):
        own = ("fields", "chat", field)
        return where(lambda e: (e.group, e.target, e.topic) == own, reply=lambda old: old | value)

    changes = adding("seed", {"created": "a"}), adding("top_p", {"created": "b"})
    for field, value in (("seed", "a"), ("top_p", "b")):
        (finding,) = contract_diff(tmp_path / field, write, *changes, request={field: 1}).findings
        assert f'is now "{value}"' in finding.title_for_traffic


def test_a_part_that_needs_nothing_hides_none_that_may_need_our_flags(tmp_path, write):
    plain = temperature(lambda name: name.group == "defaults", 0.25)
    flagged = temperature(lambda name: name.group == "overrides", 0.5)
    findings = contract_diff(tmp_path, write, plain, flagged).findings
    impact = next(e.impact for e in findings if e.id == "contract.sampling.temperature")
    assert [each.difference.values[1] for each in impact.occurrences] == ["0.25", "0.5"]
    assert not impact.seen_only_with


def test_report_prints_each_case_of_one_finding_and_the_users_first(tmp_path, write):
    def edited(target, text):
        return where(lambda name: name.target == target, prompt=lambda old: f"{text}\n{old}")

    changes = edited("responses", "for-responses"), edited("chat", f"for-chat {HOSTILE}")
    contract_diff(tmp_path, write, *changes)
    text = run([*ENGINEGATE, "report", "run", "--finding", "contract.prompt.b*"], tmp_path).text
    yours, others = text.partition("What your traffic can meet:")[2].split("The other cases:")
    assert "+for-chat" in yours
    assert "for-responses" not in yours
    assert "+for-responses" in others
    assert "\x1b" not in text
    assert "\n::error" not in text
    missing = run([*ENGINEGATE, "report", "run", "--finding", "nothing"], tmp_path).expect(2)
    assert "--finding nothing: the run has no such finding" in missing.text
