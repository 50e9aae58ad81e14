"""Running one job on its cell, or reusing what it did before if nothing has changed."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from enginegate import adapters
from enginegate.adapters import launch_recipes
from enginegate.checks.jobs import Job
from enginegate.engines import builds, gpus, image_facts
from enginegate.engines.pool import Pool
from enginegate.engines.served import stated_version
from enginegate.model.cases import Json
from enginegate.model.cell import Cell
from enginegate.model.plan import Plan
from enginegate.model.records import Batch, EngineFacts, ParsedLine, Problem
from enginegate.runner import line_check, reuse
from enginegate.runner.hooks import Link, RecordsItself
from enginegate.runner.server_session import ServerSession
from enginegate.util import interrupt, secrets
from enginegate.util.errors import CouldNotRun, NoSuchFlag

MOST_LOG_CHARACTERS = 200_000


@dataclass
class Recording:
    """One job, while it is being recorded."""

    job: Job
    plan: Plan
    recorder: "Recorder"

    @functools.cached_property
    def session(self) -> ServerSession:
        return self.recorder.session_on(self.job.cell)

    def batch(self) -> Batch:
        """Return a batch with the command, counters and log of the job's server."""
        coverage = self.session.server.line_coverage()
        return Batch(
            covered=coverage.take_lines() if coverage else {},
            command=tuple(secrets.hide_in_args(self.session.server.command)),
            counters=self.session.take_counters(),
            executed=tuple(self.session.server.executed()),
            log=self.session.take_log()[-MOST_LOG_CHARACTERS:],
        )


def _send_trials(recording: Recording) -> Batch:
    job, session = recording.job, recording.session
    files = {each.key: reuse.of_trials(job, [each]) for each in job.trials if each.about.unchanging}
    known = {
        key: found.observations[0] for key, file in files.items() if (found := reuse.read(file))
    }
    sent = iter(session.observe([trial for trial in job.trials if trial.key not in known]))
    observations = [known.get(trial.key) or next(sent) for trial in job.trials]
    for each in observations:
        new = each.case.key in files and each.case.key not in known
        if new and each.exchange.status == 200:
            recording.recorder.keep(files[each.case.key], Batch(observations=(each,)))
    for _ in range(job.check.rounds if job.follows_up else 0):
        done = {observation.case.key for observation in observations}
        more = (trial for case in job.check.follow_up(observations) for trial in case.trials())
        observations += session.observe([trial for trial in more if trial.key not in done])
    follow_ups = tuple(each.case.key for each in observations[len(job.trials) :])
    return recording.batch().model_copy(
        update={"observations": tuple(observations), "follow_ups": follow_ups}
    )


def _not_run(cell: Cell, capabilities: Json) -> Batch | None:
    """Return the batch of a cell that its engine, or enginegate on that engine, cannot run."""
    adapter, cell = adapters.of(cell.engine), adapters.translated(cell)
    if missing := adapter.lacking(cell, capabilities):
        return Batch(absent=missing)
    limit = adapter.limit(cell, capabilities)
    return Batch(absent=limit, our_limit=True) if limit else None


def _not_run_by(pool: Pool, cell: Cell) -> Batch | None:
    return _not_run(cell, pool.launcher(cell).capabilities) if cell.deployment.own_worker else None


class Recorder:
    def __init__(self, *, borrowing_from: "Recorder | None" = None) -> None:
        self.link: Link | None = None
        self.fixtures: Mapping[str, Any] = {}
        self._pool: Pool = Pool(borrowing_from=borrowing_from._pool if borrowing_from else None)
        self._baselines = Pool()
        self._session: ServerSession | None = None
        self._failed: tuple[Cell, CouldNotRun] | None = None
        self._lines = line_check.LineChecker(self._pool)
        self._inputs = reuse.InputsWatch()

    def record(self, job: Job, plan: Plan) -> Batch:
        line: ParsedLine | None = None
        if interrupt.requested() and not job.check.open_ended:
            return Batch(problem=Problem(cause="The run was interrupted before this was recorded."))
        try:
            gpus.require(launch_recipes.gpu_count(job.cell))  # before a long pull
            build = builds.prepare(job.cell.engine)
            cached = reuse.of_job(job, plan)
            if not plan.fresh and (earlier := reuse.read(cached)):
                return earlier
            reuse.forget(cached)  # if this attempt fails, the next run must not reuse an older pass
            self._inputs.watch(job.cell)  # a later job may use the server that this one starts
            line = self._lines.check(job.cell)
            started = dataclasses.replace(job, cell=line_check.startable(job.cell, line, plan))
            batch = self._run(started, plan, build.facts).model_copy(update={"parsed_line": line})
        except CouldNotRun as failure:
            self._session = None
            problem = Problem(cause=secrets.scrub(failure.cause), log=failure.log)
            return Batch(problem=problem, parsed_line=line)
        self.keep(cached, batch)
        return batch

    def keep(self, path: Path | None, batch: Batch) -> None:
        """Cache a batch of the current job, unless a later run could not trust it."""
        by_chance = any(map(reuse.may_be_bad_luck, batch.observations))
        # Asked first, even if nothing is cached, so that the watch remembers any edit.
        if self._inputs.unchanged() and path and not by_chance:
            reuse.write(path, batch)

    def _run(self, job: Job, plan: Plan, facts: EngineFacts) -> Batch:
        cell, recording = job.cell, Recording(job, plan, self)
        if not cell.deployment.own_worker:
            facts = self._of_an_unmodified_engine(cell, facts, compared=bool(plan.baseline))
            offers = facts.capabilities
            if offers and (empty := _not_run(cell, offers)):
                return empty.model_copy(update={"engine": facts})
            versions = facts.versions | stated_version(recording.session.server)
            facts = facts.model_copy(update={"versions": versions})
        else:
            capabilities = dict(self._pool.launcher(cell).capabilities)
            versions = capabilities.pop("versions") | facts.versions
            facts = facts.model_copy(update={"capabilities": capabilities, "versions": versions})
            if empty := self.not_run(cell):
                return empty.model_copy(update={"engine": facts})
        record = job.check.record if isinstance(job.check, RecordsItself) else _send_trials
        try:
            return record(recording).model_copy(update={"engine": facts})
        except NoSuchFlag as failure:
            if not (job.check.optional_flags and failure.flag in cell.server.args):
                raise
            self._session = None
            return Batch(absent=f"the flag {failure.flag}", engine=facts)

    def _of_an_unmodified_engine(
        self, cell: Cell, facts: EngineFacts, *, compared: bool
    ) -> EngineFacts:
        """Add an image's packages. A comparison with the echo model also needs its flags."""
        if not (image := builds.prepare(cell.engine).image):
            return facts
        found: dict[str, Any] = {"versions": image_facts.packages(image, cell.engine.mounts)}
        if compared and cell.deployment.configurable:
            # They only serve remedies, so an image that our worker does not fit still runs.
            with contextlib.suppress(CouldNotRun):
                found["capabilities"] = dict(self._pool.launcher(cell).capabilities)
                del found["capabilities"]["versions"]
        return facts.model_copy(update=found)

    @contextlib.contextmanager
    def fresh_sessions(self, cell: Cell, beside: Cell | None) -> Iterator[list[ServerSession]]:
        """Start fresh servers for `cell` and, if its engine supports it, for `beside`."""
        self._session = None
        sessions = [ServerSession(self._pool, cell)]
        try:
            if beside and not _not_run_by(self._baselines, beside):
                sessions.append(ServerSession(self._baselines, beside))
            yield sessions
        finally:
            self._baselines.stop()

    def forget_server(self) -> None:
        """Make the next job start a server of its own."""
        self._session = None
        self._pool.stop()

    def import_engine(self, cell: Cell) -> None:
        self._pool.launcher(cell)

    def not_run(self, cell: Cell) -> Batch | None:
        """Return a batch that says why, if the cell cannot run on its engine."""
        return _not_run_by(self._pool, cell)

    def session_on(self, cell: Cell) -> ServerSession:
        """Return a session on the cell. A failed start is raised again, not retried."""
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
