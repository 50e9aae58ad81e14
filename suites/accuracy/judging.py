"""The accuracy suite's part of a verdict."""

from collections.abc import Iterator, Sequence

from enginegate.judge.comparison import Gaps, Occurrence
from enginegate.judge.grading import Graded
from enginegate.model.squares import LEVELS
from enginegate.model.traffic import MOST_NAMED_LINES
from enginegate.store.run import Run

from ..enforcement.grading import TABLE, rank
from . import accuracy_findings, paired, reference
from .measured import Measured, tallies_of
from .paired import Measure
from .scoring import Mark
from .tally import Tally

MOST_BAD_LINES = 0.1
MEASURES: dict[Measure, str] = {
    "usable": "usable replies",
    "values": "right values",
    "calls": "calls",
}
OTHER_SAMPLING = "The accuracy snapshot was approved with other sampling settings, and is not used."


def judge(run: Run, every: Sequence[Graded], gaps: Gaps) -> tuple[list[Measured], list[Occurrence]]:
    """Return each deployment's accuracy, the baseline's first, and the faults found."""
    plan = run.plan
    measured = {
        each.deployment.label: Measured(each, tallies_of(each)["sent"], _levels(each, every))
        for each in sorted(every, key=lambda each: each.deployment.engine.label != plan.baseline)
        if "sent" in tallies_of(each)
    }
    marks = {label: each.tally.marks for label, each in measured.items()}
    for pairing in reference.pairings(plan, marks, run.header.snapshots):
        own = measured[pairing.deployment.label]
        own.pairing = pairing
        own.baseline = measured[pairing.baseline.label] if pairing.baseline else None
    _decide(list(measured.values()))
    found: list[Occurrence] = []
    for each in measured.values():
        for reason in _why_no_pass(each, list(measured.values())):
            gaps.add(reason, each.graded.deployment.label, blocking=True)
        _note_limits(each, gaps)
        found += accuracy_findings.of(each)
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


def _decide(measured: Sequence[Measured]) -> None:
    with_pairs = []
    for own in measured:
        if (pairing := own.pairing) is None:
            continue
        own.against = pairing.baseline.engine.label if pairing.baseline else "the snapshot"
        if pairing.baseline and pairing.approved:
            own.against = f"the snapshot and {own.against}"
        if own.baseline and (own.tally.only_totals or own.baseline.tally.only_totals):
            sides = _totals(own.baseline.tally), _totals(own.tally)
            own.decision = paired.decide_unpaired(*sides, pairing.pairs.margin)
            own.gated = paired.decide_unpaired(*sides, pairing.pairs.margin, own.accepted(""))
            continue
        pairing.advance()
        if pairing.pairs.count:
            with_pairs.append((own, pairing))
    decisions = paired.decide([pairing.pairs for _, pairing in with_pairs])
    gated = decisions
    if any(pairing.acceptances for _, pairing in with_pairs):
        gated = paired.decide([pairing.gated for _, pairing in with_pairs])
    for (own, _), *both in zip(with_pairs, decisions, gated, strict=True):
        own.decision, own.gated = both


def _totals(tally: Tally) -> paired.Totals:
    valid = tally.rate(Mark.VALID)
    usable = (valid.hits if valid else 0) + tally.finishes["stop"]
    return paired.Totals(usable, tally.finishes["tool_calls"], tally.requests)


def _why_no_pass(own: Measured, every: Sequence[Measured]) -> Iterator[str]:
    plan, deployment, traffic = own.graded.run.plan, own.graded.deployment, own.traffic
    if len(traffic.bad_lines) > MOST_BAD_LINES * traffic.count:
        yield f"{len(traffic.bad_lines):,} lines are bad, and only {traffic.count:,} are requests."
    if lacking := _lacking_rows(own, every):
        yield f"The run lacks {lacking:,} of its rows, and did not stop early with a verdict."
    # A timeout is not a finding, since we set the limit. It may be a hang, so it blocks a pass.
    late = own.tally.counts["timed_out"]
    if late and not (
        plan.is_baseline_of_others(deployment.engine.label) or _accepts_time_outs(own)
    ):
        yield f"{late:,} requests got no whole reply in time. Raise --timeout, or look for a hang."
    if own.gated and own.gated.verdict == "inconclusive":
        measure, change = max(own.gated.changes.items(), key=lambda each: each[1].largest_drop)
        yield (
            f"Accuracy is undecided: a drop of {100 * change.largest_drop:.1f} points in "
            f"{MEASURES[measure]} is not excluded, and the margin is {traffic.margin:g}. If the "
            f"rates stay as they are, about {own.gated.requests_needed:,} requests would settle it."
        )
    if own.decision:
        yield from _reference_problems(own)
    elif own.alone and not own.snapshots:
        usable, least = own.unaccepted_usable, 1 - traffic.margin / 100
        if usable and usable.interval[0] < least <= usable.interval[1]:
            yield (
                f"Accuracy is undecided: {usable} of the replies are usable, and a pass must "
                f"exclude a rate below {least:.1%}. Send more requests, or widen --margin."
            )
    elif (
        own.snapshots
        and not plan.is_baseline_of_others(deployment.engine.label)
        and not own.pairing
    ):
        yield OTHER_SAMPLING
    elif not plan.is_baseline_of_others(deployment.engine.label):
        yield "No request of the accuracy suite has a reply of the baseline or of a snapshot."


def _accepts_time_outs(own: Measured) -> bool:
    """Whether the baseline timed out too. Timeouts then just count against the usable rate."""
    return bool(own.baseline and own.baseline.tally.counts["timed_out"])


def _lacking_rows(own: Measured, every: Sequence[Measured]) -> int:
    deployment, traffic = own.graded.deployment, own.traffic
    if deployment.engine.source.kind == "recording" or own.graded.problems:
        return 0
    pairings = [e.pairing for e in every if e.pairing and (e is own or e.baseline is own)]
    settled = pairings and all(pairing.gated.may_stop for pairing in pairings)
    # Where two runs are compared, each sent its own requests.
    if own.tally.marks.complete or (settled and traffic.may_stop_on(deployment.evidence)):
        return 0
    return max(1, traffic.count * traffic.repeats - own.tally.requests)


def _reference_problems(own: Measured) -> Iterator[str]:
    """Yield reasons to distrust the reference: it answered other requests, or mostly failed."""
    pairing, other = own.pairing, own.baseline and own.baseline.tally
    assert pairing
    if other and (own.tally.only_totals or other.only_totals):
        usable, count = _totals(other).usable, other.requests
        if own.tally.requests != count:
            yield f"The two sides have {count:,} and {own.tally.requests:,} requests."
    else:
        known = [marks for key in own.tally.marks.by_key if (marks := pairing.reference(key))]
        usable, count = sum(m & Mark.USABLE for each in known for m in each), sum(map(len, known))
        for side, tally in (("the baseline", own.tally), ("the candidate", other)):
            alone = len(tally.marks.by_key) - len(known) if tally else 0
            if alone > 0 and pairing.pairs.complete:
                yield f"{alone:,} requests have no reply of {side} to compare with."
        if not pairing.pairs.complete and not pairing.gated.may_stop and own.tally.marks.complete:
            yield "The baseline did not answer all of the requests."
    if 2 * usable < count:
        yield f"Most replies of {own.against} are not usable, so it cannot be the reference."


def _note_limits(own: Measured, gaps: Gaps) -> None:
    label, tally, traffic = own.graded.deployment.label, own.tally, own.traffic
    if own.decision and any(each.get("sampling") != traffic.sampling for each in own.snapshots):
        gaps.add(OTHER_SAMPLING, label)
    if tally.only_totals:
        gaps.add("A summary has no rows: the test is unpaired, and blind to unparsed calls.", label)
    if count := tally.counts["undecidable"]:
        gaps.add(f"{count:,} replies call a tool whose schema cannot be applied.", label)
    if not own.levels and any(not own.enforced(square) for square, _ in tally.invalid):
        reason = "An invalid call counted as a fault only under `strict`. Add --suite enforcement."
        gaps.add(reason, label)
    if own.graded.deployment.evidence == "scripted":
        rate = f"{traffic.slip_rate:g}%"
        gaps.add(f"The scripted model wants an invalid call on a set {rate} of requests.", label)
    for line in traffic.bad_lines[:MOST_NAMED_LINES]:
        gaps.add(f"{len(traffic.bad_lines):,} bad lines were skipped.", line)
