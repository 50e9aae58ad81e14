"""Test items, which only record: the baseline may run on another worker, or later."""

import functools
import traceback
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pytest

from enginegate.checks.jobs import Job, jobs
from enginegate.config.shards import own_jobs
from enginegate.model.plan import Plan
from enginegate.model.records import Batch, Problem
from enginegate.runner.hooks import RecordsItself
from enginegate.runner.recorder import Recorder
from enginegate.util.errors import UsageError, tail
from enginegate.util.secrets import scrub
from enginegate.util.text import printable

BATCH_ATTRIBUTE = "enginegate_batch"


class WorkerState:
    """What each process of a pytest run knows."""

    def __init__(self, plan: Plan | None, listed: list[Job] | None = None) -> None:
        self.plan, self._listed = plan, listed
        self.recorder = Recorder()
        self.unfit: str | None = None
        """Why this worker's records could not be trusted."""

    @functools.cached_property
    def every_job(self) -> list[Job]:
        """All of the plan's jobs, including those of other shards."""
        return self._listed or (jobs(self.plan) if self.plan else [])

    @functools.cached_property
    def jobs(self) -> dict[str, Job]:
        own = own_jobs(self.every_job, self.plan.shard) if self.plan else ()
        return {job.name: job for job in own}

    def job(self, nodeid: str) -> Job | None:
        name = nodeid.rpartition("::")[2]
        return self.jobs.get(name) if name.endswith("]") else None


WORKER_STATE = pytest.StashKey[WorkerState]()


class BatchItem(pytest.Item):
    def __init__(self, *, job: Job, **node: Any) -> None:
        super().__init__(**node)
        self.job = job
        self.batch: Batch | None = None
        self.extra_keyword_matches.add(job.check.suite)

    def runtest(self) -> None:
        state = self.config.stash[WORKER_STATE]
        assert state.plan
        try:
            if state.unfit:
                raise UsageError(state.unfit)
            self.batch = state.recorder.record(self.job, state.plan)
        except UsageError as error:
            self.batch = Batch(problem=Problem(cause=scrub(str(error))))
        except Exception as error:
            log = tail(scrub(traceback.format_exc(), self.job.cell.env))
            cause = scrub(f"enginegate itself failed: {type(error).__name__}: {error}")
            self.batch = Batch(problem=Problem(cause=cause, log=log))
        if self.batch.problem:
            pytest.fail(printable(self.batch.problem.cause), pytrace=False)
        if self.batch.our_limit:
            pytest.skip(str(self.batch.absent))
        if self.batch.absent:
            pytest.skip(f"the engine does not have {self.batch.absent}")

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.name


class FixtureItem(BatchItem, pytest.Function):
    """An item for a check that uses fixtures, which pytest gives only to a `Function`."""

    def __init__(self, *, fixtures: Iterable[str], **node: Any) -> None:
        def function() -> None: ...

        super().__init__(callobj=pytest.mark.usefixtures(*fixtures)(function), **node)

    def runtest(self) -> None:
        self.config.stash[WORKER_STATE].recorder.fixtures = self.funcargs
        super().runtest()


def item_for(collector: pytest.Collector, job: Job) -> BatchItem:
    if isinstance(job.check, RecordsItself) and (fixtures := job.check.fixtures):
        return FixtureItem.from_parent(collector, name=job.name, job=job, fixtures=fixtures)
    return BatchItem.from_parent(collector, name=job.name, job=job)
