"""Runs and snapshots that were stored before a check existed."""

import json

import pytest
from invented import STRICT, check_plan, observe, record

from enginegate.checks.jobs import jobs
from enginegate.judge.verdict import judge
from enginegate.model.records import Batch
from enginegate.runner.approve import approve
from enginegate.runner.merge import merge
from enginegate.store.run import Run

CASES = {"suites": ["enforcement,formats"], "only_cases": ["required-strict-true", "large-enum"]}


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
