"""Recorded batches in the cache, each under a key made of all that it depends on."""

import contextlib
import functools
import io
import sys
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

from enginegate import formats
from enginegate.checks.jobs import Job
from enginegate.engines import builds, recipe
from enginegate.engines.named_files import named_files
from enginegate.inside.line_counters import COVERAGE_VARIABLE
from enginegate.model.cases import Case
from enginegate.model.cell import Cell, Engine
from enginegate.model.plan import Plan
from enginegate.model.records import Batch, Observation
from enginegate.runner import line_check
from enginegate.runner.hooks import RecordsItself
from enginegate.util.errors import CouldNotRun, UsageError
from enginegate.util.files import cache, digest_files, harness_digest, write_atomically
from enginegate.util.hashing import digest

# These packages only read what was recorded.
READERS = ("judge", "report", "explain", "cli")
DECIDE_WHAT_RUNS = (
    *("models", "flag_sets", "excluded", "suites", "depth", "shard"),
    *("only_cases", "cases", "tools", "tool_choice", "replayed"),
)
PARTS = ("batch", "engine-and-log")


def of_job(job: Job, plan: Plan) -> Path | None:
    """Return where the job's batch is kept, or None if it must run each time."""
    engine = job.cell.engine
    if isinstance(job.check, RecordsItself) or COVERAGE_VARIABLE in job.cell.env:
        return None
    # An edit to another package of a user's environment would go unseen.
    if engine.source.kind == "venv" and not plan.is_baseline_of_others(engine.label):
        return None
    more: list[object] = [job.follows_up, _index_among_equal_engines(engine, plan)]
    if line_check.question(job.cell):
        more.append(line_check.droppable(job.cell, plan))
    if builds.prepare(engine).changes:  # a batch lists the changed files that its whole run reached
        more.append([getattr(plan, name) for name in DECIDE_WHAT_RUNS])
    return of_trials(job, job.trials, *more)


def _index_among_equal_engines(engine: Engine, plan: Plan) -> int:
    """A release that is compared with itself must run twice, or the two could not differ."""
    equal = [each.label for each in plan.engines if _unnamed(each) == _unnamed(engine)]
    return equal.index(engine.label) if engine.label in equal else 0


def _unnamed(engine: Engine) -> Engine:
    return engine.model_copy(update={"label": ""})


def of_trials(job: Job, trials: Sequence[Case], *more: object) -> Path | None:
    if not trials or not (inputs := of_server(job.cell)):
        return None
    format = formats.of(job.cell.model)
    code = _code(job.check.__module__, format.__module__)
    sent = [trial.model_dump() for trial in trials], job.cell.model.format_data, repr(format)
    return cache("baselines", digest(code, job.check.name, inputs, sent, more))


def of_server(cell: Cell) -> str | None:
    """Return a digest of all that the cell's server reads, or None if that cannot be known."""
    build = builds.prepare(cell.engine)
    if cell.evidence != "scripted" or "PYTHONPATH" in cell.env or cell.engine.mounts:
        return None
    if (files := named_files([*cell.args, *cell.env.values()], cell.model)) is None:
        return None
    named = [(path, digest_files([path])) for path in files]
    return digest(build.facts, recipe.recipe(cell), cell.env, named, line_check.question(cell))


class InputsWatch:
    """Notices an edit to a file that a running server has already read."""

    def __init__(self) -> None:
        self._first_seen: dict[str, str | None] = {}
        self._cell: Cell | None = None

    def watch(self, cell: Cell) -> None:
        """Call this before each job, and so before its server starts."""
        self._cell = cell
        if repr(cell) not in self._first_seen:
            self._first_seen[repr(cell)] = self._now()

    def unchanged(self) -> bool:
        """Whether the files of the latest job's cell were unchanged at every check so far."""
        key = repr(self._cell)
        if self._now() != self._first_seen[key]:
            self._first_seen[key] = None  # a server may still use an edit that was undone
        return self._first_seen[key] is not None

    def _now(self) -> str | None:
        with contextlib.suppress(CouldNotRun, UsageError, OSError):
            return of_server(self._cell) if self._cell else None
        return None


def may_be_bad_luck(observation: Observation) -> bool:
    """Whether the trial failed in a way that a busy machine can cause too."""
    exchange, hung_up = observation.exchange, observation.case.about.hang_up_after
    return bool(observation.died or exchange.timed_out or (exchange.broken and not hung_up))


@functools.cache
def _code(*modules: str) -> tuple[str, str]:
    """A check or a format may come from another package."""
    sources = (Path(getattr(sys.modules.get(each), "__file__", None) or "") for each in modules)
    return harness_digest(READERS), digest_files(filter(Path.is_file, sources))


def read_packed(path: Path | None) -> tuple[bytes, bytes] | None:
    """Return a batch as `Batch.pack_apart` gives it, or None if it is missing or damaged."""
    if path:
        damaged = contextlib.suppress(OSError, KeyError, EOFError, zipfile.BadZipFile, zlib.error)
        with damaged, zipfile.ZipFile(path) as archive:
            return archive.read(PARTS[0]), archive.read(PARTS[1])
    return None


def read(path: Path | None) -> Batch | None:
    if not (packed := read_packed(path)):
        return None
    batch, rest = map(Batch.unpack, packed)
    return batch.model_copy(update={"engine": rest.engine, "log": rest.log})


def forget(path: Path | None) -> None:
    if path:
        with contextlib.suppress(OSError):
            path.unlink()


def write(path: Path | None, batch: Batch) -> None:
    if path:
        packed = batch.model_copy(update={"reused": True}).pack_apart()
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for name, part in zip(PARTS, packed, strict=True):
                archive.writestr(name, part)
        with contextlib.suppress(OSError):
            write_atomically(path, content.getvalue())
