"""Running one job on its cell, or reusing what an unchanged baseline did before."""

import contextlib
import zlib
from pathlib import Path

from enginegate import adapters
from enginegate.adapters import launch_recipes
from enginegate.checks.jobs import Job
from enginegate.engines import builds, gpus, recipe
from enginegate.engines.builds import Build
from enginegate.engines.named_files import named_files
from enginegate.engines.pool import Pool
from enginegate.engines.served import stated_version
from enginegate.model.cell import Cell
from enginegate.model.plan import Plan
from enginegate.model.records import Batch, EngineFacts, Problem
from enginegate.runner.sender import Link, Sender
from enginegate.runner.server_session import ServerSession
from enginegate.runner.timing import Repeat, time_in_turns
from enginegate.util import secrets
from enginegate.util.errors import CouldNotRun
from enginegate.util.files import cache, digest_files, harness_digest, write_atomically
from enginegate.util.hashing import digest

MOST_LOG_CHARACTERS = 200_000


class Recorder:
    def __init__(self) -> None:
        self.link: Link | None = None
        self.repeat: Repeat | None = None
        self._pool = Pool()
        self._baselines = Pool()
        self._session: ServerSession | None = None
        self._failed: tuple[Cell, CouldNotRun] | None = None

    def record(self, job: Job, plan: Plan) -> Batch:
        try:
            gpus.require(launch_recipes.gpu_count(job.cell))  # before a long pull
            build = builds.prepare(job.cell.engine)
            memory = self._memory(job, build) if job.cell.engine.label == plan.baseline else None
            if memory and not plan.fresh:
                with contextlib.suppress(OSError, ValueError, EOFError, zlib.error):
                    return Batch.unpack(memory.read_bytes()).model_copy(update={"reused": True})
            batch = self._run(job, plan, build.facts)
        except CouldNotRun as failure:
            self._session = None
            return Batch(problem=Problem(cause=secrets.scrub(failure.cause), log=failure.log))
        if memory and not any(each.exchange.timed_out for each in batch.observations):
            with contextlib.suppress(OSError):
                write_atomically(memory, batch.pack())
        return batch

    def _memory(self, job: Job, build: Build) -> Path | None:
        """Where this batch is kept, under a key of everything that could change it."""
        cell = job.cell
        unknown_code = "PYTHONPATH" in cell.env or cell.engine.mounts
        if cell.evidence != "scripted" or unknown_code or not job.check.has_cases:
            return None
        how = recipe.recipe(cell)
        if (files := named_files([*cell.args, *cell.env.values()], cell.model)) is None:
            return None
        trials = [trial.model_dump() for trial in job.trials]
        settings = (build.facts, how, cell.env, [(path, digest_files([path])) for path in files])
        return cache("baselines", digest(harness_digest(), job.check.name, settings, trials))

    def _run(self, job: Job, plan: Plan, facts: EngineFacts) -> Batch:
        cell = job.cell
        launcher = self._pool.launcher(cell) if cell.evidence != "served" else None
        if launcher:
            capabilities = dict(launcher.capabilities)
            versions = capabilities.pop("versions") | facts.versions
            facts = facts.model_copy(update={"capabilities": capabilities, "versions": versions})
            if missing := adapters.of(cell.engine).lacking(cell, capabilities):
                return Batch(absent=missing, engine=facts)
        if job.check.timed:
            return self._time(cell, plan).model_copy(update={"engine": facts})
        session = self.session_on(cell)
        if launcher is None:
            facts = facts.model_copy(update={"versions": stated_version(session.server)})
        if job.check.traffic:
            assert plan.traffic
            assert self.link
            Sender(session, plan.traffic, self.link, plan.resume_hint).run()
        observations = session.observe(job.trials)
        for _ in range(job.check.rounds):
            done = {observation.case.key for observation in observations}
            more = (trial for case in job.check.follow_up(observations) for trial in case.trials())
            observations += session.observe([trial for trial in more if trial.key not in done])
        return Batch(
            observations=tuple(observations),
            follow_ups=tuple(each.case.key for each in observations[len(job.trials) :]),
            command=tuple(secrets.hide_in_args(session.server.command)),
            counters=session.take_counters(),
            executed=tuple(launcher.executed()) if launcher else (),
            engine=facts,
            log=session.take_log()[-MOST_LOG_CHARACTERS:],
        )

    def _time(self, cell: Cell, plan: Plan) -> Batch:
        """The one case in which a worker holds two servers. Both are fresh, so caches are cold."""
        if plan.is_baseline_of_others(cell.engine.label):
            return Batch()
        other = None if cell.engine.label == plan.baseline else plan.counterpart(cell.deployment)
        assert self.repeat
        self._session = None
        sessions = [ServerSession(self._pool, cell)]
        try:
            beside = other and Cell(other, cell.server)
            if beside and not adapters.of(beside.engine).lacking(
                beside, self._baselines.launcher(beside).capabilities
            ):
                sessions.append(ServerSession(self._baselines, beside))
            own, *others = time_in_turns(sessions, self.repeat, plan.slowdown)
        finally:
            self._baselines.stop()
        command = tuple(secrets.hide_in_args(sessions[0].server.command))
        return Batch(timings=own, baseline_timings=next(iter(others), {}), command=command)

    def lacking(self, cell: Cell) -> str | None:
        """What the cell needs and its engine does not have."""
        served = cell.evidence == "served"
        return (
            None
            if served
            else adapters.of(cell.engine).lacking(cell, self._pool.launcher(cell).capabilities)
        )

    def session_on(self, cell: Cell) -> ServerSession:
        """A cell that would not start is not tried again for each of its batches."""
        if self._failed and self._failed[0] == cell:
            raise self._failed[1]
        session = self._session
        usable = session and session.cell == cell and self._pool.running(session.server)
        if session is None or not usable or cell.server.untouched:
            try:
                session = self._session = ServerSession(self._pool, cell)
            except CouldNotRun as failure:
                self._failed = cell, failure
                raise
        return session

    def close(self) -> None:
        self._pool.close()
        self._baselines.close()
