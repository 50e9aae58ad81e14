"""Comparing each deployment's results with its reference: a snapshot, or the baseline."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from enginegate.checks import all_checks, newest_edition
from enginegate.judge import snapshots
from enginegate.judge.grading import Graded
from enginegate.judge.hooks import JudgesItself
from enginegate.model import results
from enginegate.model.results import Difference, Fault, Result
from enginegate.store.run import Run

REMOVED = Fault("engine.removed", "The candidate lacks what the baseline had")


@dataclass(frozen=True)
class Occurrence:
    difference: Difference
    graded: Graded
    baseline: Graded | None
    fails: bool
    undecided: str | None = None
    """Why it is unknown whether this is a regression. Unless accepted, it prevents a pass."""


@dataclass
class Gaps:
    """What was not judged, and why. A blocking gap makes the run inconclusive."""

    places: dict[tuple[str, bool], set[str]] = field(default_factory=lambda: defaultdict(set))

    def add(self, reason: str, place: str, *, blocking: bool = False) -> None:
        self.places[reason, blocking].add(place)


NO_REFERENCE = "There is nothing to compare with: no baseline ran, and no snapshot has this."
NEWER = "is newer than the snapshots, and was not judged. Approve a run to gate on it."
BASELINE_UNKNOWN = "the same case could not be judged on the baseline"
BOTH_BROKEN = "the baseline fails in the same way"
# From this edition on, a snapshot holds every server fault of its run.
SERVER_FAULTS_EDITION = 3


def compare(run: Run, every: list[Graded], gaps: Gaps) -> Iterator[Occurrence]:
    by_place = {(each.check.name, each.deployment.label): each for each in every}
    for graded in every:
        counterpart = run.plan.counterpart(graded.deployment)
        baseline = by_place.get((graded.check.name, counterpart.label)) if counterpart else None
        side = _Side(graded, None if baseline is graded else baseline, gaps)
        if not (side.reference or side.baseline) and _newer_than_snapshots(run, graded):
            gaps.add(f"{graded.check.suite}.{graded.check.name} {NEWER}", graded.deployment.label)
            yield from side.server_faults()
            continue
        yield from side.absences()
        if not isinstance(graded.check, JudgesItself):
            yield from side.results()


def snapshots_of(graded: Graded, checks: Iterable[str]) -> list[snapshots.Snapshot]:
    """Return the applicable snapshots. The deployment's own come last, to take precedence."""
    run = graded.run
    sources = filter(None, (run.plan.counterpart(graded.deployment), graded.deployment))
    names = dict.fromkeys(snapshots.name(check, source) for source in sources for check in checks)
    return [run.header.snapshots[name] for name in names if name in run.header.snapshots]


def _newer_than_snapshots(run: Run, graded: Graded) -> bool:
    """Whether a check is newer than the deployment's snapshots.

    Such a check is not compared, so that upgrading enginegate does not fail a snapshot-only gate.
    """
    stored = snapshots_of(graded, list(all_checks()))
    gating = [snapshots.edition(each) for each in stored if each["servers"]]
    return bool(gating) and max(gating) < graded.check.edition


class _Side:
    """Compares one check's results on one deployment with their reference."""

    def __init__(self, graded: Graded, baseline: Graded | None, gaps: Gaps) -> None:
        plan, engine = graded.run.plan, graded.deployment.engine.label
        self.graded, self.gaps = graded, gaps
        self.baseline = None if engine == plan.baseline else baseline
        # A baseline's result is reported only if it differs from its snapshot.
        self.only_drift = plan.is_baseline_of_others(engine)
        self.compared = plan.counterpart(graded.deployment) is not None
        self.has_snapshots = any(s["servers"] for s in snapshots_of(graded, list(all_checks())))
        self.reference: dict[str, dict[str, Result]] = defaultdict(dict)
        """The results to compare with, by server label and then by key."""
        self.snapshot_edition = newest_edition()
        self.overridden = False
        """Whether the snapshot was approved from a candidate, and so overrides the baseline."""
        for key, result in self.baseline.results.items() if self.baseline else ():
            assert self.baseline
            self.reference[self.baseline.server_of(result)][key] = result
        for snapshot in snapshots_of(graded, [graded.check.name]):
            self._add_snapshot(snapshot)

    def _add_snapshot(self, snapshot: snapshots.Snapshot) -> None:
        """Add a snapshot to the reference, except where the live baseline now does better."""
        edition, check = snapshots.edition(snapshot), self.graded.check
        self.snapshot_edition = min(self.snapshot_edition, edition)
        self.overridden |= bool(snapshot.get(snapshots.OF_A_CANDIDATE))
        outdated = {key for key, own in self.graded.results.items() if own.edition > edition}
        live = self.baseline.results if self.baseline and not self.overridden else {}

        def regresses(before: Result, after: Result) -> bool:
            return any(each.change == "regressed" for each in check.differences(before, after))

        for server, approved in snapshots.results(snapshot).items():
            for key in approved.keys() - outdated:
                old, new = approved[key], live.get(key)
                judged = new and new.status != "unjudged"
                if not (new and judged and regresses(new, old) and not regresses(old, new)):
                    self.reference[server][key] = old

    def _occurs(
        self, difference: Difference, *, fails: bool, undecided: str | None = None
    ) -> Occurrence:
        return Occurrence(difference, self.graded, self.baseline, fails, undecided)

    def _gap(self, reason: str, *, blocking: bool) -> None:
        self.gaps.add(reason, self.graded.deployment.label, blocking=blocking)

    def _before(self, after: Result) -> Result | None:
        return self.reference.get(self.graded.server_of(after), {}).get(after.key)

    def absences(self) -> Iterator[Occurrence]:
        for server, missing in self.graded.absent.items():
            engine = self.graded.deployment.engine.label
            if server in self.graded.our_limits:
                self._gap(f"Not run on {engine}: {missing}.", blocking=False)
                continue
            self._gap(f"Absent: {engine} does not have {missing}.", blocking=False)
            if self.reference.get(server):
                fault = Fault(REMOVED.id, f"{REMOVED.title}: {missing}")
                gone = Result(f"available {server}", "failed", fault=fault, detail=fault.title)
                yield self._occurs(Difference("regressed", fault, None, gone), fails=True)

    def server_faults(self) -> Iterator[Occurrence]:
        for after in self.graded.results.values():
            if after.server_fault:
                yield from self._server_fault(after)

    def results(self) -> Iterator[Occurrence]:
        # If a case regressed, its unjudged or missing results do not block the verdict: the
        # regression is already a finding, which the user may accept.
        regressed = {
            after.case
            for after in self.graded.results.values()
            if after.fault and (before := self._before(after)) and before.status == "ok"
        }
        yield from self.server_faults()
        for after in self.graded.results.values():
            if after.demanded:
                yield from self._demand(after)
            elif after.status == "unjudged":
                yield from self._unjudged(after, explained=after.case in regressed)
            elif not after.server_fault:
                yield from self._judged(after)
        self._note_lacking(regressed)

    def _demand(self, after: Result) -> Iterator[Occurrence]:
        if self.only_drift:
            return
        if after.status == "unjudged":
            self._gap(after.detail, blocking=True)
        elif after.fault:
            yield self._occurs(Difference("still-failing", after.fault, None, after), fails=True)

    def _unjudged(self, after: Result, *, explained: bool) -> Iterator[Occurrence]:
        before = self._before(after)
        lost = before is not None and before.status != "unjudged"
        self._gap(after.detail, blocking=lost and not explained)
        if before and after.seen:
            judged = before if lost and after.seen.partial else before.seen
            yield from self._regression(judged, after.seen)

    def _regression(self, before: Result | None, after: Result) -> Iterator[Occurrence]:
        for found in self.graded.check.differences(before, after) if before else ():
            if found.change == "regressed":
                yield self._occurs(found, fails=True)

    def _before_server_fault(self, after: Result) -> Result | None:
        """Return the reference result to compare a server fault with, or None if it is unknown."""
        before, baseline = self._before(after), self.baseline
        before = before if before and before.status != "unjudged" else None
        trial, answered = next(iter(after.trials), ""), Result(after.key, "ok", after.case)
        if baseline and trial in baseline.items:
            # If a result has several trials, a fault may hit any of them at random.
            own_trial = len(after.trials) == 1 and not self.overridden
            if before is None or (own_trial and trial not in baseline.server_faults):
                return baseline.server_faults.get(trial, answered)
        stored = self.reference.get(self.graded.server_of(after), {}).values()
        if before or baseline or self.only_drift or not stored:
            return before
        if after.edition > self.snapshot_edition:
            return None
        if self.snapshot_edition >= SERVER_FAULTS_EDITION:
            return answered
        return next((each for each in stored if each.fault == after.fault), None)

    def _server_fault(self, after: Result) -> Iterator[Occurrence]:
        assert after.fault
        before = self._before_server_fault(after)
        found = before and results.compare(before, after)
        if found and found.change == "regressed":
            yield self._occurs(found, fails=True)
        elif self.only_drift:
            return
        elif found:
            # A real model gets only plain requests, so a server that fails one is broken.
            broken = not self.graded.deployment.takes_scripts
            yield self._occurs(found, fails=False, undecided=BOTH_BROKEN if broken else None)
        else:
            found = Difference("still-failing", after.fault, None, after)
            fails = not self.compared
            yield self._occurs(found, fails=fails, undecided=None if fails else BASELINE_UNKNOWN)

    def _judged(self, after: Result) -> Iterator[Occurrence]:
        before = self._before(after)
        if before is None:
            yield from self._without_reference(after)
        elif before.status != "unjudged":
            for each in self._differences(before, after):
                if each.change != "still-failing":
                    yield self._occurs(each, fails=each.change == "regressed")
                elif not self.only_drift:
                    unknown = BASELINE_UNKNOWN if before.server_fault else None
                    yield self._occurs(each, fails=False, undecided=unknown)
        elif (
            before.seen
            and before.seen.partial
            and (lost := [*self._regression(before.seen, after)])
        ):
            yield from lost
        elif after.fault:
            found = results.compare(before.seen, after) if before.seen else None
            if found:
                yield self._occurs(found, fails=found.change == "regressed")
            else:
                found = Difference("still-failing", after.fault, None, after)
                yield self._occurs(found, fails=False, undecided=BASELINE_UNKNOWN)
        elif after.value and self._baseline_broke_on(before):
            self._gap("The baseline gave no answer to compare with.", blocking=True)

    def _differences(self, before: Result, after: Result) -> list[Difference]:
        """Beside a snapshot, also find the loss of anything that the baseline has gained since."""
        differences = self.graded.check.differences
        found = list(differences(before, after))
        live = self.baseline.results.get(after.key) if self.baseline else None
        if live is None or live is before or live.status == "unjudged" or self.overridden:
            return found
        known = (*found, *differences(before, live))
        causes = {each.fault.id for each in known if each.change == "regressed"}
        lost = (each for each in differences(live, after) if each.change == "regressed")
        return found + [each for each in lost if each.fault.id not in causes]

    def _baseline_broke_on(self, result: Result) -> bool:
        return bool(self.baseline and self.baseline.server_faults.keys() & result.trials)

    def _without_reference(self, after: Result) -> Iterator[Occurrence]:
        baseline, check = self.baseline, self.graded.check
        if self.only_drift:
            return
        if after.edition > self.snapshot_edition and not baseline:
            self._gap(f"{check.suite}.{after.case} {NEWER}", blocking=False)
            return
        if baseline and self._newer_than_one_run(after):
            return
        excused = baseline and (
            self.graded.server_of(after) in baseline.absent or baseline.problems
        )
        if (self.compared or self.has_snapshots) and after.paired and not excused:
            self._gap(NO_REFERENCE, blocking=True)
        if after.fault:
            found = Difference("still-failing", after.fault, None, after)
            unknown = BASELINE_UNKNOWN if self._baseline_broke_on(after) else None
            # Something that only the candidate supports may have faults, but plain calls must work.
            if excused and check.must_work(after.fault):
                unknown = BASELINE_UNKNOWN
            yield self._occurs(found, fails=not self.compared, undecided=unknown)

    def _newer_than_one_run(self, result: Result) -> bool:
        """Whether one of two merged runs is older than a case. If so, note it as not judged."""
        if newer := result.edition > self.graded.run.header.edition:
            name = f"{self.graded.check.suite}.{result.case}"
            self._gap(f"{name} is newer than one of the recorded runs.", blocking=False)
        return newer

    def _note_lacking(self, explained: set[str]) -> None:
        own, baseline = self.graded, self.baseline
        if (
            baseline
            and not own.problems
            and any(
                before.paired
                and before.status != "unjudged"
                and not before.demanded
                and key not in own.results
                and before.case not in explained
                and baseline.server_of(before) not in own.absent
                and not self._newer_than_one_run(before)
                for key, before in baseline.results.items()
            )
        ):
            name = f"{own.check.suite}.{own.check.name}"
            self._gap(
                f"Results of {name} are missing here, and the baseline has them.", blocking=True
            )
