"""The accuracy suite's part of a verdict."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from enginegate.accuracy import paired, reference
from enginegate.accuracy.paired import MARKS, Decision, Measure
from enginegate.accuracy.reference import Pairing
from enginegate.accuracy.rows import Row, read_rows
from enginegate.accuracy.scoring import GRID_CAUSES, Failure, Mark, score
from enginegate.accuracy.tally import Tally
from enginegate.accuracy.traffic import MOST_NAMED_LINES
from enginegate.grid.check import TABLE, rank
from enginegate.grid.squares import LEVELS, Square
from enginegate.judge.comparison import Gaps, Occurrence
from enginegate.judge.grading import Graded
from enginegate.judge.results import Change, Difference, Fault, Result
from enginegate.runs.store import Run

MOST_CASES = 50
MOST_UNPAIRED = 0.1
DROPS: dict[Measure, tuple[str, str]] = {
    "usable": ("accuracy.usable-rate", "Fewer replies are usable"),
    "values": ("accuracy.wrong-values", "Fewer replies have the right values"),
    "calls": ("accuracy.fewer-calls", "Fewer requests get a call"),
}
INVALID = Fault(
    "accuracy.invalid-admitted", "An invalid call came back where arguments are enforced"
)
SERVER_ERROR = Fault("accuracy.server-error", "Requests fail with HTTP 500")


@dataclass
class Measured:
    """One deployment's accuracy."""

    graded: Graded
    tally: Tally
    levels: dict[tuple[str, str], str] = field(default_factory=dict)
    """The squares of its grid, as far as the run measured them."""
    against: str | None = None
    decision: Decision | None = None

    def enforced(self, square: Square) -> bool:
        return self.levels.get(square, square.promised) == "arguments"


def judge(run: Run, every: Sequence[Graded], gaps: Gaps) -> tuple[list[Measured], list[Occurrence]]:
    """Those of the baseline come first."""
    plan = run.plan
    measured = {
        each.deployment.label: Measured(each, each.tallies["sent"], _levels(each, every))
        for each in sorted(every, key=lambda each: each.deployment.engine.label != plan.baseline)
        if "sent" in each.tallies
    }
    marks = {label: each.tally.marks for label, each in measured.items()}
    pairings = {
        p.deployment.label: p for p in reference.pairings(plan, marks, run.header.snapshots)
    }
    _decide(run, measured, list(pairings.values()))
    found: list[Occurrence] = []
    for label, each in measured.items():
        pairing = pairings.get(label)
        baseline = measured[pairing.baseline.label] if pairing and pairing.baseline else None
        _note_gaps(run, each, pairing, gaps)
        if pairing and each.decision:
            _note_unlike_sides(each, pairing, baseline, gaps)
        if pairing and each.decision:
            found += _drops(each, pairing, baseline)
        elif plan.counterpart(each.graded.deployment) is None and not pairing:
            found += _on_its_own(run, each, gaps)
        if not plan.is_yardstick(each.graded.deployment.engine.label):
            found += _broken_contracts(run, each, pairing, baseline)
    return list(measured.values()), found


def _levels(graded: Graded, every: Sequence[Graded]) -> dict[tuple[str, str], str]:
    (item,) = graded.recorded
    levels: dict[tuple[str, str], str] = {}
    for other in (each for each in every if each.deployment is graded.deployment):
        for mark in filter(None, (result.mark for result in other.results.values())):
            if mark.table in (TABLE, f"{TABLE} {item.server}") and mark.text in LEVELS:
                square = mark.row, mark.column
                levels[square] = min(levels.get(square, mark.text), mark.text, key=rank)
    return levels


def _decide(run: Run, measured: dict[str, Measured], pairings: Sequence[Pairing]) -> None:
    with_pairs = []
    for pairing in pairings:
        own = measured[pairing.deployment.label]
        own.against = pairing.baseline.engine.label if pairing.baseline else "the snapshot"
        if pairing.baseline and pairing.approved:
            own.against = f"the snapshot and {own.against}"
        sides = [
            measured[side.label].tally for side in (pairing.baseline, pairing.deployment) if side
        ]
        if len(sides) == 2 and any(side.only_totals for side in sides):
            before, after = map(_totals, sides)
            own.decision = paired.decide_unpaired(before, after, pairing.pairs.margin)
            continue
        pairing.advance()
        if pairing.pairs.count:
            with_pairs.append(pairing)
    decisions = paired.decide([pairing.pairs for pairing in with_pairs])
    for pairing, decision in zip(with_pairs, decisions, strict=True):
        measured[pairing.deployment.label].decision = decision


def _totals(tally: Tally) -> paired.Totals:
    valid = tally.rate(Mark.VALID)
    usable = (valid.hits if valid else 0) + tally.finishes["stop"]
    return paired.Totals(usable, tally.finishes["tool_calls"], tally.requests)


def _note_gaps(run: Run, measured: Measured, pairing: Pairing | None, gaps: Gaps) -> None:
    plan, deployment, decision = run.plan, measured.graded.deployment, measured.decision
    traffic, label, tally = plan.traffic, deployment.label, measured.tally
    assert traffic
    if decision and decision.verdict == "inconclusive":
        gaps.add(
            f"Accuracy is undecided: a drop of {100 * decision.largest_drop:.1f} points is not "
            f"excluded, and the margin is {traffic.margin:g}. If the rates stay as they are, about "
            f"{decision.requests_needed:,} requests would settle it.",
            label,
            blocking=True,
        )
    snapshots = reference.snapshots_of(plan, deployment, run.header.snapshots)
    if any(each.get("sampling") != traffic.sampling for each in snapshots):
        reason = "The accuracy snapshot was approved with other sampling settings, and is not used."
        gaps.add(reason, label, blocking=not decision)
    compared = pairing or (
        plan.counterpart(deployment) and deployment.engine.label != plan.baseline
    )
    if compared and not decision:
        reason = "No request of the accuracy suite has a reply of the baseline or of a snapshot."
        gaps.add(reason, label, blocking=True)
    usable = tally.rate(Mark.USABLE)
    if decision and decision.verdict == "pass" and usable and usable.value < traffic.margin / 100:
        reason = "Hardly any reply is usable on either side, so accuracy could not have fallen."
        gaps.add(reason, label, blocking=True)
    if tally.only_totals:
        gaps.add("A summary has no rows: the test is unpaired, and blind to unparsed calls.", label)
    if count := tally.counts["undecidable"]:
        gaps.add(f"{count:,} replies call a tool whose schema cannot be applied.", label)
    if not measured.levels and any(not measured.enforced(square) for square, _ in tally.invalid):
        reason = "Single invalid calls were held only against `strict`. Add --suite enforcement."
        gaps.add(reason, label)
    if deployment.evidence == "scripted":
        gaps.add(f"The scripted model slips on a set {traffic.slip_rate:g}% of requests.", label)
    for line in traffic.bad_lines[:MOST_NAMED_LINES]:
        gaps.add(f"{len(traffic.bad_lines):,} bad lines were skipped.", line)


def _note_unlike_sides(
    measured: Measured, pairing: Pairing, baseline: Measured | None, gaps: Gaps
) -> None:
    """A pass is worth little where the two sides did not answer the same requests."""
    label, own, other = pairing.deployment.label, measured.tally, baseline and baseline.tally
    if other and 2 * other.counts["failed"] > other.requests:
        gaps.add(
            "Most of the baseline's requests failed, so it is no measure.", label, blocking=True
        )
    if other and (own.only_totals or other.only_totals):
        if own.requests != other.requests:
            reason = f"The two sides have {other.requests:,} and {own.requests:,} requests."
            gaps.add(reason, label, blocking=True)
    elif pairing.pairs.complete:
        paired_count = pairing.pairs.count
        for side, tally in (("the baseline", own), ("the candidate", other)):
            if tally and (alone := len(tally.marks.by_key) - paired_count):
                reason = f"{alone:,} requests have no reply of {side} to compare with."
                gaps.add(reason, label, blocking=alone > MOST_UNPAIRED * paired_count)


def _occurrences(
    measured: Measured,
    fault: Fault,
    change: Change,
    rows: Iterable[tuple[Row, Failure | None]],
    *,
    fails: bool,
    baseline: Measured | None = None,
) -> Iterator[Occurrence]:
    graded, listed = measured.graded, list(rows)
    other = baseline.graded if baseline else None
    if other:
        keys = {row.key for row, _ in listed}
        for row in read_rows(graded.run.rows(other.deployment.label)):
            if (
                row.key in keys
                and row.arm == "sent"
                and not (row.key in other.shown and score(row).failure)
            ):
                other.show(row.key, row.observation())
    for row, failure in listed:
        graded.show(row.key, row.observation())
        detail = f"{failure.cause}: {failure.detail}" if failure else ""
        after = Result(row.key, "failed", row.id, fault, detail=detail, trials=(row.key,))
        yield Occurrence(Difference(change, fault, None, after), graded, other, fails)
    if not listed:
        totals = Result("totals", "failed", fault=fault)
        yield Occurrence(Difference(change, fault, None, totals), graded, other, fails)


def _drops(measured: Measured, pairing: Pairing, baseline: Measured | None) -> Iterator[Occurrence]:
    """An unusable reply also has no right values, so only the first drop is a finding."""
    assert measured.decision
    changes = measured.decision.changes
    measure = next((m for m in DROPS if m in changes and changes[m].proven), None)
    if measure is None:
        return
    change, (id, title) = changes[measure], DROPS[measure]
    low, high = (100 * each for each in change.interval)
    title += (
        f": down {100 * change.drop:.1f} points ({low:.1f} to {high:.1f}) "
        f"on {change.requests:,} requests"
    )
    lost: list[tuple[Row, Failure | None]] = []
    for row in read_rows(measured.graded.run.rows(measured.graded.deployment.label)):
        before = pairing.reference(row.key) if row.arm == "sent" else None
        had = before and any(each & MARKS[measure] for each in before)
        if had and not (outcome := score(row)).marks & MARKS[measure]:
            lost.append((row, outcome.failure))
            lost.sort(key=lambda each: each[0].number)
            del lost[MOST_CASES:]
    yield from _occurrences(
        measured, Fault(id, title), "regressed", lost, fails=True, baseline=baseline
    )


def _on_its_own(run: Run, measured: Measured, gaps: Gaps) -> Iterator[Occurrence]:
    assert run.plan.traffic
    tally, least = measured.tally, 1 - run.plan.traffic.margin / 100
    usable = tally.rate(Mark.USABLE)
    if usable and usable.interval[1] < least:
        fault = Fault(DROPS["usable"][0], f"Only {usable} of the replies are usable")
        rows = [each for cause, _ in tally.causes.most_common() for each in tally.examples[cause]]
        yield from _occurrences(measured, fault, "still-failing", rows, fails=True)
    else:
        reason = f"With no baseline, accuracy fails only if it is proven to be below {least:.1%}."
        gaps.add(reason, measured.graded.deployment.label)
    if tally.server_errors:
        yield from _occurrences(
            measured, SERVER_ERROR, "still-failing", tally.server_errors, fails=True
        )


def _broken_contracts(
    run: Run, measured: Measured, pairing: Pairing | None, baseline: Measured | None
) -> Iterator[Occurrence]:
    """No statistics are needed here: a grammar that holds admits no invalid call at all."""
    alone = not pairing and run.plan.counterpart(measured.graded.deployment) is None
    for (square, cause), rows in measured.tally.invalid.items():
        if not measured.enforced(square):
            continue
        # Grammars ignore some keywords on every engine, and which side meets one is chance.
        shared = cause not in GRID_CAUSES or (
            baseline and (square, cause) in baseline.tally.invalid
        )
        marks = [pairing.reference(row.key) if pairing else None for row, _ in rows]
        new = not shared and any(each and all(m & Mark.USABLE for m in each) for each in marks)
        change: Change = "regressed" if new else "still-failing"
        yield from _occurrences(
            measured, INVALID, change, rows, fails=new or alone, baseline=baseline
        )
