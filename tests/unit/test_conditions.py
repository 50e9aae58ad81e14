"""How the checks of sizes, names, settings and escapes turn replies into findings."""

import pytest
from invented import diff_plan, judged, observe

from enginegate.model.exchange import Exchange
from enginegate.model.records import Batch


def engine(admits=lambda case: False, answers=lambda case: None):
    def one(case):
        seen = observe(case, refused=len(case.wants) > 1 and not admits(case))
        error = answers(case)
        return seen.model_copy(update={"exchange": error, "trace": None}) if error else seen

    return lambda job: Batch(observations=list(map(one, job.trials)))


def outcome(folder, case, before, after):
    plan = diff_plan(suites=["enforcement,formats,interactions"], only_cases=[case])
    judgement = judged(folder, plan, before, after)
    return judgement.verdict, [finding.id for finding in judgement.findings]


def test_a_grammar_that_is_lost_under_one_condition_is_a_regression(tmp_path):
    lax = engine(lambda case: len(case.tools) > 100)
    assert outcome(tmp_path, "many-tools", engine(), lax) == (
        "regressed",
        ["formats.many-tools.invalid-admitted"],
    )


def test_conditions_are_not_blamed_where_no_call_is_held(tmp_path):
    assert outcome(tmp_path, "many-tools", engine(), engine(lambda _: True)) == ("inconclusive", [])


def test_a_case_too_long_for_the_users_server_is_no_finding(tmp_path):
    error = Exchange(status=400, body="This model's maximum context length is 4096 tokens.")
    short = engine(answers=lambda case: case.id == "long-prompt" and error)
    assert outcome(tmp_path, "long-[ph]*", short, short) == ("pass", [])


def test_a_field_need_not_be_taken_but_must_not_be_dropped(tmp_path):
    declining = engine(answers=lambda case: "seed" in case.request and Exchange(status=400))
    assert outcome(tmp_path, "with-a-seed", declining, declining) == ("inconclusive", [])
    assert outcome(tmp_path, "with-a-seed", engine(), declining) == (
        "regressed",
        ["interactions.with-a-seed.request-rejected"],
    )


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (False, True, ("regressed", ["formats.second-call"])),
        (True, False, ("pass", ["formats.second-call:changed"])),
        (True, True, ("pass", [])),
    ],
)
def test_an_escape_counts_only_against_what_the_baseline_stopped(tmp_path, before, after, expected):
    sides = (
        engine(lambda case, admitted=admitted: admitted and case.group == "second-call")
        for admitted in (before, after)
    )
    assert outcome(tmp_path, "second-call", *sides) == expected
