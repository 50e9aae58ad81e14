"""What release 0.1.0 offered and stored. That release wrote the files in tests/released."""

import importlib
import json
import shutil
import sys

import pytest
from commands import ENGINEGATE, ROOT, run
from invented import LAX, STRICT, check_plan, record

import enginegate
from enginegate.judge import snapshots
from enginegate.judge.verdict import judge
from enginegate.runner.approve import approve
from enginegate.store.run import Run

RELEASED = ROOT / "tests/released"
NAMES = [line.split(": ") for line in (RELEASED / "names.txt").read_text().splitlines()]
SNAPSHOTS = RELEASED / "__snapshots__/matrix"


@pytest.fixture
def old_run(tmp_path):
    return Run(shutil.copytree(RELEASED / "run", tmp_path / "run"))


def test_every_name_is_still_at_its_import_path():
    lost = [
        f"{module}.{name}"
        for module, names in NAMES
        for name in names.split()
        if not hasattr(importlib.import_module(f"enginegate.{module}"), name)
    ]
    assert (lost, len(NAMES) > 100) == ([], True)


def test_an_old_path_gives_the_same_object_in_a_fresh_process(tmp_path):
    code = (
        "import enginegate.engines.launch_recipes as old, enginegate\n"
        "from enginegate.cases import *\n"
        "assert Call is enginegate.Call and isinstance(old.VLLM, old.LaunchRecipe)"
    )
    run([sys.executable, "-c", code], tmp_path).expect(0)


def test_about_can_still_be_used_as_a_dict():
    case = enginegate.Case(id="x", about={"mine": 1, "topic": "t"})
    again = enginegate.Case.model_validate(case.but(about=case.about | {"more": 2}).model_dump())
    assert dict(again.about) == {"mine": 1, "topic": "t", "more": 2}
    assert (again.about["mine"], again.about.get("other"), again.about.topic) == (1, None, "t")
    assert ("mine" in again.about, "subject" in again.about) == (True, False)


def test_a_stored_run_is_judged_as_it_was(old_run):
    then = json.loads((RELEASED / "judged.json").read_bytes())
    outcome = run([*ENGINEGATE, "report", "run"], old_run.folder.parent, out="run").expect(1)
    now = outcome.summary
    assert (now["errors"], now["requests"]) == ([], then["requests"])
    assert {each["id"]: each["cases"] for each in now["findings"]} == then["findings"]
    assert now["tables"] == then["tables"]
    assert [each["usable"] for each in now["accuracy"]] == then["usable"]
    assert len(judge(old_run).accuracy) == 2


def test_stored_snapshots_open_and_approving_their_run_again_changes_no_result(old_run, tmp_path):
    folder = shutil.copytree(SNAPSHOTS, tmp_path / "snapshots")
    names = [path.stem for path in folder.iterdir()]
    before = snapshots.read(folder, names)
    assert len(before) > 5
    approve(old_run, folder)
    assert snapshots.read(folder, names) == before


def test_a_snapshot_is_written_with_the_same_bytes(old_run, tmp_path):
    approve(old_run, tmp_path / "new")
    for name in ("hermes.grid.json", "hermes.accuracy.json"):
        assert (tmp_path / "new" / name).read_bytes() == (SNAPSHOTS / name).read_bytes()


def test_stored_snapshots_still_gate(tmp_path):
    plan = check_plan(only_cases=["required-strict-unset"])
    (model,) = plan.models
    changes = {
        "snapshots": str(SNAPSHOTS),
        "models": (model.model_copy(update={"reasoning": False}),),
    }
    plan = plan.model_copy(update=changes)
    verdicts = [
        judge(record(tmp_path / name, plan, {"0.31.0": engine})).verdict
        for name, engine in (("same", STRICT), ("lax", LAX))
    ]
    assert verdicts == ["pass", "regressed"]
