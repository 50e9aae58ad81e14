"""A recorded run on disk. It is written as it goes, one whole file at a time."""

import functools
import hashlib
import json
import zlib
from pathlib import Path
from typing import Any

from pydantic import model_validator

from enginegate import __version__
from enginegate.model.plan import Plan
from enginegate.model.records import (
    FORMAT_VERSION,
    Batch,
    EngineFacts,
    Explanations,
    Problem,
    Record,
)
from enginegate.released import stored as stored_earlier
from enginegate.util.errors import UsageError
from enginegate.util.files import write_atomically

RECORD = "record"
ROWS = "rows"
EXPORTS = "k2vv"
CAUSES = "fuzz"
OF_A_CAUSE = ("case.yaml", "bug-report.md", "reproduce.py")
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

# All of a one-format diff, whose reports would otherwise read some batches again.
BATCHES_KEPT = 128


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
    """The keys of the trials that the item must record. Empty in runs before edition 3."""
    has_rows: bool = False

    _migrate = model_validator(mode="before")(stored_earlier.item)


class Header(Record):
    format_version: int = FORMAT_VERSION
    enginegate: str = __version__
    edition: int = 1
    started: str
    plan: Plan
    items: tuple[Item, ...]
    snapshots: dict[str, dict[str, Any]] = {}
    """The approved snapshots that applied to this run, by name."""
    senders: dict[str, dict[str, str]] = {}
    """For each deployment with rows, digests of what `--resume` requires to be the same."""
    plan_digest: str = ""
    """A digest shared by all shards of one plan, whichever folder each ran in."""
    checksums: bool = False
    """Whether `checksums.txt` lists every file that the verdict depends on."""
    deselected: int = 0
    """How many of the plan's items pytest did not select."""
    unmatched: tuple[str, ...] = ()
    """When two runs are compared: the items that only one of them has."""


def _rows(folder: Path, deployment: str) -> Path:
    return folder / RECORD / ROWS / f"{deployment}.jsonl"


def _facts(folder: Path, engine: str) -> Path:
    return folder / RECORD / "engines" / f"{engine}.json"


def _checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def outputs(folder: Path) -> list[Path]:
    """Return the paths that a run in this folder overwrites."""
    exported = (folder / EXPORTS).glob("*/*.json*")
    causes = (path.parent for path in (folder / CAUSES).glob("*/bug-report.md"))
    return [
        *(each / name for each in causes for name in OF_A_CAUSE),
        folder / RECORD,
        *(folder / name for name in REPORTS),
        *(path for path in exported if path.name in ("results.jsonl", "summary.json")),
    ]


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
        self.batch = functools.lru_cache(maxsize=BATCHES_KEPT)(self._read_batch)

    def _read_batch(self, item: Item) -> Batch:
        """Read an item's batch. A missing, damaged or incomplete one has `problem` set."""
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
        rows = self.damage(self.rows(item.deployment)) if item.has_rows else None
        problem = self.damage(path) or rows
        return batch.model_copy(update={"problem": problem}) if problem else batch

    @functools.cached_property
    def _checksums(self) -> dict[str, str]:
        path = self.folder / RECORD / CHECKSUMS
        lines = path.read_text("utf-8", "replace").splitlines() if path.is_file() else []
        return {name: value for value, _, name in (line.partition("  ") for line in lines)}

    def damage(self, path: Path) -> Problem | None:
        """Return a problem if a recorded file was changed, added or removed since the run."""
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
