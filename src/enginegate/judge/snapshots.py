"""What a snapshot file holds: one check's results for one model and flags, with no engine."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from enginegate.checks import all_checks, ledger
from enginegate.judge.grading import Graded
from enginegate.judge.hooks import JudgesItself
from enginegate.model.cell import Deployment
from enginegate.model.results import Fault, Result
from enginegate.parsing.text import read_text
from enginegate.util.errors import UsageError

FORMAT_VERSION = 1
OK = "ok"
OF_A_CANDIDATE = "of_a_candidate"
"""Marks a snapshot that was approved from a candidate, and so overrides the baseline."""

Snapshot = dict[str, Any]


def name(check: str, deployment: Deployment) -> str:
    return f"{deployment.setting}.{check}"


def read(folder: Path, names: Iterable[str]) -> dict[str, Snapshot]:
    paths = {each: folder / f"{each}.json" for each in names}
    return {each: _read(path) for each, path in paths.items() if path.exists()}


def _read(path: Path) -> Snapshot:
    cure = "Restore it from version control, or delete it and approve a run."
    try:
        snapshot: Snapshot = json.loads(read_text(path))
        if snapshot["format_version"] > FORMAT_VERSION:
            raise UsageError(f"{path}: was written by a newer enginegate. Upgrade this one.")
        stored = [result for own in results(snapshot).values() for result in own.values()]
        if owner := all_checks().get(path.stem.rpartition(".")[2]):
            for result in stored:
                owner.validate_value(result.value)
        edition(snapshot)
        for check in all_checks().values():
            if isinstance(check, JudgesItself):
                check.validate_snapshot(snapshot)
    except json.JSONDecodeError as error:
        raise UsageError(f"{path}:{error.lineno}: is not JSON. {cure}") from None
    except (LookupError, TypeError, AttributeError, ValueError):
        raise UsageError(f"{path}: is not a snapshot. {cure}") from None
    return snapshot


def edition(snapshot: Snapshot) -> int:
    return int(snapshot.get("edition", 1))


def results(snapshot: Snapshot) -> dict[str, dict[str, Result]]:
    """Return a snapshot's results, by server label and then by key."""
    return {
        server: {key: _result(key, entry) for key, entry in entries.items()}
        for server, entries in snapshot["servers"].items()
    }


def _result(key: str, entry: Any) -> Result:
    if isinstance(entry, str):
        return Result(key, "ok", value=entry.removeprefix(OK).removeprefix(": "))
    fault = Fault(entry["fault"], entry["title"]) if "fault" in entry else None
    value = entry.get("value", "")
    value = value if isinstance(value, str) else "\n".join(value)
    misses = tuple(map(str, entry.get("misses", ())))
    return Result(key, "failed" if fault else "ok", fault=fault, value=value, misses=misses)


def _entry(result: Result) -> Any:
    lines = result.value.split("\n")
    if result.fault is None and len(lines) == 1:
        return f"{OK}: {result.value}" if result.value else OK
    entry: dict[str, Any] = {"value": lines if len(lines) > 1 else lines[0]} if result.value else {}
    entry |= {"misses": list(result.misses)} if result.misses else {}
    return entry | ({"fault": result.fault.id, "title": result.fault.title} if result.fault else {})


def updated(snapshot: Snapshot | None, graded: Graded) -> Snapshot | None:
    """Merge a run's results into a snapshot. Entries that the run did not judge are kept."""
    is_candidate = graded.run.plan.baseline not in (None, graded.deployment.engine.label)
    check = graded.check
    own = (
        check.snapshot(graded, snapshot)
        if isinstance(check, JudgesItself)
        else _updated(snapshot, graded)
    )
    usual = {"format_version": FORMAT_VERSION, "servers": {}}
    return own and usual | own | ({OF_A_CANDIDATE: True} if is_candidate else {})


def _updated(snapshot: Snapshot | None, graded: Graded) -> Snapshot:
    servers = {label: dict(e) for label, e in (snapshot or {}).get("servers", {}).items()}
    # A server fault that has gone must not stay approved.
    for trial, item in graded.items.items():
        servers.get(item.server, {}).pop(ledger.answer_key(trial), None)
    for key, result in graded.results.items():
        entries = servers.get(graded.server_of(result), {})
        if result.status != "unjudged" and not result.demanded:
            servers.setdefault(graded.server_of(result), {})[key] = _entry(result)
        elif key in entries and _result(key, entries[key]).server_fault:
            del entries[key]
    latest = max(edition(snapshot or {}), graded.run.header.edition)
    if snapshot and graded.run.plan.only_cases:
        latest = edition(snapshot)  # its other cases are still of that edition
    return {"edition": latest, "servers": servers}
