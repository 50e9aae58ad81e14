"""What an engine's replies are compared with: the baseline's, or the approved snapshot."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from enginegate.judge.snapshots import OF_A_CANDIDATE
from enginegate.model.cell import Deployment
from enginegate.model.plan import Plan
from enginegate.model.policy import Acceptance

from . import SUITE
from .paired import FAULT_IDS, Measure, Pairs
from .scoring import Mark
from .tally import Marks

NO_MARKS = "failed"


def stored(marks: bytes) -> list[str]:
    """Convert marks, the bit flags that score a reply, to a string of names for each repeat."""
    return [" ".join(str(m.name).lower() for m in Mark(each)) or NO_MARKS for each in marks]


def approved(snapshot: Mapping[str, Any]) -> dict[str, bytes]:
    """Read the marks of each request from a snapshot. This is the inverse of `stored`."""

    def marks(words: str) -> int:
        return sum(Mark[word.upper()] for word in words.split() if word != NO_MARKS)

    return {key: bytes(map(marks, each)) for key, each in snapshot.get("requests", {}).items()}


def accepted(
    acceptances: Sequence[Acceptance], deployment: Deployment, marks: Marks, key: str
) -> list[Measure]:
    """The measures in which a drop is accepted, for every request that has this key."""
    ids = marks.ids.get(key, {""}) if marks.ids else {""}
    return [
        measure
        for measure, fault_id in FAULT_IDS.items()
        if all(any(each.covers(fault_id, deployment, id) for each in acceptances) for id in ids)
    ]


@dataclass
class Pairing:
    deployment: Deployment
    own: Marks
    baseline: Deployment | None
    of_baseline: Marks | None
    approved: dict[str, bytes]
    acceptances: Sequence[Acceptance] = ()
    pairs: Pairs = field(init=False)
    gated: Pairs = field(init=False)
    """`pairs`, without what the user has accepted. The verdict is based on these."""
    _next: int = 0

    def reference(self, key: str) -> bytes | None:
        return self.approved.get(key) or (self.of_baseline and self.of_baseline.whole(key)) or None

    def advance(self) -> None:
        """Take requests in the order of their keys, as far as both sides have answered."""
        while self._next < len(self.own.in_order):
            key = self.own.in_order[self._next]
            if before := self.reference(key):
                self.pairs.add(before, self.own.by_key[key])
                if self.gated is not self.pairs:
                    measures = accepted(self.acceptances, self.deployment, self.own, key)
                    self.gated.add(before, self.own.by_key[key], measures)
            elif self.of_baseline and not self.of_baseline.complete:
                return
            self._next += 1
        self.pairs.complete = self.gated.complete = self.own.complete


def pairings(
    plan: Plan, marks: Mapping[str, Marks], snapshots: Mapping[str, Mapping[str, Any]]
) -> list[Pairing]:
    """Pair each deployment with its reference. `marks` is keyed by deployment label."""
    found = list(_pairings(plan, marks, snapshots))
    for pairing in found:
        assert plan.traffic
        pairing.pairs = pairing.gated = Pairs(plan.traffic.margin / 100, len(found))
        pairing.acceptances = [each for each in plan.accepted if each.id.startswith(SUITE)]
        if pairing.acceptances:
            pairing.gated = Pairs(plan.traffic.margin / 100, len(found))
    return found


def snapshots_of(
    plan: Plan, deployment: Deployment, snapshots: Mapping[str, Mapping[str, Any]]
) -> list[Mapping[str, Any]]:
    sources = filter(None, (plan.counterpart(deployment), deployment))
    names = dict.fromkeys(f"{source.setting}.{SUITE}" for source in sources)
    return [snapshots[name] for name in names if name in snapshots]


def _pairings(
    plan: Plan, marks: Mapping[str, Marks], snapshots: Mapping[str, Mapping[str, Any]]
) -> Iterator[Pairing]:
    for deployment in (each for each in plan.deployments() if each.label in marks):
        assert plan.traffic
        other = plan.counterpart(deployment)
        if not other or deployment.engine.label == plan.baseline or other.label not in marks:
            other = None
        known: dict[str, bytes] = {}
        for snapshot in snapshots_of(plan, deployment, snapshots):
            # Use the live baseline, unless there is none or the snapshot is of a candidate.
            wins = other is None or snapshot.get(OF_A_CANDIDATE)
            if wins and snapshot.get("sampling") == plan.traffic.sampling:
                known |= approved(snapshot)
        if other or known:
            of_other = marks[other.label] if other else None
            yield Pairing(deployment, marks[deployment.label], other, of_other, known)
