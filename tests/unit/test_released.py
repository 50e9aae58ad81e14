"""What release 0.1.0 offered and stored.

That release wrote the run and the snapshots in tests/released. The engines' logs and the help texts
of their flags have been removed.
"""

import importlib
import json
import runpy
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

RELEASE = "6e12fdd"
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


@pytest.mark.parametrize(
    "given",
    [
        {},
        {"optional": False, "edition": 1},
        {"load": 32, "subject": {"a": 1}},
        {"mine": enginegate.Call(name="f")},
    ],
)
def test_about_keeps_any_value_of_a_check_from_another_package(given):
    made = enginegate.Case(id="x", about=given)
    for case in (made, enginegate.Case(id="x").model_copy(update={"about": given})):
        assert (case.about, set(case.about), bool(case.about)) == (given, set(given), bool(given))
        assert case.key == "x"
        assert case.model_dump()["about"].keys() == given.keys()
        case.about["added"] = 1
        assert (case.about["added"], enginegate.Case(id="y").about) == (1, {})


def test_the_suites_of_that_release_still_grade_a_run_as_it_did(old_run, tmp_path):
    """They stand for checks in other packages, which were modelled on them."""
    archive = tmp_path / "suites.tar"
    if run(["git", "archive", "-o", archive, RELEASE, "suites"], ROOT).status:
        pytest.skip("this checkout has no git history")
    shutil.unpack_archive(archive, tmp_path)
    values = (v for p in tmp_path.glob("suites/*/*.py") for v in runpy.run_path(str(p)).values())
    old = {each.name: each for each in values if isinstance(each, enginegate.Check)}
    for graded in (each for each in judge(old_run).graded if each.check.name != "accuracy"):
        batches = {item: old_run.batch(item) for item in graded.recorded}
        counters = {item.server: batch.counters for item, batch in batches.items()}
        context = enginegate.Context(old_run.plan, graded.deployment, counters)
        observations = [each for batch in batches.values() for each in batch.observations]
        results = list(old[graded.check.name].grade(observations, context))
        assert {r.key: r.fault for r in results} == {k: r.fault for k, r in graded.results.items()}
        assert list(old[graded.check.name].cases(context))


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

    def results():
        return {
            (name, key): (result.fault, result.value)
            for name, snapshot in snapshots.read(folder, names).items()
            for of_server in snapshots.results(snapshot).values()
            for key, result in of_server.items()
        }

    before = results()
    approve(old_run, folder)
    after = results()
    assert ({key: after.pop(key) for key in before}, len(before) > 30) == (before, True)
    # That release did not judge drafts on a server whose requests all had a grammar.
    assert {(name, result) for (name, _), result in after.items()} == {
        ("hermes.drafts", (None, ""))
    }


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
