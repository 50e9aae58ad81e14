"""What the history keeps of one run. It holds no request and no reply."""

import datetime
import json
from pathlib import Path

from enginegate.judge.verdict import Judgement
from enginegate.model.cases import Json
from enginegate.model.records import Record
from enginegate.report import wording
from enginegate.report.heat import statuses
from enginegate.report.sections import Point, sections
from enginegate.util.errors import UsageError
from enginegate.util.hashing import digest

FORMAT_VERSION = 1


class Seen(Record):
    """One fault, and every place at which the run found it."""

    title: str
    anchor: str
    accepted: bool
    places: tuple[str, ...]


class RunSummary(Record):
    format_version: int = FORMAT_VERSION
    name: str
    started: str
    verdict: str
    subject: str
    scope: str
    """A digest of the selected cases. A fault absent under another scope is not known fixed."""
    cells: dict[str, tuple[str, str]]
    """Each deployment's state and display text, by its label."""
    judged: frozenset[str]
    """The places, as `DEPLOYMENT CHECK`, at which a fault would have been seen."""
    faults: dict[str, Seen]
    accuracy: dict[str, Point]
    overhead: dict[str, Point]

    @property
    def time(self) -> datetime.datetime:
        return datetime.datetime.fromisoformat(self.started)

    def text(self) -> str:
        return json.dumps(self.model_dump() | {"judged": sorted(self.judged)}, indent=1) + "\n"


def read(path: Path) -> RunSummary:
    try:
        stored = json.loads(path.read_bytes())
        if stored["format_version"] > FORMAT_VERSION:
            raise UsageError(f"{path}: was written by a newer enginegate. Upgrade this one.")
        summary = RunSummary.model_validate(stored)
        if summary.name != path.stem or summary.time.tzinfo is None:
            raise ValueError
    except (ValueError, LookupError, TypeError):
        raise UsageError(
            f"{path}: is damaged. Restore it, or delete it to drop that run."
        ) from None
    return summary


def of(judgement: Judgement) -> RunSummary:
    header, plan = judgement.run.header, judgement.run.plan
    stamp = datetime.datetime.fromisoformat(header.started).strftime("%Y-%m-%d-%H%M%S")
    chosen = plan.model_dump(include={"depth", "only_cases", "cases", "tools", "demands"})
    trends: Json = {k: v for each in sections() for k, v in each.trends(judgement).items()}
    return RunSummary(
        name=f"{stamp}-{digest(header.model_dump())[:6]}",
        started=header.started,
        verdict=wording.verdict_word(judgement),
        subject=wording.subject(judgement),
        scope=digest(chosen, plan.traffic and plan.traffic.digest),
        cells={label: (status.state, str(status)) for label, status in statuses(judgement).items()},
        judged=_judged(judgement),
        faults=_faults(judgement),
        **trends,
    )


def _judged(judgement: Judgement) -> frozenset[str]:
    plan = judgement.run.plan
    undecided = {place for gap in judgement.gaps if gap.blocking for place in gap.places}
    broken = {(each.deployment.label, each.check) for each in judgement.graded if each.problems}
    return frozenset(
        f"{each.deployment.label} {each.check.name}"
        for each in judgement.graded
        if each.results
        and each.deployment.label not in undecided
        and not any(
            side and (side.label, each.check) in broken
            for side in (each.deployment, plan.counterpart(each.deployment))
        )
    )


def _faults(judgement: Judgement) -> dict[str, Seen]:
    faults: dict[str, Seen] = {}
    for finding in (f for f in judgement.findings if f.change in ("regressed", "still-failing")):
        cause = finding.example.difference.fault.id
        places = {f"{o.graded.deployment.label} {o.graded.check.name}" for o in finding.occurrences}
        first = faults.get(cause) or Seen(
            title=finding.title, anchor=finding.id, accepted=bool(finding.accepted), places=()
        )
        faults[cause] = first.model_copy(update={"places": tuple(sorted({*first.places, *places}))})
    return faults
