"""Faults that no "not judged", "still failing" or missing grammar may hide."""

import json
import random

import pytest
from enginegate.suites.accuracy import paired
from enginegate.suites.accuracy.scoring import Mark
from enginegate.suites.overhead.probes import ROUNDS
from fake_server import TOOL
from invented import (
    LAX,
    NOTHING,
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

from enginegate.checks.builders import unit
from enginegate.config import direct
from enginegate.config.selection import Selection
from enginegate.judge.verdict import judge
from enginegate.model.cases import Call
from enginegate.model.policy import Demand
from enginegate.model.records import Batch, Timing
from enginegate.runner.approve import approve
from enginegate.runner.merge import merge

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
    assert "interactions.response-format.json.content-altered" in [f.id for f in found if f.fails]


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


SQUARE = "required-strict-true"
OFF = enforcing(lambda case: "none")


def failing_on(engine, fault, *ways):
    return changed(engine, lambda each: each.case.id.partition("/")[2] in ways and fault(each))


def test_a_death_on_one_more_trial_of_a_square_is_a_regression(tmp_path):
    before, after = failing_on(STRICT, died, "prose"), failing_on(STRICT, died, "prose", "enum")
    plan = diff_plan(only_cases=[SQUARE, "auto-strict-true"])
    assert failing_kinds(judged(tmp_path, plan, before, after)) == {"engine-died"}


def test_a_square_with_an_unfinished_trial_is_compared_on_the_others(tmp_path):
    before, after = (failing_on(each, died, "prose") for each in (STRICT, OFF))
    found = judged(tmp_path, diff_plan(only_cases=[SQUARE]), before, after)
    assert failing_kinds(found) == {"no-grammar"}


def test_accepting_what_still_fails_does_not_accept_its_regression(tmp_path):
    plan = diff_plan(only_cases=[SQUARE], accept=["enforcement.no-grammar:still-failing"])
    assert judged(tmp_path, plan, STRICT, OFF).verdict == "regressed"
    assert judged(tmp_path, plan, OFF, OFF).findings[0].accepted


@pytest.mark.parametrize(("approved", "verdict"), [("0.30.0", "regressed"), ("0.31.0", "pass")])
def test_an_old_fault_in_a_snapshot_excuses_nothing_once_the_baseline_is_rid_of_it(
    tmp_path, approved, verdict
):
    plan = diff_plan(only_cases=[SQUARE]).model_copy(update={"snapshots": str(tmp_path / "s")})
    approve(record(tmp_path / "a", plan, {"0.30.0": OFF, "0.31.0": OFF}), tmp_path / "s", approved)
    assert judged(tmp_path / "b", plan, STRICT, OFF).verdict == verdict


def test_approving_a_healthy_run_clears_a_server_fault(tmp_path):
    plan = check_plan(only_cases=[SQUARE])
    for engine in (failing_on(STRICT, died, "prose"), STRICT):
        approve(record(tmp_path / "run", plan, {"0.31.0": engine}), tmp_path / "s")
    assert "engine-died" not in (tmp_path / "s/hermes.grid.json").read_text()


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ([unit("c")], [], "regressed"),
        ([unit("c")], [unit("kelvin")], "regressed"),
        ([unit("c")], [unit("f")], "pass"),
        ([], [unit("c")], "pass"),
    ],
)
def test_one_more_wrong_call_in_a_reply_is_a_regression(tmp_path, write, before, after, verdict):
    calls = {"calls": [unit("c").model_dump(), unit("f").model_dump()]}
    case = {"id": "a", "stream": False, "tools": [TOOL], "wants": [calls], "expect": calls}
    plan = diff_plan(case_files=[write("cases.yaml", json.dumps({"cases": [case]}))])

    def returning(calls):
        body = chat_body(False, "", calls)
        return changed(no_grammar, lambda each: with_exchange(each, status=200, body=body))

    assert judged(tmp_path / "out", plan, returning(before), returning(after)).verdict == verdict


def without_calls(each):
    return with_exchange(each, status=200, body=chat_body(each.case.stream))


@pytest.mark.parametrize(
    "change", [without_calls, lambda each: each.case.stream and SERVER_FAULTS["server-error"](each)]
)
def test_two_engines_that_lose_every_call_or_every_stream_give_no_verdict(tmp_path, change):
    broken = changed(STRICT, change)
    assert judged(tmp_path, diff_plan(only_cases=[SQUARE]), broken, broken).exit_status == 3


def test_a_format_that_only_the_candidate_has_must_work(tmp_path):
    def on_glm(engine):
        return lambda job: (engine if job.cell.model.format == "glm47" else STRICT)(job)

    plan = diff_plan(formats=["hermes,glm47"], only_cases=[SQUARE])
    lacking = on_glm(lambda job: Batch(absent="the parser"))
    assert judged(tmp_path, plan, lacking, STRICT).verdict == "pass"
    assert judged(tmp_path, plan, lacking, on_glm(OFF)).verdict == "inconclusive"


@pytest.mark.parametrize("usage", [{"prompt_tokens": float("nan")}, {"prompt_tokens": [1]}])
def test_a_reply_that_no_protocol_rule_can_read_is_a_regression(tmp_path, usage):
    def engine(usage):
        def one(case):
            body = json.loads(chat_body(False, case.wants[0].text)) | {"usage": usage}
            seen = observe(case, tokens=3, prompt_tokens=2)
            plain = case.api == ("chat",) and not case.stream
            return with_exchange(seen, status=200 if plain else 404, body=json.dumps(body))

        return lambda job: Batch(observations=list(map(one, job.trials)))

    plan = diff_plan(suites=["formats"], only_cases=["parts-text"])
    right = engine({"prompt_tokens": 2, "completion_tokens": 3})
    assert failing_kinds(judged(tmp_path, plan, right, engine(usage))) == {"shape"}


def test_compare_keeps_a_demand_that_names_an_engine_of_both_runs(tmp_path):
    demand = Demand(level="arguments", engines=("0.31.0",))
    plan = check_plan().model_copy(update={"demands": (demand,)})
    runs = (record(tmp_path / day, plan, {"0.31.0": LAX}) for day in ("monday", "tuesday"))
    judgement = judge(merge(*runs, tmp_path / "both"))
    assert [each.id for each in judgement.findings if each.fails] == ["demand.arguments"]


def with_calls(observation, *calls):
    body = chat_body(observation.case.stream, calls=calls)
    return with_exchange(observation, status=200, body=body)


@pytest.mark.parametrize(
    ("format", "kind", "value", "verdict"),
    [
        ("qwen3_coder", "object", {"a": 1}, "pass"),
        ("qwen3_coder", "object", '{"a": 1}', "pass"),
        ("qwen3_coder", "object", "", "regressed"),
        ("qwen3_coder", "object", "{a", "regressed"),
        ("qwen3_coder", "object", {"a": "1"}, "regressed"),
        # This format writes nested values as bare text too.
        ("minimax_m3", "object", {"a": "1"}, "pass"),
        ("minimax_m3", "array", ["1"], "pass"),
        ("minimax_m3", "array", {"item": 1}, "regressed"),
    ],
)
def test_only_its_own_spelling_may_stand_for_a_value_of_two_types(
    tmp_path, format, kind, value, verdict
):
    plan = direct.with_model(direct.check("0.31.0", NOTHING), [format], {})
    plan = Selection(suites=["formats"], only_cases=[f"string-or-{kind}"]).apply(plan)
    engine = changed(
        STRICT, lambda o: with_calls(o, Call(name="submit", arguments={"value": value}))
    )
    assert judge(record(tmp_path, plan, {"0.31.0": engine})).verdict == verdict


def test_a_nested_number_that_turns_into_a_string_is_a_regression(tmp_path):
    def returning(value):
        call = Call(name="submit", arguments={"value": value})
        return changed(STRICT, lambda each: with_calls(each, call))

    plan = direct.with_model(direct.diff("0.30.0", "0.31.0", *[NOTHING] * 3), ["minimax_m3"], {})
    plan = Selection(suites=["formats"], only_cases=["string-or-object"]).apply(plan)
    number, string = returning({"a": 1}), returning({"a": "1"})
    assert judged(tmp_path / "lost", plan, number, string).verdict == "regressed"
    gained = judged(tmp_path / "gained", plan, string, number)
    assert [each.id for each in gained.findings] == ["formats.unions:changed"]


def test_a_call_that_open_reasoning_now_swallows_is_a_regression(tmp_path):
    plan = diff_plan(suites=["interactions"], only_cases=["reasoning-closed-by-the-call"])
    returns = changed(STRICT, lambda each: with_calls(each, unit("c")))
    swallows = changed(STRICT, with_calls)

    assert failing_kinds(judged(tmp_path / "lost", plan, returns, swallows)) == {"call-lost"}
    assert failing_kinds(judged(tmp_path / "gained", plan, swallows, returns)) == set()
    assert judged(tmp_path / "same", plan, swallows, swallows).findings == []


@pytest.mark.parametrize("lax", ["hermes", "qwen3_coder"])
def test_the_apis_are_compared_with_strict_unset_on_every_format(tmp_path, lax):
    def engine(job):
        on_chat_only = enforcing(
            lambda case: "none" if "unset" in case.id and case.api != ("chat",) else "arguments"
        )
        return (on_chat_only if job.cell.model.format == lax else STRICT)(job)

    plan = check_plan(formats=["hermes", "qwen3_coder"], suites=["formats"])
    run = record(tmp_path, plan, {"0.31.0": engine}, lambda job: "api-grids" in job.check.name)
    found = {each.id: each for each in judge(run).findings}
    assert list(found["formats.apis.grids-disagree"].formats) == [lax]


def test_a_level_that_falls_on_other_apis_than_chat_names_them(tmp_path):
    lax = enforcing(lambda case: "envelope" if case.api == ("messages",) else "arguments")
    engines = {"0.30.0": STRICT, "0.31.0": lax}
    plan = diff_plan(suites=["formats"])
    run = record(tmp_path, plan, engines, lambda job: job.check.name == "api-grids")
    titles = {each.id: each.title for each in judge(run).findings}
    assert " not enforced on messages: " in titles["enforcement.arguments-unconstrained"]
