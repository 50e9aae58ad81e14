"""Each deployment's results against its reference: the approved snapshot, or the baseline."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from enginegate.checks import all_checks
from enginegate.judge.grading import Graded
from enginegate.judge.results import Difference, Fault, Result
from enginegate.runs.store import Run
from enginegate.snapshots import format as snapshots

REMOVED = Fault("engine.removed", "The candidate lacks what the baseline had")


@dataclass(frozen=True)
class Occurrence:
    difference: Difference
    graded: Graded
    baseline: Graded | None
    fails: bool


@dataclass
class Gaps:
    """What was not judged, and why. A blocking gap makes the run inconclusive."""

    places: dict[tuple[str, bool], set[str]] = field(default_factory=lambda: defaultdict(set))

    def add(self, reason: str, place: str, *, blocking: bool = False) -> None:
        self.places[reason, blocking].add(place)


def compare(run: Run, every: list[Graded], gaps: Gaps) -> Iterator[Occurrence]:
    by_place = {(each.check.name, each.deployment.label): each for each in every}
    for graded in every:
        deployment, check = graded.deployment, graded.check.name
        counterpart = run.plan.counterpart(deployment)
        is_baseline = deployment.engine.label == run.plan.baseline
        baseline = by_place.get((check, counterpart.label)) if counterpart else None

        reference: dict[str, dict[str, Result]] = defaultdict(dict)
        if baseline and not is_baseline:
            for key, result in baseline.results.items():
                reference[baseline.server_of(result)][key] = result
        for source in filter(None, (counterpart, deployment)):
            if snapshot := run.header.snapshots.get(snapshots.name(check, source)):
                for server, approved in snapshots.results(snapshot).items():
                    reference[server] |= approved

        if not reference and not baseline and _newer_than_snapshots(run, graded):
            reason = "is newer than the snapshots, and was not judged. Approve a run to gate on it."
            gaps.add(f"{graded.check.suite}.{check} {reason}", deployment.label)
            continue
        side = _Side(graded, baseline, reference, gaps, counterpart is not None, is_baseline)
        yield from side.absences()
        if graded.check.has_cases:
            yield from side.results(only_drift=run.plan.is_yardstick(deployment.engine.label))


def _newer_than_snapshots(run: Run, graded: Graded) -> bool:
    """Upgrading enginegate must not fail a gate that rests on snapshots alone."""
    sources = filter(None, (graded.deployment, run.plan.counterpart(graded.deployment)))
    names = [snapshots.name(check, source) for source in sources for check in all_checks()]
    stored = [run.header.snapshots[name] for name in names if name in run.header.snapshots]
    gating = [snapshots.edition(each) for each in stored if each["servers"]]
    return bool(gating) and max(gating) < graded.check.edition


@dataclass
class _Side:
    graded: Graded
    baseline: Graded | None
    reference: dict[str, dict[str, Result]]
    gaps: Gaps
    compared: bool
    is_baseline: bool

    def _occurs(self, difference: Difference, *, fails: bool) -> Occurrence:
        return Occurrence(
            difference, self.graded, None if self.is_baseline else self.baseline, fails
        )

    def absences(self) -> Iterable[Occurrence]:
        for server, missing in self.graded.absent.items():
            engine = self.graded.deployment.engine.label
            self.gaps.add(
                f"Absent: {engine} does not have {missing}.", self.graded.deployment.label
            )
            if self.reference.get(server):
                fault = Fault(REMOVED.id, f"{REMOVED.title}: {missing}")
                gone = Result(f"available {server}", "failed", fault=fault, detail=fault.title)
                yield self._occurs(Difference("regressed", fault, None, gone), fails=True)

    def results(self, *, only_drift: bool) -> Iterable[Occurrence]:
        """Of a baseline, only a departure from its snapshot is news."""
        label = self.graded.deployment.label
        # What a case's own regression hides is told by that finding, which may be accepted.
        faulty = {
            result.case
            for key, result in self.graded.results.items()
            if result.fault
            and (before := self.reference.get(self.graded.server_of(result), {}).get(key))
            and before.status == "ok"
        }
        for key, after in self.graded.results.items():
            server = self.graded.server_of(after)
            before = None if after.demanded else self.reference.get(server, {}).get(key)
            if before and before.status == "unjudged":
                before = None
            if after.demanded and only_drift:
                continue
            if after.status == "unjudged":
                lost = before is not None and after.case not in faulty
                self.gaps.add(after.detail, label, blocking=after.demanded or lost)
            elif before:
                found = self.graded.check.compare(before, after)
                if found and not (only_drift and found.change == "still-failing"):
                    yield self._occurs(found, fails=found.change == "regressed")
            else:
                if self._lacks_reference(server, after):
                    reason = "There is nothing to compare with: no baseline ran, and no snapshot."
                    self.gaps.add(reason, label, blocking=True)
                if after.fault and not only_drift:
                    found = Difference("still-failing", after.fault, None, after)
                    yield self._occurs(found, fails=after.demanded or not self.compared)

    def _lacks_reference(self, server: str, after: Result) -> bool:
        if not self.compared or self.is_baseline or after.demanded or not after.paired:
            return False
        baseline = self.baseline
        return not (
            baseline
            and (after.key in baseline.results or server in baseline.absent or baseline.problems)
        )
