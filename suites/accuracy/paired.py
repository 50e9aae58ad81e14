"""One engine against its reference, request by request, and the rule that ends in a verdict.

The same code decides when a live run may stop, and judges a recorded one.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

from . import statistics
from .scoring import Mark
from .statistics import Interval

Measure = Literal["usable", "calls", "values"]
Verdict = Literal["regressed", "pass", "inconclusive"]

MARKS: dict[Measure, Mark] = {"usable": Mark.USABLE, "calls": Mark.CALLED, "values": Mark.RIGHT}
FAULT_IDS: dict[Measure, str] = {
    "usable": "accuracy.usable-rate",
    "values": "accuracy.wrong-values",
    "calls": "accuracy.fewer-calls",
}
# A run's 5% false-alarm rate is split between the early looks and the final test.
EARLY_ALPHA: dict[Measure, float] = {"usable": 0.015, "calls": 0.0025, "values": 0.0025}
FINAL_ALPHA = 0.03
# Half of the 5% false-pass rate. The other half goes to the final 95% interval.
EARLY_PASS_ALPHA = 0.025
# Fewer requests could settle some verdicts, but would give too few examples of the causes.
FEWEST_BEFORE_STOPPING = 100


class Pairs:
    def __init__(self, margin: float, comparisons: int) -> None:
        """`margin` is a fraction. `comparisons` counts all those of the run, which share alpha."""
        self.margin, self.comparisons = margin, comparisons
        self.count = 0
        self.drops: dict[Measure, Counter[Fraction]] = {measure: Counter() for measure in MARKS}
        self.triggers: Counter[tuple[bool, bool]] = Counter()
        self.proven: set[Measure] = set()
        self.at_early_pass: dict[Measure, Counter[Fraction]] | None = None
        self._some_unknown = False
        self.complete = False
        """Whether all planned requests are in, so that a fixed-sample test applies."""

    def add(
        self, before: Sequence[int], after: Sequence[int], accepted: Collection[Measure] = ()
    ) -> None:
        """Add the marks of one request's repeats. Requests must come in a predetermined order.

        The request is left out of the `accepted` measures.
        """
        both = list(zip(before, after, strict=False))
        self.count += 1
        self.triggers.update((bool(a & Mark.TRIGGERED), bool(b & Mark.TRIGGERED)) for a, b in both)
        known = all(marks & Mark.KNOWN for marks in both[0])
        if "usable" in accepted:  # an unusable reply would count again, as lost values or calls
            both = [(a, b) for a, b in both if a & b & Mark.USABLE]
        for measure in MARKS if both else ():
            if measure in accepted or (measure == "values" and not known):
                continue
            mark, drops = int(MARKS[measure]), self.drops[measure]
            lost = sum(bool(a & mark) - bool(b & mark) for a, b in both)
            if measure == "calls":
                # Where the answer is known, fewer calls may be better, and `values` says so.
                lost, self._some_unknown = 0 if known else lost, self._some_unknown or not known
            drops[Fraction(lost, len(both))] += 1
            if lost > 0 and measure not in self.proven:
                e_value = statistics.evidence({float(drop): n for drop, n in drops.items()})
                if e_value >= self.comparisons / EARLY_ALPHA[measure]:
                    self.proven.add(measure)
        # Every measure must pass, or stopping early could hide a drop that more data would prove.
        bets = (statistics.evidence_below(self.drops[m], self.margin) for m in self.measures)
        look = not self._passed_early and self.count % 10 == 0
        if look and min(bets, default=0) >= 1 / EARLY_PASS_ALPHA:
            self.at_early_pass = {m: self.drops[m].copy() for m in self.measures}

    @property
    def measures(self) -> list[Measure]:
        """The measures to which at least one request contributes."""
        return [m for m in MARKS if self.drops[m] and (m != "calls" or self._some_unknown)]

    @property
    def _passed_early(self) -> bool:
        return self.at_early_pass is not None and self.at_early_pass.keys() >= set(self.measures)

    @property
    def may_stop(self) -> bool:
        return self.count >= FEWEST_BEFORE_STOPPING and bool(self.proven or self._passed_early)

    @property
    def similarity(self) -> dict[str, float | None]:
        """K2-Vendor-Verifier's precision, recall and F1 of triggering."""
        both, only_before, only_after = (
            self.triggers[each] for each in ((True, True), (True, False), (False, True))
        )
        ratios = {
            "precision": (both, both + only_after),
            "recall": (both, both + only_before),
            "f1": (2 * both, 2 * both + only_before + only_after),
        }
        return {name: part / whole if whole else None for name, (part, whole) in ratios.items()}


@dataclass(frozen=True)
class Change:
    requests: int
    drop: float
    interval: Interval
    p_value: float
    """One-sided, and adjusted by Holm's method. After an early stop it is only descriptive."""
    proven: bool
    lost: float | None = None
    gained: float | None = None
    largest_drop: float = 0
    """The largest drop that the data do not rule out."""


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    changes: dict[Measure, Change]
    largest_drop: float
    """The largest drop that the data do not rule out, in any measure."""
    requests_needed: int | None = None
    stopped_early: bool = False
    trigger_similarity: dict[str, float | None] | None = None


def decide(every: Sequence[Pairs]) -> list[Decision]:
    """Decide all of a run's comparisons together. Each needs at least one paired request."""
    tests = [(pairs, measure) for pairs in every for measure in pairs.measures]
    chances = statistics.holm([statistics.sign_flip(pairs.drops[m]) for pairs, m in tests])
    adjusted = dict(zip(tests, chances, strict=True))
    return [
        _decision(pairs, {m: _change(pairs, m, adjusted[p, m]) for p, m in tests if p is pairs})
        for pairs in every
    ]


def _change(pairs: Pairs, measure: Measure, p_value: float) -> Change:
    count = pairs.drops[measure].total()
    lost, gained = statistics.lost_and_gained(pairs.drops[measure])
    proven = measure in pairs.proven or (pairs.complete and p_value <= FINAL_ALPHA)
    interval = statistics.tango(lost, gained, count)
    bounds = [statistics.largest_drop_at_any_time(pairs.drops[measure], EARLY_PASS_ALPHA)]
    if pairs.complete:
        bounds.append(max(0.0, interval[1]))
    elif early := (pairs.at_early_pass or {}).get(measure):
        bounds.append(statistics.largest_drop_at_any_time(early, EARLY_PASS_ALPHA))
    drop = (lost - gained) / count
    return Change(count, drop, interval, p_value, proven, lost, gained, min(bounds))


def _decision(pairs: Pairs, changes: dict[Measure, Change]) -> Decision:
    largest = max((change.largest_drop for change in changes.values()), default=0.0)
    verdict, needed = _verdict(changes, largest, pairs.margin), None
    if verdict == "inconclusive":
        undecided = (m for m, change in changes.items() if change.largest_drop > pairs.margin)
        needed = max(
            pairs.count + 1, *(_requests_needed(pairs, m, len(changes)) for m in undecided)
        )
    return Decision(verdict, changes, largest, needed, not pairs.complete, pairs.similarity)


def _requests_needed(pairs: Pairs, measure: Measure, tests: int) -> int:
    drops = pairs.drops[measure]
    count = drops.total()
    lost, gained = (each / count for each in statistics.lost_and_gained(drops))
    ways = [statistics.requests_to_pass(lost, gained, pairs.margin)]
    if lost > gained:
        discordance = float(sum(drop**2 * n for drop, n in drops.items()) / count)
        alpha = FINAL_ALPHA / (pairs.comparisons * tests)
        ways.append(statistics.requests_to_prove(lost - gained, discordance, alpha))
    return min(ways) * pairs.count // count


def _verdict(changes: dict[Measure, Change], largest_drop: float, margin: float) -> Verdict:
    if any(change.proven for change in changes.values()):
        return "regressed"
    return "pass" if largest_drop <= margin else "inconclusive"


class Totals(NamedTuple):
    usable: int
    calls: int
    requests: int


def decide_unpaired(
    before: Totals, after: Totals, margin: float, accepted: Collection[Measure] = ()
) -> Decision:
    """Decide from totals alone. An unparsed call then counts as usable, and not as a call."""
    changes: dict[Measure, Change] = {}
    needed = [after.requests + 1]
    measures: tuple[Measure, ...] = ("usable", "calls")
    for measure in (each for each in measures if each not in accepted):
        old, new = ((getattr(side, measure), side.requests) for side in (before, after))
        was, now = old[0] / old[1], new[0] / new[1]
        p_value, interval = min(1.0, 2 * statistics.fisher(old, new)), statistics.newcombe(old, new)
        largest = max(0.0, interval[1])
        changes[measure] = Change(
            after.requests, was - now, interval, p_value, p_value <= 0.05, largest_drop=largest
        )
        if largest > margin:
            lost, gained = was * (1 - now), now * (1 - was)
            ways = [statistics.requests_to_pass(lost, gained, margin)]
            if was > now:
                ways.append(statistics.requests_to_prove(was - now, lost + gained, 0.025))
            needed.append(min(ways))
    largest = max((change.largest_drop for change in changes.values()), default=0.0)
    verdict = _verdict(changes, largest, margin)
    return Decision(verdict, changes, largest, max(needed) if verdict == "inconclusive" else None)
