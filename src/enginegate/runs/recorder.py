"""Running one job on its cell, or reusing what an unchanged baseline did before."""

import contextlib
import functools
import zlib
from pathlib import Path

from enginegate import secrets
from enginegate.engines import environment, recipe
from enginegate.engines.pool import Pool
from enginegate.errors import CouldNotRun
from enginegate.files import PACKAGE, bundled, cache, digest, digest_files, write_atomically
from enginegate.matrix.jobs import Job
from enginegate.matrix.plan import Plan
from enginegate.runs.records import Batch, EngineFacts, Problem
from enginegate.runs.sitting import Sitting

MOST_LOG_CHARACTERS = 200_000


@functools.cache
def _harness() -> str:
    folders = (PACKAGE, bundled("suites"), bundled("fixtures"))
    found = (path for folder in folders for path in folder.rglob("*.*"))
    return digest_files(path for path in found if path.suffix in (".py", ".json", ".jinja"))


class Recorder:
    def __init__(self) -> None:
        self._pool = Pool()
        self._sitting: Sitting | None = None
        self._versions = functools.cache(environment.Environment.versions)
        self._unbuildable: dict[str, CouldNotRun] = {}

    def record(self, job: Job, plan: Plan) -> Batch:
        try:
            versions = self._engine_versions(job)
            memory = self._memory(job, versions) if job.cell.engine.label == plan.baseline else None
            if memory and not plan.fresh:
                with contextlib.suppress(OSError, ValueError, EOFError, zlib.error):
                    return Batch.unpack(memory.read_bytes()).model_copy(update={"reused": True})
            batch = self._run(job, versions)
        except CouldNotRun as failure:
            self._sitting = None
            return Batch(problem=Problem(cause=failure.cause, log=failure.log))
        if memory:
            with contextlib.suppress(OSError):
                write_atomically(memory, batch.pack())
        return batch

    def _engine_versions(self, job: Job) -> dict[str, str]:
        engine = job.cell.engine
        key = digest(engine.source, engine.pins)
        if key not in self._unbuildable:
            try:
                return self._versions(environment.ensure(engine.source, engine.pins))
            except CouldNotRun as failure:
                self._unbuildable[key] = failure
        raise self._unbuildable[key]

    def _memory(self, job: Job, versions: dict[str, str]) -> Path | None:
        """Where this batch is kept, under a key of everything that could change it."""
        cell = job.cell
        if "PYTHONPATH" in cell.env:
            return None
        how = recipe.recipe(cell)
        words = (word.partition("=")[2] or word for word in how.args)
        files = [Path(word) for word in words if len(word) < 250 and Path(word).is_file()]
        trials = [trial.model_dump() for trial in job.trials]
        settings = (cell.engine.source, versions, how, cell.env, digest_files(files))
        return cache("baselines", digest(_harness(), job.check.name, settings, trials))

    def _run(self, job: Job, versions: dict[str, str]) -> Batch:
        cell = job.cell
        offers = self._pool.launcher(cell).offers
        facts = EngineFacts(versions=versions, offers=offers)
        if missing := recipe.lacking(cell, offers):
            return Batch(absent=missing, engine=facts)
        sitting = self._sitting
        usable = sitting and sitting.cell == cell and self._pool.running(sitting.server)
        if sitting is None or not usable or cell.server.untouched:
            sitting = self._sitting = Sitting(self._pool, cell)
        observations = sitting.observe(job.trials)
        more = [trial for case in job.check.follow_up(observations) for trial in case.trials()]
        observations += sitting.observe(more)
        return Batch(
            observations=tuple(observations),
            command=tuple(secrets.hide_in_args(sitting.server.command)),
            counters=sitting.take_counters(),
            engine=facts,
            log=sitting.take_log()[-MOST_LOG_CHARACTERS:],
        )

    def close(self) -> None:
        self._pool.close()
