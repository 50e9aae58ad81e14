"""A limit of the harness is no finding, and a finding says what happened."""

import json

import pytest
from commands import gate
from fake_server import FakeServer, slipping
from invented import (
    STRICT,
    changed,
    chat_body,
    check_plan,
    diff_plan,
    enforcing,
    judged,
    observe,
    record,
    with_exchange,
)

from enginegate.judge.verdict import judge
from enginegate.model.records import Batch, Refusal, Trace
from enginegate.report import defaults

IMAGE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


@pytest.mark.parametrize(("refused", "verdict"), [("<tool_call>", None), (" Done.", "regressed")])
def test_a_refusal_counts_only_at_the_place_that_the_case_is_about(tmp_path, refused, verdict):
    def engine(refusals):
        def one(case):
            seen = observe(case, refused=len(case.wants) > 1)
            if case.group != "text-after-the-call":
                return seen
            trace = Trace(refusals=refusals, said="x", constraint_kind="json")
            return seen.model_copy(update={"trace": trace})

        return lambda job: Batch(observations=list(map(one, job.trials)))

    plan = diff_plan(suites=["formats"], only_cases=["text-after-the-call"])
    before = engine([Refusal(want=0, said="", refused=refused)])
    found = judged(tmp_path, plan, before, engine([])).findings
    assert [each.change for each in found] == ([verdict] if verdict else [])


@pytest.mark.parametrize(
    ("fields", "reply", "reason"),
    [
        ({"messages": [{"role": "user", "content": [IMAGE]}]}, (400, "not multimodal"), "image"),
        ({"request": {"thinking_token_budget": 1}}, (200, chat_body(False, "ho")), "budget"),
    ],
)
def test_what_the_scripted_model_cannot_do_is_not_judged(tmp_path, write, fields, reply, reason):
    case = {"id": "a", "stream": False, "wants": [{"text": "hi"}], "expect": {"content": "hi"}}
    plan = check_plan(case_files=[write("cases.yaml", json.dumps({"cases": [case | fields]}))])

    def engine(job):
        seen = (with_exchange(observe(t), status=reply[0], body=reply[1]) for t in job.trials)
        return Batch(observations=list(seen))

    judgement = judge(record(tmp_path / "out", plan, {"0.31.0": engine}))
    assert (judgement.findings, judgement.exit_status) == ([], 3)
    assert any(reason in gap.reason for gap in judgement.gaps)


def test_probes_carry_no_field_that_they_do_not_need(tmp_path):
    fields = set()

    def answer(number, body):
        fields.update(body)
        return slipping(0)(number, body)

    with FakeServer(answer) as server:
        gate(tmp_path, "check", server.url, "--suite", "enforcement", "--no-remedy")
    assert "tools" in fields
    assert not fields & {"chat_template_kwargs", "seed"}


def test_a_title_gives_the_status_that_came_back(tmp_path):
    broken = changed(STRICT, lambda each: with_exchange(each, status=501, body="no"))
    (finding,) = judged(tmp_path, diff_plan(), STRICT, broken).findings
    assert "HTTP 501" in finding.title


def test_no_feature_is_blamed_unless_a_server_ran_without_it(tmp_path):
    def engine(job):
        return Batch(observations=[observe(t, sweep=[False] * len(t.sweep)) for t in job.trials])

    def loses_the_call(each):
        return with_exchange(each, status=200, body=chat_body(each.case.stream))

    plan = diff_plan(suites=["formats"], only_cases=["enum"])
    plan = plan.model_copy(
        update={"models": tuple(m.model_copy(update={"reasoning": True}) for m in plan.models)}
    )
    (finding,) = judged(tmp_path, plan, engine, changed(engine, loses_the_call)).findings
    assert "reasoning parser" not in finding.title


def test_no_two_findings_share_a_title(tmp_path):
    def only_on(format):
        lax = enforcing(lambda case: "envelope")
        broken = changed(lax, lambda each: with_exchange(each, status=400, body="no"))
        return lambda job: (broken if job.cell.model.format == format else lax)(job)

    plan = diff_plan(formats=["hermes,glm47"], only_cases=["required-strict-unset"])
    titles = [f.title for f in judged(tmp_path, plan, only_on("hermes"), only_on("glm47")).findings]
    assert len(set(titles)) == len(titles) > 1


@pytest.mark.parametrize(
    ("before", "after", "listed"),
    [
        (None, "==SUPPRESS==", False),
        ("vllm_mm_T12HS2UFRRG1DvwOvItmvQ", "vllm_mm_a-1Zq_UFbbG1DvwOvItmvA", False),
        ("auto", "xgrammar", True),
    ],
)
def test_only_a_real_value_is_a_changed_default(before, after, listed):
    capabilities = [{"flags": {"--flag": {"default": each}}} for each in (before, after)]
    assert bool(defaults.differences(*capabilities)) == listed
