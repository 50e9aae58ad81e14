"""A recorded run on disk. It is written as it goes, one whole file at a time."""

import datetime
import functools
import hashlib
import json
import shutil
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import filelock

from enginegate import __version__
from enginegate.accuracy.traffic import SUITE
from enginegate.errors import UsageError
from enginegate.files import digest, harness_digest, protect, write_atomically
from enginegate.matrix.jobs import Job
from enginegate.matrix.plan import Plan
from enginegate.matrix.shards import split
from enginegate.runs.records import (
    EDITION,
    FORMAT_VERSION,
    Batch,
    EngineFacts,
    Explanations,
    Problem,
    Record,
)

RECORD = "record"
ROWS = "rows"
EXPORTS = "k2vv"
HEADER = "run.json"
CHECKSUMS = "checksums.txt"
EXPLANATIONS = "explanations.json"
REPORTS = (
    "summary.json",
    "report.html",
    "summary.md",
    "junit.xml",
    "atlas.md",
    f"{RECORD}/{EXPLANATIONS}",
    f"{RECORD}/{CHECKSUMS}",
)
DEFAULT_PARENT = Path("enginegate-runs")


class Item(Record):
    """A test item that the run set out to record."""

    name: str
    check: str
    deployment: str
    cell: str
    server: str
    file: str
    shard: int | None = None
    trials: tuple[str, ...] = ()
    """The keys of the trials that it owes. Runs before the third edition do not list them."""


class Header(Record):
    format_version: int = FORMAT_VERSION
    enginegate: str = __version__
    edition: int = 1
    started: str
    plan: Plan
    items: tuple[Item, ...]
    snapshots: dict[str, dict[str, Any]] = {}
    """The approved behaviour that applied, by snapshot name."""
    senders: dict[str, dict[str, str]] = {}
    """For each deployment with rows, digests of what `--resume` requires to be the same."""
    plan_digest: str = ""
    """The same for all shards of one plan, in whatever folder each ran."""
    checksums: bool = False
    """Each file that a verdict rests on is listed in `checksums.txt`."""
    deselected: int = 0
    """How many of the plan's items pytest did not select."""
    unmatched: tuple[str, ...] = ()
    """Of two runs that are compared: the items of either that could not be used."""


def new_folder() -> Path:
    stamp = datetime.datetime.now().strftime("%Y-%m-%d-%H%M%S")
    DEFAULT_PARENT.mkdir(exist_ok=True)
    for attempt in range(1, 1000):
        folder = DEFAULT_PARENT / (stamp if attempt == 1 else f"{stamp}-{attempt}")
        try:
            folder.mkdir()
        except FileExistsError:
            continue
        return folder
    raise UsageError(f"{DEFAULT_PARENT}: cannot make a new folder here. Give one with --out.")


def _rows(folder: Path, deployment: str) -> Path:
    return folder / RECORD / ROWS / f"{deployment}.jsonl"


def _facts(folder: Path, engine: str) -> Path:
    return folder / RECORD / "engines" / f"{engine}.json"


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def outputs(folder: Path) -> list[Path]:
    """What a run in this folder replaces."""
    exported = (folder / EXPORTS).glob("*/*.json*")
    return [
        folder / RECORD,
        *(folder / name for name in REPORTS),
        *(path for path in exported if path.name in ("results.jsonl", "summary.json")),
    ]


def _plan_digest(plan: Plan) -> str:
    local = {"shard", "fresh", "resume", "command", "inputs"}
    shared = plan.without_secrets().model_dump(exclude=local)
    here = json.dumps(f"{Path.cwd()}/")[1:-1]
    return digest(
        harness_digest(), plan.shard and plan.shard[1], json.dumps(shared).replace(here, "")
    )


class Writer:
    """Replaces an earlier run in the folder, and touches nothing else there."""

    def __init__(
        self,
        folder: Path | None,
        plan: Plan,
        jobs: Iterable[Job],
        snapshots: Mapping[str, dict[str, Any]],
        senders: Mapping[str, dict[str, str]] | None = None,
    ) -> None:
        if folder:
            protect(plan.input_paths, outputs(folder), "Use another --out.")
        try:
            self.folder = folder or new_folder()
            self.folder.mkdir(parents=True, exist_ok=True)
            self._lock = filelock.FileLock(self.folder / ".lock", timeout=0)
            self._lock.acquire()
        except filelock.Timeout:
            raise UsageError(f"{folder}: another run is writing here. Use another --out.") from None
        except OSError as error:
            where = folder or DEFAULT_PARENT
            raise UsageError(f"{where}: {error.strerror}. Give a folder with --out.") from None
        self._record = self.folder / RECORD
        if any(self._record.glob("*")) and not (self._record / HEADER).exists():
            raise UsageError(f"{self._record}: is not a run of ours. Use another --out.")
        senders = self._mind_rows(plan, dict(senders or {}))
        for path in outputs(self.folder):
            if path != self._record:
                path.unlink(missing_ok=True)
        for part in ("batches", "engines", *(() if plan.resume else ("logs", ROWS))):
            shutil.rmtree(self._record / part, ignore_errors=True)
        self._jobs = {job.name: job for job in jobs}
        shards = split(list(self._jobs.values()), plan.shard[1]) if plan.shard else []
        shard_of = {job.name: number for number, own in enumerate(shards, 1) for job in own}
        self._items = {
            job.name: Item(
                name=job.name,
                check=job.check.name,
                deployment=job.cell.deployment.label,
                cell=job.cell.label,
                server=job.cell.server.label,
                file=f"batches/{number:05}.json.gz",
                shard=shard_of.get(job.name),
                trials=tuple(trial.key for trial in job.trials),
            )
            for number, job in enumerate(self._jobs.values())
        }
        self._header = Header(
            edition=EDITION,
            checksums=True,
            started=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            plan=plan.without_secrets(),
            items=tuple(self._items.values()),
            senders=senders,
            plan_digest=_plan_digest(plan) if plan.shard else "",
        )
        self.use_snapshots(snapshots)

    def _mind_rows(
        self, plan: Plan, senders: dict[str, dict[str, str]]
    ) -> dict[str, dict[str, str]]:
        """Rows may have cost hours of a GPU. They are neither lost by accident nor mixed."""
        kept = [path.stem for path in (self._record / ROWS).glob("*.jsonl") if path.stat().st_size]
        if not kept or (plan.fresh and not plan.resume):
            return senders
        earlier = Run(self.folder)
        cure = "Use another --out, or start again with --fresh."
        if not plan.resume:
            items = (item for item in earlier.header.items if item.check == SUITE)
            if any(earlier.batch(item).problem for item in items):
                raise UsageError(
                    f"{self.folder}: holds an unfinished accuracy run. Go on with --resume. {cure}"
                )
            return senders
        for label in kept:
            before, now = earlier.header.senders.get(label, {}), senders.get(label)
            differing = [name for name in now or () if now and before.get(name) != now[name]]
            if now is None or differing:
                what = " and ".join(differing) or "engine or model"
                raise UsageError(
                    f"{self.folder}: cannot be resumed, since the rows of {label} came from "
                    f"another {what}. Use another --out."
                )
            senders[label] = before
        return senders

    def rows(self, deployment: str) -> Path:
        return _rows(self.folder, deployment)

    def copy_rows(self, source: Path, deployment: str) -> None:
        if source.exists():
            self.rows(deployment).parent.mkdir(exist_ok=True)
            shutil.copyfile(source, self.rows(deployment))

    def use_snapshots(self, snapshots: Mapping[str, dict[str, Any]]) -> None:
        self.revise(snapshots={**self._header.snapshots, **snapshots})

    def revise(self, **fields: Any) -> None:
        self._header = self._header.model_copy(update=fields)
        write_atomically(self._record / HEADER, json.dumps(self._header.model_dump()))

    @property
    def items(self) -> tuple[Item, ...]:
        return self._header.items

    def add(self, name: str, batch: Batch) -> None:
        item, cell = self._items[name], self._jobs[name].cell
        facts, rows = _facts(self.folder, cell.engine.label), self.rows(item.deployment)
        written = [rows] if self._jobs[name].check.traffic and rows.exists() else []
        if batch.engine and not facts.exists():
            write_atomically(facts, batch.engine.model_dump_json(indent=1))
            written.append(facts)
        if batch.log:
            (self._record / "logs").mkdir(exist_ok=True)
            with (self._record / "logs" / f"{cell.label}.log").open("a", encoding="utf-8") as log:
                log.write(batch.log)
        packed = batch.model_copy(update={"engine": None, "log": ""}).pack()
        sums = {path.relative_to(self._record).as_posix(): _checksum(path) for path in written}
        sums[item.file] = hashlib.sha256(packed).hexdigest()
        # Before the batch, so that a kill never leaves one that looks damaged.
        with (self._record / CHECKSUMS).open("a", encoding="utf-8") as file:
            file.writelines(f"{value}  {path}\n" for path, value in sums.items())
        write_atomically(self._record / item.file, packed)

    def close(self) -> None:
        self._lock.release()


class Run:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        path = folder / RECORD / HEADER
        try:
            stored = json.loads(path.read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise UsageError(f"{path}: was written by a newer enginegate. Upgrade this one.")
            self.header = Header.model_validate(stored)
        except OSError:
            raise UsageError(
                f"{folder}: holds no recorded run. Give a run's --out folder."
            ) from None
        except (ValueError, LookupError, TypeError):
            raise UsageError(f"{path}: is damaged. Record the run again.") from None
        self.plan = self.header.plan
        self.batch = functools.lru_cache(maxsize=8)(self._read_batch)

    def _read_batch(self, item: Item) -> Batch:
        """One that is not whole has a `problem`."""
        path = self.folder / RECORD / item.file
        try:
            batch = Batch.unpack(path.read_bytes())
        except FileNotFoundError:
            return Batch(problem=Problem(cause="The run ended before this was recorded."))
        except (OSError, ValueError, EOFError, zlib.error):
            return Batch(problem=Problem(cause=f"{item.file} of the recorded run is damaged."))
        if batch.problem:
            return batch
        recorded = {observation.case.key for observation in batch.observations}
        if not batch.absent and (lacking := {*item.trials, *batch.follow_ups} - recorded):
            cause = f"{item.file} of the recorded run lacks {len(lacking):,} of its trials."
            return Batch(problem=Problem(cause=cause))
        rows = self.damage(self.rows(item.deployment)) if item.check == SUITE else None
        problem = self.damage(path) or rows
        return batch.model_copy(update={"problem": problem}) if problem else batch

    @functools.cached_property
    def _checksums(self) -> dict[str, str]:
        path = self.folder / RECORD / CHECKSUMS
        lines = path.read_text("utf-8", "replace").splitlines() if path.is_file() else []
        return {name: value for value, _, name in (line.partition("  ") for line in lines)}

    def damage(self, path: Path) -> Problem | None:
        """A file of the record must be as it was written, or never have been written."""
        name = path.relative_to(self.folder / RECORD).as_posix()
        if not self.header.checksums:
            return None
        if self._checksums.get(name) == (_checksum(path) if path.is_file() else None):
            return None
        state = "does not match its checksum" if path.is_file() else "is missing"
        return Problem(cause=f"{name} of the recorded run {state}.")

    def engine_damage(self, label: str) -> Problem | None:
        return self.damage(_facts(self.folder, label))

    def rows(self, deployment: str) -> Path:
        return _rows(self.folder, deployment)

    def engine(self, label: str) -> EngineFacts:
        try:
            return EngineFacts.model_validate_json(_facts(self.folder, label).read_bytes())
        except (OSError, ValueError):
            return EngineFacts()

    @property
    def explanations(self) -> Explanations:
        try:
            return Explanations.model_validate_json(
                (self.folder / RECORD / EXPLANATIONS).read_bytes()
            )
        except (OSError, ValueError):
            return Explanations()

    def explain(self, **found: Any) -> None:
        explanations = self.explanations.model_copy(update=found)
        write_atomically(
            self.folder / RECORD / EXPLANATIONS, json.dumps(explanations.model_dump(), indent=1)
        )
