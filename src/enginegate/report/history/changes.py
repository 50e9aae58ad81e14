"""What is new, fixed, unstable or missing on the last of several nights."""

import datetime
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from enginegate.report.history.run_summary import RunSummary

Kind = Literal["new", "missing", "unstable", "fixed"]
KINDS: tuple[Kind, ...] = ("new", "missing", "unstable", "fixed")
# A fault is unstable once it has come and gone, or gone and come back, within so many runs.
RECENT = 7
DAY = datetime.timedelta(days=1)


@dataclass(frozen=True)
class News:
    kind: Kind
    title: str
    deployments: list[str]
    link: str = ""
    alerts: bool = False
    """It is worth an issue."""


def _states(nights: Sequence[RunSummary], cause: str, place: str) -> list[bool | None]:
    """Whether each night had the fault there. None: that night could not have seen it."""
    states: list[bool | None] = []
    present = [cause in night.faults and place in night.faults[cause].places for night in nights]
    scopes = {night.scope for night in itertools.compress(nights, present)}
    for night, seen in zip(nights, present, strict=True):
        states.append(seen or (False if place in night.judged and night.scope in scopes else None))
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


def _of_faults(nights: Sequence[RunSummary]) -> Iterator[News]:
    last_seen = {cause: night for night in nights for cause in night.faults}
    for cause in dict.fromkeys([*nights[-1].faults, *last_seen]):
        places = {p for n in nights if cause in n.faults for p in n.faults[cause].places}
        by_kind: dict[Kind, set[str]] = defaultdict(set)
        appeared: set[Kind] = set()
        for place in places:
            if kind := _kind(states := _states(nights, cause, place)):
                by_kind[kind].add(place.partition(" ")[0])
                if [False, *(each for each in states if each is not None)][-2:] == [False, True]:
                    appeared.add(kind)
        night = last_seen[cause]
        seen = night.faults[cause]
        for kind, deployments in by_kind.items():
            link = f"nights/{night.name}.html#{seen.anchor}"
            alerts = kind in appeared and not seen.accepted
            yield News(kind, seen.title, sorted(deployments), link, alerts)


def _missing(nights: Sequence[RunSummary]) -> Iterator[News]:
    def ran(night: RunSummary) -> set[str]:
        return {label for label, (state, _) in night.cells.items() if state != "error"}

    last, before = nights[-1], nights[-2] if len(nights) > 1 else None
    if lost := sorted({*last.cells, *(before.cells if before else ())} - ran(last)):
        alerts = not before or any(each in ran(before) or each not in before.cells for each in lost)
        yield News("missing", "These have no result, or only part of one", lost, alerts=alerts)


def timeline(nights: Sequence[RunSummary]) -> list[tuple[str, RunSummary | None]]:
    """Each run under its date, and None under each date on which one was due."""
    days: list[tuple[str, RunSummary | None]] = []
    for before, night in zip([nights[0], *nights], nights, strict=False):
        # By the time between runs and not by the calendar, since a schedule can slip past midnight.
        skipped = range(1, round((night.time - before.time) / DAY))
        days += [(f"{before.time + number * DAY:%Y-%m-%d}", None) for number in skipped]
        days.append((f"{night.time:%Y-%m-%d}", night))
    return days
