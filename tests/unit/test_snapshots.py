import pytest
from invented import LAX, STRICT, diff_plan, judged

from enginegate.runner.approve import approve
from enginegate.store.run import Run
from enginegate.util.errors import UsageError


@pytest.fixture
def approved(tmp_path):
    folder = tmp_path / "snapshots"
    plan = diff_plan(formats=["hermes,glm47"]).model_copy(update={"snapshots": str(folder)})
    judged(tmp_path / "first", plan, STRICT, LAX)
    assert approve(Run(tmp_path / "first"), folder) == (["glm47.grid", "hermes.grid"], 0)
    return plan, folder


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_snapshot_stands_in_for_the_baseline_of_any_engine(tmp_path, approved):
    plan, folder = approved
    assert "0.30" not in str(contents(folder))
    only = {"only": lambda job: job.cell.engine.label == "0.31.0"}
    assert judged(tmp_path / "run", plan, None, LAX, **only).verdict == "regressed"
    assert judged(tmp_path / "run", plan, None, STRICT, **only).verdict == "pass"


def test_a_baseline_that_drifts_from_its_snapshot_regresses_until_approved(tmp_path, approved):
    plan, folder = approved
    (finding,) = judged(tmp_path / "run", plan, LAX, STRICT).findings
    assert (finding.change, finding.engines) == ("regressed", ["0.30.0"])
    approve(Run(tmp_path / "run"), folder)
    assert judged(tmp_path / "run", plan, LAX, LAX).findings == []


def test_a_partial_run_deletes_nothing(tmp_path, approved):
    plan, folder = approved
    before = contents(folder)
    judged(tmp_path / "run", plan, LAX, LAX, only=lambda job: job.cell.label.endswith("hermes"))
    assert approve(Run(tmp_path / "run"), folder) == (["hermes.grid"], 0)
    after = contents(folder)
    assert after["glm47.grid.json"] == before["glm47.grid.json"]
    assert after["hermes.grid.json"].count("\n") == before["hermes.grid.json"].count("\n")


def test_a_snapshot_with_a_merge_conflict_names_its_line(tmp_path, approved):
    plan, folder = approved
    (folder / "hermes.grid.json").write_text("{\n<<<<<<< ours\n")
    with pytest.raises(UsageError, match=r"hermes.grid.json:2: is not JSON"):
        judged(tmp_path / "run", plan, STRICT, STRICT)


def test_a_snapshot_of_a_deeper_run_is_compared_only_on_what_both_tried(tmp_path, approved):
    plan, folder = approved
    judged(tmp_path / "run", plan.model_copy(update={"depth": "full"}), STRICT, STRICT)
    approve(Run(tmp_path / "run"), folder)
    assert judged(tmp_path / "run", plan, STRICT, STRICT).findings == []
