"""Saving an engine's results in a recorded run as the approved snapshots."""

from pathlib import Path

from syrupy.extensions.json import JSONSnapshotExtension

from enginegate.judge import snapshots as format
from enginegate.judge.grading import grade
from enginegate.judge.hooks import JudgesItself
from enginegate.store.run import Run
from enginegate.util.errors import UsageError, suggest
from enginegate.util.files import write_atomically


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
        answers = () if each.check.written_by_user else each.answered.values()
        by_itself = isinstance(each.check, JudgesItself) and each.check.mostly_failed(each)
        if by_itself or 2 * sum(answers) < len(answers):
            return True
    return False


def approve(run: Run, folder: Path, engine: str | None = None) -> tuple[list[str], int]:
    """Write the snapshots, and return the names that changed and the number that did not."""
    engine = _engine(run, engine)
    graded = {
        format.name(each.check.name, each.deployment): each
        for each in grade(run)
        if each.deployment.engine.label == engine and each.results
    }
    before = format.read(folder, graded)
    updated = ((name, format.updated(before.get(name), each)) for name, each in graded.items())
    if not (after := {name: snapshot for name, snapshot in updated if snapshot}):
        raise UsageError(f"{run.folder}: holds no results of {engine}, so nothing was approved.")
    changed = {name: snapshot for name, snapshot in after.items() if snapshot != before.get(name)}
    for name, snapshot in changed.items():
        write_atomically(folder / f"{name}.json", JSONSnapshotExtension().serialize(snapshot))
    return sorted(changed), len(after) - len(changed)
