"""The findings in one deployment's rows, each with example requests."""

import heapq
import itertools
from collections.abc import Callable, Iterator
from functools import partial

from enginegate.checks import expectation
from enginegate.judge.comparison import BOTH_BROKEN, Occurrence
from enginegate.model.results import SERVER_FAULTS, Change, Difference, Fault, Result

from .measured import Measured
from .paired import FAULT_IDS, MARKS, Decision, Measure
from .rows import Row
from .scoring import GRID_CAUSES, Mark, score
from .tally import invalid_square, server_fault

MOST_CASES = 50
DROPS: dict[Measure, str] = {
    "usable": "Fewer replies are usable",
    "values": "Fewer replies have the right values",
    "calls": "Fewer requests get a call",
}
NO_ANSWER_BEFORE = "the reference has no answer to those requests either"
INVALID = Fault(
    "accuracy.invalid-admitted", "An invalid call came back where arguments are enforced"
)


def of(own: Measured) -> Iterator[Occurrence]:
    if own.decision and own.gated:
        yield from _drops(own, own.decision, own.gated)
    elif own.alone:
        yield from _too_few_usable(own)
    if not own.graded.run.plan.is_baseline_of_others(own.graded.deployment.engine.label):
        yield from _server_faults(own)
        yield from _invalid_calls(own)


def _first(own: Measured, wanted: Callable[[Row], object]) -> list[Row]:
    return heapq.nsmallest(MOST_CASES, filter(wanted, own.rows()), key=lambda row: row.number)


def _covered(own: Measured, fault_id: str, row: Row, *, regressed: bool = True) -> bool:
    place = fault_id, own.graded.deployment, row.id
    return any(each.covers(*place, regressed=regressed) for each in own.graded.run.plan.accepted)


def _examples(
    own: Measured, fault_id: str, shows: Callable[[bool, Row], bool], is_new: bool
) -> list[Row]:
    """Return example rows of a fault: the unaccepted ones, or else the accepted ones."""
    wanted, covered = partial(shows, is_new), partial(_covered, own, fault_id, regressed=is_new)
    uncovered = _first(own, lambda row: not covered(row) and wanted(row))
    return uncovered or _first(own, wanted)


def _occurrences(
    own: Measured,
    fault: Fault,
    change: Change,
    rows: list[Row],
    *,
    fails: bool,
    undecided: str | None = None,
) -> Iterator[Occurrence]:
    graded, other = own.graded, own.baseline.graded if own.baseline else None
    keys = {row.key for row in rows}
    for row in own.baseline.rows() if own.baseline and keys else ():
        if other and row.key in keys and not (row.key in other.shown and score(row).failure):
            other.show(row.key, row.observation())
    results = []
    for row in rows:
        graded.show(row.key, row.observation())
        detail = f"{failure.cause}: {failure.detail}" if (failure := score(row).failure) else ""
        results.append(Result(row.key, "failed", row.id, fault, detail=detail, trials=(row.key,)))
    for after in results or [Result("totals", "failed", fault=fault)]:
        yield Occurrence(Difference(change, fault, None, after), graded, other, fails, undecided)


def _drops(own: Measured, whole: Decision, gated: Decision) -> Iterator[Occurrence]:
    """Yield the proven drops. They overlap, so only the first unaccepted one fails the run."""
    failing = next((m for m in DROPS if m in gated.changes and gated.changes[m].proven), None)
    for measure in DROPS:
        decision = gated if measure == failing else whole
        if not ((change := decision.changes.get(measure)) and change.proven):
            continue
        rows = _first(own, _loss(own, measure, accepted=False)) if measure == failing else []
        if own.graded.run.plan.accepted and (rows or measure != failing):
            rows += _first(own, _loss(own, measure, accepted=True))
        if measure == failing or rows or measure in own.accepted(""):
            low, high = (100 * each for each in change.interval)
            title = (
                f"{DROPS[measure]}: down {100 * change.drop:.1f} points ({low:.1f} to {high:.1f}) "
                f"on {change.requests:,} requests"
            )
            yield from _occurrences(
                own, Fault(FAULT_IDS[measure], title), "regressed", rows, fails=True
            )


def _loss(own: Measured, measure: Measure, *, accepted: bool) -> Callable[[Row], bool]:
    """Return a test for rows that got worse in `measure`, among accepted or unaccepted rows."""
    mark = MARKS[measure]

    def lost(row: Row) -> bool:
        excused = own.accepted(row.key)
        if (measure in excused) != accepted or (
            not accepted and _covered(own, FAULT_IDS[measure], row)
        ):
            return False
        before = own.pairing.reference(row.key) if own.pairing else None
        if not (before and any(each & mark for each in before)):
            return False
        marks = score(row).marks
        return not marks & mark and (accepted or "usable" not in excused or Mark.USABLE in marks)

    return lost


def _too_few_usable(own: Measured) -> Iterator[Occurrence]:
    least, id = 1 - own.traffic.margin / 100, FAULT_IDS["usable"]

    def unusable(accepted: bool, row: Row) -> bool:
        return _covered(own, id, row) == accepted and bool(score(row).failure)

    for usable, accepted in ((own.unaccepted_usable, False), (own.tally.rate(Mark.USABLE), True)):
        if usable and usable.interval[1] < least:
            rows = _first(own, partial(unusable, accepted))
            if rows or not accepted:
                fault = Fault(id, f"Only {usable} of the replies are usable")
                yield from _occurrences(own, fault, "still-failing", rows, fails=True)
            return


def _server_faults(own: Measured) -> Iterator[Occurrence]:
    """Yield server errors at any rate. They are not regressions if the baseline has some too."""
    if not own.tally.server_errors:
        return
    shared = bool(own.baseline and own.baseline.tally.server_errors)

    def shows(kind: str, is_new: bool, row: Row) -> bool:
        if server_fault(row) != kind:
            return False
        before = own.pairing.reference(row.key) if own.pairing else None
        return is_new == (not shared and bool(before and (own.baseline or all(before))))

    for kind, is_new in itertools.product(SERVER_FAULTS[1:], (True, False)):
        fault = expectation.fault("accuracy", "Some of the requests", kind)
        rows = _examples(own, fault.id, partial(shows, kind), is_new)
        if rows:
            fails, change = is_new or own.alone, _change(is_new)
            undecided = None if fails else BOTH_BROKEN if shared else NO_ANSWER_BEFORE
            yield from _occurrences(own, fault, change, rows, fails=fails, undecided=undecided)


def _invalid_calls(own: Measured) -> Iterator[Occurrence]:
    """Yield invalid calls where arguments are enforced. One is enough, with no statistics."""
    if not any(own.enforced(square) for square, _ in own.tally.invalid):
        return

    def shows(is_new: bool, row: Row) -> bool:
        failure = score(row).failure
        square = failure and invalid_square(row, failure)
        if not (failure and square and own.enforced(square)):
            return False
        # Every engine's grammar ignores some keywords, and either side may hit one by chance.
        shared = failure.cause not in GRID_CAUSES or (
            own.baseline and (square, failure.cause) in own.baseline.tally.invalid
        )
        before = own.pairing.reference(row.key) if own.pairing else None
        was_usable = bool(before and all(marks & Mark.USABLE for marks in before))
        return is_new == (was_usable and not shared)

    for is_new in (True, False):
        if rows := _examples(own, INVALID.id, shows, is_new):
            yield from _occurrences(own, INVALID, _change(is_new), rows, fails=is_new or own.alone)


def _change(is_new: bool) -> Change:
    return "regressed" if is_new else "still-failing"
