"""One engine against its reference, request by request, and the rule that ends in a verdict.

The same code decides when a live run may stop, and judges a recorded one.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

from enginegate.accuracy import statistics
from enginegate.accuracy.scoring import Mark
from enginegate.accuracy.statistics import Interval

Measure = Literal["usable", "calls", "values"]
Verdict = Literal["regressed", "pass", "inconclusive"]

MARKS: dict[Measure, Mark] = {"usable": Mark.USABLE, "calls": Mark.CALLED, "values": Mark.RIGHT}
# A whole run has a 5% chance of a false alarm to spend: so much on looking early, and on the end.
EARLY_ALPHA: dict[Measure, float] = {"usable": 0.015, "calls": 0.0025, "values": 0.0025}
FINAL_ALPHA = 0.03
# Likewise for a false pass. The other half is that of the final 95% interval.
EARLY_PASS_ALPHA = 0.025
# Fewer requests would settle some verdicts, and say too little of the causes.
FEWEST_BEFORE_STOPPING = 100


class Pairs:
    def __init__(self, margin: float, comparisons: int) -> None:
        """`margin` is a fraction. `comparisons` counts all those of the run, which share alpha."""
        self.margin, self.comparisons = margin, comparisons
        self.count = 0
        self.drops: dict[Measure, Counter[Fraction]] = {measure: Counter() for measure in MARKS}
        self.triggers: Counter[tuple[bool, bool]] = Counter()
        self.proven: set[Measure] = set()
        self.at_early_pass: Counter[Fraction] | None = None
        self.complete = False
        """Every request that was planned is in, so a test for a fixed number applies."""

    def add(self, before: Sequence[int], after: Sequence[int]) -> None:
        """The marks of one request's repeats. Requests must come in an order fixed beforehand."""
        both = list(zip(before, after, strict=False))
        self.count += 1
        self.triggers.update((bool(a & Mark.TRIGGERED), bool(b & Mark.TRIGGERED)) for a, b in both)
        known = [bool(marks & Mark.KNOWN) for marks in both[0]]
        # Where the answer is known, fewer calls may be better.
        further: Measure = "values" if all(known) else "calls"
        for measure in ("usable", further):
            mark, drops = int(MARKS[measure]), self.drops[measure]
            lost = sum(bool(a & mark) - bool(b & mark) for a, b in both)
            drops[Fraction(lost, len(both))] += 1
            if lost > 0 and measure not in self.proven:
                capital = statistics.evidence({float(drop): n for drop, n in drops.items()})
                if capital >= self.comparisons / EARLY_ALPHA[measure]:
                    self.proven.add(measure)
        # Every measure must be clear, or stopping would hide a drop that going on would prove.
        bets = (
            statistics.evidence_below(each, self.margin) for each in self.drops.values() if each
        )
        look = self.at_early_pass is None and self.count % 10 == 0
        if look and min(bets) >= 1 / EARLY_PASS_ALPHA:
            self.at_early_pass = self.drops["usable"].copy()

    @property
    def may_stop(self) -> bool:
        return self.count >= FEWEST_BEFORE_STOPPING and bool(self.proven or self.at_early_pass)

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
    """One-sided, and adjusted by Holm's method. After an early stop it only describes."""
    proven: bool
    lost: float | None = None
    gained: float | None = None


@dataclass(frozen=True)
class Decision:
    verdict: Verdict
    changes: dict[Measure, Change]
    largest_drop: float
    """Of the usable rate: the largest that the data do not exclude."""
    requests_needed: int | None = None
    stopped_early: bool = False
    trigger_similarity: dict[str, float | None] | None = None


def decide(every: Sequence[Pairs]) -> list[Decision]:
    """All comparisons of a run at once. Each must have a pair."""
    tests = [(pairs, measure) for pairs in every for measure in MARKS if pairs.drops[measure]]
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
    return Change(count, (lost - gained) / count, interval, p_value, proven, lost, gained)


def _decision(pairs: Pairs, changes: dict[Measure, Change]) -> Decision:
    usable, drops = changes["usable"], pairs.drops["usable"]
    bounds = [statistics.largest_drop_at_any_time(drops, EARLY_PASS_ALPHA)]
    if pairs.complete:
        bounds.append(max(0.0, usable.interval[1]))
    elif pairs.at_early_pass:
        bounds.append(statistics.largest_drop_at_any_time(pairs.at_early_pass, EARLY_PASS_ALPHA))
    verdict, needed = _verdict(changes, min(bounds), pairs.margin), None
    if verdict == "inconclusive":
        lost, gained = (each / pairs.count for each in statistics.lost_and_gained(drops))
        ways = [statistics.requests_to_pass(lost, gained, pairs.margin)]
        if usable.drop > 0:
            discordance = float(sum(drop**2 * n for drop, n in drops.items()) / pairs.count)
            alpha = FINAL_ALPHA / (pairs.comparisons * len(changes))
            ways.append(statistics.requests_to_prove(usable.drop, discordance, alpha))
        needed = max(min(ways), pairs.count + 1)
    return Decision(verdict, changes, min(bounds), needed, not pairs.complete, pairs.similarity)


def _verdict(changes: dict[Measure, Change], largest_drop: float, margin: float) -> Verdict:
    if any(change.proven for change in changes.values()):
        return "regressed"
    return "pass" if largest_drop <= margin else "inconclusive"


class Totals(NamedTuple):
    usable: int
    calls: int
    requests: int


def decide_unpaired(before: Totals, after: Totals, margin: float) -> Decision:
    """Where no rows were kept. A call left in the text then counts as usable, and as no call."""
    changes: dict[Measure, Change] = {}
    measures: tuple[Measure, ...] = ("usable", "calls")
    for measure in measures:
        old, new = ((getattr(side, measure), side.requests) for side in (before, after))
        p_value, drop = min(1.0, 2 * statistics.fisher(old, new)), old[0] / old[1] - new[0] / new[1]
        interval = statistics.newcombe(old, new)
        changes[measure] = Change(after.requests, drop, interval, p_value, p_value <= 0.05)
    largest = max(0.0, changes["usable"].interval[1])
    verdict, needed = _verdict(changes, largest, margin), None
    if verdict == "inconclusive":
        was, now = before.usable / before.requests, after.usable / after.requests
        lost, gained = was * (1 - now), now * (1 - was)
        ways = [statistics.requests_to_pass(lost, gained, margin)]
        if was > now:
            ways.append(statistics.requests_to_prove(was - now, lost + gained, 0.025))
        needed = max(min(ways), after.requests + 1)
    return Decision(verdict, changes, largest, needed)
