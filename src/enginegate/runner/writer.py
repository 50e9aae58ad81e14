"""Writing a run as it goes, one whole file at a time."""

import datetime
import hashlib
import json
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import filelock

from enginegate.checks import newest_edition
from enginegate.checks.jobs import Job
from enginegate.config.shards import split
from enginegate.model.plan import Plan
from enginegate.model.records import Batch
from enginegate.store.run import (
    CHECKSUMS,
    DEFAULT_PARENT,
    HEADER,
    RECORD,
    ROWS,
    Header,
    Item,
    Run,
    _checksum,
    _facts,
    _rows,
    outputs,
)
from enginegate.util.errors import UsageError
from enginegate.util.files import harness_digest, protect, write_atomically
from enginegate.util.hashing import digest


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


def _plan_digest(plan: Plan) -> str:
    local = {"shard", "fresh", "resume", "command", "inputs"}
    shared = plan.without_secrets().model_dump(exclude=local)
    here = json.dumps(f"{Path.cwd()}/")[1:-1]
    return digest(
        harness_digest(), plan.shard and plan.shard[1], json.dumps(shared).replace(here, "")
    )


class Writer:
    """Writes a run to a folder. It replaces an earlier run there, and touches nothing else."""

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
        senders = self._protect_rows(plan, dict(senders or {}))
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
                has_rows=job.rows is not None,
            )
            for number, job in enumerate(self._jobs.values())
        }
        self._header = Header(
            edition=newest_edition(),
            checksums=True,
            started=datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
            plan=plan.without_secrets(),
            items=tuple(self._items.values()),
            senders=senders,
            plan_digest=_plan_digest(plan) if plan.shard else "",
        )
        self.use_snapshots(snapshots)

    def _protect_rows(
        self, plan: Plan, senders: dict[str, dict[str, str]]
    ) -> dict[str, dict[str, str]]:
        """Refuse to overwrite an unfinished accuracy run, or to resume it with other settings.

        Its rows may have cost GPU hours. Returns the resume keys to store.
        """
        kept = [path.stem for path in (self._record / ROWS).glob("*.jsonl") if path.stat().st_size]
        if not kept or (plan.fresh and not plan.resume):
            return senders
        earlier = Run(self.folder)
        cure = "Use another --out, or start again with --fresh."
        if not plan.resume:
            items = (item for item in earlier.header.items if item.has_rows)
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
        self.add_packed(name, *batch.pack_apart())

    def add_packed(self, name: str, packed: bytes, engine_and_log: bytes) -> None:
        item, cell, batch = self._items[name], self._jobs[name].cell, Batch.unpack(engine_and_log)
        facts, rows = _facts(self.folder, cell.engine.label), self.rows(item.deployment)
        written = [rows] if item.has_rows and rows.exists() else []
        if batch.engine and not facts.exists():
            write_atomically(facts, batch.engine.model_dump_json(indent=1))
            written.append(facts)
        if batch.log:
            (self._record / "logs").mkdir(exist_ok=True)
            with (self._record / "logs" / f"{cell.label}.log").open("a", encoding="utf-8") as log:
                log.write(batch.log)
        sums = {path.relative_to(self._record).as_posix(): _checksum(path) for path in written}
        sums[item.file] = hashlib.sha256(packed).hexdigest()
        # Write the checksum first, so that a kill never leaves a batch that looks damaged.
        with (self._record / CHECKSUMS).open("a", encoding="utf-8") as file:
            file.writelines(f"{value}  {path}\n" for path, value in sums.items())
        write_atomically(self._record / item.file, packed)

    def close(self) -> None:
        self._lock.release()
