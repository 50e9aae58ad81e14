"""Recording without pytest's workers, where starting them would be most of the time."""

import contextlib
import itertools
import threading
from collections import defaultdict
from collections.abc import Sequence
from multiprocessing.pool import ThreadPool
from pathlib import Path

from enginegate.checks.jobs import Job
from enginegate.model.plan import Plan
from enginegate.runner import reuse
from enginegate.runner.hooks import RecordsItself
from enginegate.runner.recorder import Recorder
from enginegate.runner.writer import Writer
from enginegate.store.run import Run
from enginegate.util.errors import CouldNotRun


def _only_sends_trials(job: Job) -> bool:
    return job.cell.evidence == "scripted" and not isinstance(job.check, RecordsItself)


def from_the_cache(plan: Plan, jobs: Sequence[Job], out: Path | None) -> Run | None:
    """Write the run if every batch of it is in the cache. Otherwise return None."""
    if plan.fresh or plan.shard or plan.snapshots or not all(map(_only_sends_trials, jobs)):
        return None
    found = {}
    for job in jobs:
        with contextlib.suppress(CouldNotRun):
            if packed := reuse.read_packed(reuse.of_job(job, plan)):
                found[job.name] = packed
        if job.name not in found:
            return None
    with contextlib.closing(Writer(out, plan, jobs, {})) as writer:
        for name, packed in found.items():
            writer.add_packed(name, *packed)
    return Run(writer.folder)


def can_run_in_threads(jobs: Sequence[Job]) -> bool:
    """A container has one port, and so one server at a time."""
    return all(_only_sends_trials(job) and job.cell.engine.source.kind != "docker" for job in jobs)


def in_threads(plan: Plan, jobs: Sequence[Job], out: Path, warm: Recorder, threads: int) -> Run:
    """Record several cells at once, on servers forked from the engines that `warm` imported."""
    by_cell = defaultdict(list)
    for job in jobs:
        by_cell[job.cell.label].append(job)
    waiting = sorted(by_cell.values(), key=lambda own: sum(job.requests for job in own))
    lock, stopped = threading.Lock(), threading.Event()

    def largest_left() -> list[Job] | None:
        with lock:
            return waiting.pop() if waiting else None

    def work(_: int) -> None:
        with contextlib.closing(Recorder(borrowing_from=warm)) as recorder:
            for job in itertools.chain.from_iterable(iter(largest_left, None)):
                packed = recorder.record(job, plan).pack_apart()
                with lock:
                    if stopped.is_set():
                        return
                    writer.add_packed(job.name, *packed)

    with contextlib.suppress(CouldNotRun):  # each job then records that failure
        warm.import_engine(jobs[0].cell)
    # Unlike an executor's, these threads do not hold up the exit after Ctrl-C.
    with contextlib.closing(Writer(out, plan, jobs, {})) as writer, ThreadPool(threads) as pool:
        try:
            list(pool.imap_unordered(work, range(threads)))
        finally:
            with lock:
                stopped.set()
    return Run(writer.folder)
