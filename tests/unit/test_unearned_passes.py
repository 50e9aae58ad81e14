"""Faults that no "not judged", "still failing" or missing grammar may hide."""

import json
import random

import pytest
from invented import (
    STRICT,
    changed,
    chat_body,
    check_plan,
    died,
    diff_plan,
    enforcing,
    judged,
    observe,
    record,
    with_exchange,
)

from enginegate.accuracy import paired
from enginegate.accuracy.scoring import Mark
from enginegate.building import unit
from enginegate.judge.verdict import judge
from enginegate.overhead.probes import ROUNDS
from enginegate.runs.records import Batch, Timing

SERVER_FAULTS = {
    "engine-died": died,
    "server-error": lambda each: with_exchange(each, status=503, body="busy"),
    "malformed-reply": lambda each: with_exchange(each, status=200, body="data: <html>\n\n"),
}


def no_grammar(job):
    return Batch(observations=[observe(case, constraint_kind=None) for case in job.trials])


def failing_kinds(judgement):
    return {each.example.difference.fault.kind for each in judgement.findings if each.fails}


@pytest.mark.parametrize("kind", SERVER_FAULTS)
@pytest.mark.parametrize("case", ["many-tools", "drafted-calls", "silence"])
def test_a_server_fault_is_a_regression_where_neither_side_has_a_grammar(tmp_path, case, kind):
    def breaks(each):
        drafted = each.case.server.drafts or case != "drafted-calls"
        return each.case.group == case and drafted and SERVER_FAULTS[kind](each)

    plan = diff_plan(suites=["formats,interactions"], only_cases=[case, "required-strict-true"])
    judgement = judged(tmp_path, plan, no_grammar, changed(no_grammar, breaks))
    assert failing_kinds(judgement) == {kind}


def test_a_crash_where_the_baseline_was_not_judged_is_a_regression(tmp_path):
    def long(each):
        return each.case.id == "long-prompt"

    error = "This model's maximum context length is 4096 tokens."
    short = changed(STRICT, lambda each: long(each) and with_exchange(each, status=400, body=error))
    crashing = changed(STRICT, lambda each: long(each) and died(each))
    plan = diff_plan(suites=["enforcement,formats"], only_cases=["long-prompt", "auto-strict-true"])
    (finding,) = [f for f in judged(tmp_path, plan, short, crashing).findings if f.fails]
    assert (finding.change, finding.id.rpartition(".")[2]) == ("regressed", "engine-died")


def test_a_500_for_each_admitted_bad_call_is_a_regression(tmp_path):
    lax = enforcing(lambda case: "envelope")

    def chokes(each):
        admitted = not each.refusal and not each.case.id.endswith("/control")
        return admitted and with_exchange(each, status=500, body="KeyError")

    plan = diff_plan(only_cases=["required-strict-unset"])
    assert failing_kinds(judged(tmp_path, plan, lax, changed(lax, chokes))) == {"server-error"}


@pytest.mark.parametrize(
    ("body", "kind"),
    [("<html>", "malformed-reply"), (chat_body(False, "x", [unit("c")]), "call-invented")],
)
def test_a_worse_fault_in_a_case_that_already_failed_is_a_regression(tmp_path, write, body, kind):
    expect = {"content": "hi", "calls": []}
    case = {"id": "a", "stream": False, "wants": [{"text": "hi"}], "expect": expect}
    plan = diff_plan(case_files=[write("cases.yaml", json.dumps({"cases": [case]}))])

    def saying(text):
        return changed(no_grammar, lambda each: with_exchange(each, status=200, body=text))

    judgement = judged(tmp_path / "out", plan, saying(chat_body(False, "ho")), saying(body))
    assert failing_kinds(judgement) == {kind}


@pytest.mark.parametrize("kind", SERVER_FAULTS)
def test_two_engines_that_are_broken_alike_give_no_verdict(tmp_path, kind):
    broken = changed(STRICT, SERVER_FAULTS[kind])
    assert judged(tmp_path, diff_plan(), broken, broken).exit_status == 3


def test_a_trial_that_was_never_recorded_is_no_pass(tmp_path):
    def forgetful(job):
        return Batch(observations=[o for o in STRICT(job).observations if not o.case.stream])

    assert judge(record(tmp_path, check_plan(), {"0.31.0": forgetful})).exit_status == 3


def test_cases_whose_keys_would_collide_are_both_run(tmp_path, write):
    case = {"wants": [{"text": "a"}], "expect": {"content": "a"}}
    cases = [case | {"id": "weather stream", "stream": False}, case | {"id": "weather"}]
    plan = check_plan(case_files=[write("cases.yaml", json.dumps({"cases": cases}))])
    run = record(tmp_path / "out", plan, {"0.31.0": no_grammar})
    keys = [each.case.key for item in run.header.items for each in run.batch(item).observations]
    assert len(set(keys)) == 3


def test_a_damaged_json_reply_is_reported_and_not_left_to_the_drafts(tmp_path):
    def swallows(each):
        return each.case.stream and with_exchange(each, status=200, body=chat_body(True))

    def engine(job):
        return Batch(observations=[observe(case) for case in job.trials])

    plan = diff_plan(formats=["llama3_json"], suites=["interactions"], only_cases=["drafted-json"])
    found = judged(tmp_path, plan, engine, changed(engine, swallows)).findings
    assert [f.id for f in found if f.fails] == ["interactions.json-reply.content-altered"]


def test_a_slowdown_that_the_rounds_do_not_exclude_is_inconclusive(tmp_path):
    name, seconds = "first token, 1 tool, cold grammar", [1, 1, *[5] * (ROUNDS - 2)]
    batch = Batch(
        timings={name: Timing(seconds=seconds, constrained=True)},
        baseline_timings={name: Timing(seconds=[1] * ROUNDS, constrained=True)},
    )
    plan = diff_plan(suites=["overhead"])
    assert judged(tmp_path, plan, lambda job: Batch(), lambda job: batch).verdict == "inconclusive"


@pytest.mark.parametrize("measure", ["values", "calls"])
def test_every_measure_must_exclude_a_drop_past_the_margin(measure):
    whole = Mark.USABLE | Mark.CALLED | (Mark.KNOWN | Mark.RIGHT if measure == "values" else 0)
    less = whole & ~paired.MARKS[measure]
    outcomes = [(whole, less)] * 19 + [(less, whole)] * 11 + [(whole, whole)] * 170
    random.Random(1).shuffle(outcomes)
    pairs = paired.Pairs(0.03, 1)
    for before, after in outcomes:
        pairs.add([before], [after])
    pairs.complete = True
    (decision,) = paired.decide([pairs])
    assert decision.changes[measure].interval[0] < 0.03 < decision.changes[measure].interval[1]
    assert decision.verdict == "inconclusive"
