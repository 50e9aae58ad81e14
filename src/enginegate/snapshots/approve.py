"""Making what an engine did in a recorded run the approved behaviour."""

import json
import sys
import tempfile
from pathlib import Path

from enginegate.accuracy.scoring import Mark
from enginegate.engines import tools
from enginegate.errors import UsageError, suggest
from enginegate.judge.grading import grade
from enginegate.runs.store import Run
from enginegate.snapshots import format

JOB_VARIABLE = "ENGINEGATE_APPROVAL"


def _engine(run: Run, engine: str | None) -> str:
    labels = [each.label for each in run.plan.engines]
    engine = engine or run.plan.baseline or (labels[0] if len(labels) == 1 else None)
    if engine is None:
        raise UsageError("This run has no baseline. Name the engine to approve with --engine.")
    if engine not in labels:
        raise UsageError(f"The run has no engine {engine!r}. {suggest(engine, labels)}")
    return engine


def mostly_failed(run: Run, engine: str | None = None) -> bool:
    engine = _engine(run, engine)
    for each in (each for each in grade(run) if each.deployment.engine.label == engine):
        usable = each.tallies["sent"].rate(Mark.USABLE) if "sent" in each.tallies else None
        answers = each.answered.values() if each.check.suite != "cases" else ()
        if (usable and usable.value < 0.5) or 2 * sum(answers) < len(answers):
            return True
    return False


def approve(run: Run, folder: Path, engine: str | None = None) -> tuple[list[str], int]:
    """The names of the snapshots that changed, and how many did not."""
    engine = _engine(run, engine)
    graded = {
        format.name(each.check.name, each.deployment): each
        for each in grade(run)
        if each.deployment.engine.label == engine and each.results and not each.check.timed
    }
    if not graded:
        raise UsageError(f"{run.folder}: holds no results of {engine}, so nothing was approved.")
    before = format.read(folder, graded)
    after = {name: format.updated(before.get(name), each) for name, each in graded.items()}
    changed = {name: snapshot for name, snapshot in after.items() if snapshot != before.get(name)}
    if changed:
        _write_with_syrupy(folder.absolute(), changed)
    return sorted(changed), len(after) - len(changed)


def _write_with_syrupy(folder: Path, snapshots: dict[str, format.Snapshot]) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        job = Path(scratch) / "approval.json"
        job.write_text(json.dumps({"folder": str(folder), "snapshots": snapshots}))
        (Path(scratch) / "pytest.ini").touch()
        tools.run(
            [
                *(sys.executable, "-P", "-m", "pytest", Path(__file__).with_name("approval.py")),
                *("-c", Path(scratch) / "pytest.ini", "--noconftest", "--import-mode=importlib"),
                *("-p", "syrupy", "--snapshot-update", "--snapshot-no-cleanup"),
            ],
            env={
                JOB_VARIABLE: str(job),
                "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
                "PYTEST_ADDOPTS": "",
            },
            doing="writing the snapshots",
        )
