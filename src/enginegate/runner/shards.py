"""The recorded shards of one plan, as one run."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from enginegate.model.records import Batch, Problem
from enginegate.runner.writer import Writer
from enginegate.store.run import CHECKSUMS, HEADER, RECORD, ROWS, Run
from enginegate.util import progress
from enginegate.util.errors import CouldNotRun, UsageError
from enginegate.util.files import write_atomically


def _found(folders: Sequence[Path]) -> dict[int, Run]:
    """Return the recorded shards by number. A folder with none is reported and skipped."""
    runs: dict[int, Run] = {}
    for folder in folders:
        inner = sorted(path.parents[1] for path in folder.glob(f"*/{RECORD}/{HEADER}"))
        own = [folder] if (folder / RECORD / HEADER).exists() else inner
        if not own:
            progress.say(f"{folder} holds no recorded shard")
        for run in map(Run, own):
            if run.plan.shard is None:
                raise UsageError(f"{run.folder}: is no shard. Record one with `run --shard K/N`.")
            first = next(iter(runs.values()), run)
            if run.header.plan_digest != first.header.plan_digest:
                raise UsageError(
                    f"{run.folder} and {first.folder} are shards of different plans. Record all "
                    "with the same matrix, options, number of shards and version of enginegate."
                )
            if (other := runs.setdefault(run.plan.shard[0], run)) is not run:
                raise UsageError(f"{run.folder} and {other.folder} are the same shard. Give one.")
    if not runs:
        raise CouldNotRun("No shard was recorded, so there is no verdict.")
    return runs


def join(folders: Sequence[Path], out: Path | None) -> Run:
    runs = _found(folders)
    if out and out.resolve() in (run.folder.resolve() for run in runs.values()):
        raise UsageError(f"{out}: is one of the shards, and would be replaced. Use another --out.")
    first = min(runs.values(), key=lambda run: run.header.started)
    assert first.plan.shard
    plan = first.plan.model_copy(update={"shard": None, "resume": False, "fresh": True})
    snapshots = {k: v for run in runs.values() for k, v in run.header.snapshots.items()}
    writer = Writer(out, plan, [], snapshots)
    writer.revise(
        **{
            name: getattr(first.header, name)
            for name in ("items", "started", "edition", "checksums")
        }
    )
    record = writer.folder / RECORD
    for run in runs.values():
        for part in ("batches", "engines", "logs", ROWS):
            if (run.folder / RECORD / part).is_dir():
                shutil.copytree(run.folder / RECORD / part, record / part, dirs_exist_ok=True)
    lists = (run.folder / RECORD / CHECKSUMS for run in runs.values())
    write_atomically(record / CHECKSUMS, b"\n".join(p.read_bytes() for p in lists if p.is_file()))
    for item in (item for item in first.header.items if item.shard not in runs):
        cause = f"Shard {item.shard} of {first.plan.shard[1]} is missing."
        write_atomically(record / item.file, Batch(problem=Problem(cause=cause)).pack())
    writer.close()
    return Run(writer.folder)
