"""What is new, fixed, unstable or missing in the latest of several runs."""

import datetime
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from enginegate.report.history.run_summary import RunSummary

Kind = Literal["new", "missing", "unstable", "fixed"]
KINDS: tuple[Kind, ...] = ("new", "missing", "unstable", "fixed")
# A fault is unstable if it changed state at least twice within this many runs.
RECENT = 7
DAY = datetime.timedelta(days=1)


@dataclass(frozen=True)
class News:
    kind: Kind
    title: str
    deployments: list[str]
    link: str = ""
    alerts: bool = False
    """Whether this should open or update a GitHub issue."""


def _states(runs: Sequence[RunSummary], cause: str, place: str) -> list[bool | None]:
    """Return whether each run had the fault at `place`, or None if it could not have seen it."""
    states: list[bool | None] = []
    present = [cause in run.faults and place in run.faults[cause].places for run in runs]
    scopes = {run.scope for run in itertools.compress(runs, present)}
    for run, seen in zip(runs, present, strict=True):
        states.append(seen or (False if place in run.judged and run.scope in scopes else None))
    return states


def _kind(states: Sequence[bool | None]) -> Kind | None:
    known = [state for state in states if state is not None]
    if states[-1] is None:
        return None
    if sum(a != b for a, b in itertools.pairwise(known[-RECENT:])) >= 2:
        return "unstable"
    if states[-1] != (known[-2] if len(known) > 1 else False):
        return "new" if states[-1] else "fixed"
    return None


def news(nights: Sequence[RunSummary]) -> list[News]:
    found = [*_of_faults(nights), *_missing(nights)]
    return sorted(found, key=lambda each: KINDS.index(each.kind))


def _of_faults(runs: Sequence[RunSummary]) -> Iterator[News]:
    last_seen = {cause: run for run in runs for cause in run.faults}
    for cause in dict.fromkeys([*runs[-1].faults, *last_seen]):
        places = {p for n in runs if cause in n.faults for p in n.faults[cause].places}
        by_kind: dict[Kind, set[str]] = defaultdict(set)
        appeared: set[Kind] = set()
        for place in places:
            if kind := _kind(states := _states(runs, cause, place)):
                by_kind[kind].add(place.partition(" ")[0])
                if [False, *(each for each in states if each is not None)][-2:] == [False, True]:
                    appeared.add(kind)
        run = last_seen[cause]
        seen = run.faults[cause]
        for kind, deployments in by_kind.items():
            link = f"nights/{run.name}.html#{seen.anchor}"
            alerts = kind in appeared and not seen.accepted
            yield News(kind, seen.title, sorted(deployments), link, alerts)


def _missing(runs: Sequence[RunSummary]) -> Iterator[News]:
    def ran(run: RunSummary) -> set[str]:
        return {label for label, (state, _) in run.cells.items() if state != "error"}

    last, before = runs[-1], runs[-2] if len(runs) > 1 else None
    if lost := sorted({*last.cells, *(before.cells if before else ())} - ran(last)):
        alerts = not before or any(each in ran(before) or each not in before.cells for each in lost)
        yield News("missing", "These have no result, or only part of one", lost, alerts=alerts)


def timeline(nights: Sequence[RunSummary]) -> list[tuple[str, RunSummary | None]]:
    """Return (date, run) pairs, with None for each day on which a run was missed."""
    days: list[tuple[str, RunSummary | None]] = []
    for before, run in zip([nights[0], *nights], nights, strict=False):
        # By the time between runs and not by the calendar, since a schedule can slip past midnight.
        skipped = range(1, round((run.time - before.time) / DAY))
        days += [(f"{before.time + number * DAY:%Y-%m-%d}", None) for number in skipped]
        days.append((f"{run.time:%Y-%m-%d}", run))
    return days
