"""Runs and snapshots that were stored before a check existed."""

import json

import pytest
from invented import STRICT, check_plan, observe, record

from enginegate.checks.jobs import jobs
from enginegate.judge.verdict import judge
from enginegate.model.records import Batch, Exchange
from enginegate.runner.approve import approve
from enginegate.runner.merge import merge
from enginegate.store.run import Run

CASES = {"suites": ["enforcement,formats"], "only_cases": ["required-strict-true", "large-enum"]}
FORCED = "forced-call-with-parallel-calls-off/required"


def loses_large_enums(job):
    if job.check.name != "sizes":
        return STRICT(job)
    return Batch(observations=[observe(case, case.id != "large-enum") for case in job.trials])


ENGINE = {"0.31.0": loses_large_enums}


def unless_api_grids(job):
    return job.check.name != "api-grids"


def without_edition(path):
    stored = json.loads(path.read_bytes())
    del stored["edition"]
    path.write_text(json.dumps(stored))


@pytest.fixture
def old_run(tmp_path):
    record(tmp_path / "old", check_plan(**CASES), ENGINE, lambda job: job.check.name == "grid")
    without_edition(tmp_path / "old/record/run.json")
    return Run(tmp_path / "old")


def test_an_old_run_is_the_baseline_of_what_it_knew(tmp_path, old_run):
    asked = check_plan(**CASES)
    new = record(tmp_path / "asked", asked, ENGINE, unless_api_grids)
    judgement = judge(merge(old_run, new, tmp_path / "both"))
    assert (judgement.verdict, judgement.gaps[0].places) == ("inconclusive", ["large-enum"])
    unasked = asked.model_copy(update={"selected": check_plan().selected})
    new = record(tmp_path / "unasked", unasked, ENGINE, unless_api_grids)
    assert judge(merge(old_run, new, tmp_path / "both")).verdict == "pass"


def test_an_old_snapshot_gates_what_it_knew_and_says_what_it_did_not(tmp_path, old_run):
    approve(old_run, folder := tmp_path / "snapshots")
    without_edition(folder / "hermes.grid.json")
    plan = check_plan(**CASES).model_copy(update={"snapshots": str(folder)})
    judgement = judge(record(tmp_path / "new", plan, ENGINE, unless_api_grids))
    assert judgement.verdict == "pass"
    assert "formats.sizes is newer than the snapshots" in judgement.gaps[0].reason


def test_a_snapshot_of_today_excuses_no_check_that_it_left_out(tmp_path):
    plan = check_plan(**CASES).model_copy(update={"snapshots": str(tmp_path / "snapshots")})
    grid = record(tmp_path / "grid", plan, ENGINE, lambda job: job.check.name == "grid")
    approve(grid, tmp_path / "snapshots")
    assert judge(record(tmp_path / "new", plan, ENGINE, unless_api_grids)).verdict == "regressed"


@pytest.mark.parametrize("order", [1, -1], ids=["old-to-new", "new-to-old"])
@pytest.mark.parametrize(("edition", "verdict"), [(7, "pass"), (8, "inconclusive")])
def test_a_case_that_is_newer_than_one_run_is_not_judged(
    tmp_path, monkeypatch, order, edition, verdict
):
    def echoing(job):
        return Batch(observations=list(map(observe, job.trials)))

    def recorded(name):
        plan = check_plan(suites=["formats"])
        return record(tmp_path / name, plan, {"0.31.0": echoing}, lambda job: job.check is check)

    cases = (
        (job.check, case) for job in jobs(check_plan(suites=["formats"])) for case in job.trials
    )
    check = next(check for check, case in cases if case.id == "twelve-calls")
    new, every = recorded("new"), check.cases
    with monkeypatch.context() as older:
        older.setattr(
            check, "cases", lambda context: (e for e in every(context) if e.id != "twelve-calls")
        )
        older.setattr("enginegate.runner.writer.newest_edition", lambda: edition)
        old = recorded("old")
    judgement = judge(merge(*[old, new][::order], tmp_path / "both"))
    reasons = {each.reason for each in judgement.gaps}
    assert judgement.verdict == verdict
    assert ("formats.twelve-calls is newer than one of the recorded runs." in reasons) == (
        edition == 7
    )


def beside_tools(folder, plan, *, lax=(), broken=()):
    """Record an engine that constrains no case in `lax`, and answers 500 to those in `broken`."""

    def answer(case):
        if case.id in broken:
            return observe(case).model_copy(update={"exchange": Exchange(status=500, body="{}")})
        return observe(case, len(case.wants) > 1 and case.id not in lax)

    engine = {"0.31.0": lambda job: Batch(observations=list(map(answer, job.trials)))}
    return record(folder, plan, engine, lambda job: job.check.name == "beside-tools")


@pytest.mark.parametrize(("edition", "change"), [(9, "still-failing"), (10, "regressed")])
def test_a_server_fault_fails_and_is_no_regression_from_a_snapshot_older_than_its_case(
    tmp_path, edition, change
):
    plan = check_plan(suites=["interactions"])
    approve(beside_tools(tmp_path / "old", plan), folder := tmp_path / "snapshots")
    stored = json.loads((path := folder / "hermes.beside-tools.json").read_bytes())
    path.write_text(json.dumps(stored | {"edition": edition}))
    plan = plan.model_copy(update={"snapshots": str(folder)})
    judgement = judge(beside_tools(tmp_path / "new", plan, broken=[FORCED]))
    (found,) = (each for each in judgement.findings if "server-error" in each.id)
    assert [(each.difference.change, each.fails) for each in found.occurrences] == [(change, True)]


def test_accepting_an_older_cases_fault_does_not_accept_that_of_a_forced_call(tmp_path):
    plan, auto = check_plan(suites=["interactions"]), "parallel-calls-off"
    old = beside_tools(tmp_path / "old", plan)
    accept = [f"interactions.{auto}.call-invented"]
    for name, lax, verdict in (("auto", [auto], "pass"), ("both", [auto, FORCED], "regressed")):
        new = beside_tools(tmp_path / name, plan, lax=lax)
        assert judge(merge(old, new, tmp_path / f"{name}-diff", accept=accept)).verdict == verdict
