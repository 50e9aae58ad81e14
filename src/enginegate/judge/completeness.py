"""Reasons why a run with no failing finding is inconclusive: it tested too little."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from enginegate import formats
from enginegate.checks import Context, ledger
from enginegate.checks.jobs import why_left_out
from enginegate.judge import snapshots
from enginegate.judge.comparison import Gaps, snapshots_of
from enginegate.judge.findings import Finding
from enginegate.judge.grading import Graded
from enginegate.model.policy import matches
from enginegate.model.results import REJECTED, Result
from enginegate.model.squares import SQUARES
from enginegate.store.run import Run

Reasons = Iterator[tuple[str, str]]
"""Each reason, with the place that it is about."""


def note(run: Run, graded: list[Graded], findings: list[Finding], gaps: Gaps) -> None:
    for reasons in (
        _undecided(findings),
        _mostly_unanswered(run, graded, findings),
        _nothing_judged(run, graded),
        _stopped_by_our_limits(run, graded),
        _selections_not_judged(run, graded),
        _one_sided(run, graded),
        _untested_demands(run, graded),
    ):
        for reason, place in reasons:
            gaps.add(reason, place, blocking=True)


def _undecided(findings: list[Finding]) -> Reasons:
    for finding in (each for each in findings if each.undecided):
        reason = f"{finding.id} may be a regression: {finding.undecided}. Fix or accept it."
        for occurrence in (each for each in finding.occurrences if each.undecided):
            yield reason, occurrence.graded.deployment.label


def _by_suite(graded: Iterable[Graded]) -> dict[tuple[str, str], list[Graded]]:
    grouped: dict[tuple[str, str], list[Graded]] = defaultdict(list)
    for each in graded:
        grouped[each.deployment.label, each.check.suite].append(each)
    return grouped


def accepted_trials(findings: Sequence[Finding]) -> set[tuple[int, str]]:
    """Return `(id(graded), trial key)` for each trial of an accepted finding."""
    return {
        (id(each.graded), trial)
        for finding in findings
        if finding.accepted
        for each in finding.occurrences
        for trial in each.difference.after.trials
    }


def _mostly_unanswered(run: Run, graded: list[Graded], findings: list[Finding]) -> Reasons:
    """Flag servers that mostly return errors, since comparing them reveals no regression."""
    accepted = accepted_trials(findings)
    for (label, suite), own in _by_suite(graded).items():
        is_baseline = run.plan.is_baseline_of_others(own[0].deployment.engine.label)
        # Users' case files often consist of requests that the baseline fails on.
        if is_baseline and own[0].check.written_by_user:
            continue
        parts: dict[str, list[bool]] = defaultdict(list)
        for each in own:
            for trial, answered in each.answered.items():
                excused, cell = (id(each), trial) in accepted, each.items[trial].cell
                for part in ("", f"{suite}.{each.check.name}", f"the server {cell}"):
                    parts[part].append(answered or excused)
                # A format may rightly reject a scripted mode, so count only server faults.
                if each.deployment.takes_scripts:
                    answered = trial not in each.server_faults
                for mode in each.modes[trial]:
                    parts[f"{suite} with `{mode}`"].append(answered or excused)
        whole = parts.pop("", [])
        if 2 * sum(whole) < len(whole):
            cure = "Fix that, or leave this deployment out."
            yield f"Most requests of {suite} got an error or an empty reply. {cure}", label
        elif not is_baseline:
            broken = (part for part, answers in parts.items() if not any(answers))
            got = "an error" if own[0].deployment.takes_scripts else "an error or an empty reply"
            yield from ((f"Every request of {part} got {got}.", label) for part in broken)
        stored = [s for each in own for s in snapshots_of(each, [each.check.name])]
        if not own[0].check.written_by_user and mostly_errors(stored):
            yield f"The snapshots of {suite} come from a run that mostly failed.", label


def mostly_errors(stored: Iterable[snapshots.Snapshot]) -> bool:
    errors = [
        result.server_fault or bool(result.fault and result.fault.kind in (REJECTED, "call-lost"))
        for snapshot in stored
        for results in snapshots.results(snapshot).values()
        for result in results.values()
    ]
    return 2 * sum(errors) > len(errors)


def _judged(graded: Iterable[Graded]) -> list[Result]:
    return [r for each in graded for r in each.results.values() if r.status != "unjudged"]


def _nothing_judged(run: Run, graded: list[Graded]) -> Reasons:
    if not graded:
        yield "The run holds no test.", str(run.folder)
    for engine in {each.deployment.engine.label for each in graded}:
        if not _judged(each for each in graded if each.deployment.engine.label == engine):
            yield "Nothing could be judged on this engine.", engine
    for (label, suite), own in _by_suite(graded).items():
        if any(not each.absent for each in own) and not _judged(own):
            yield f"Nothing of {suite} could be judged.", label
        for each in own:
            yield from ((reason, label) for reason in each.skipped)
            ungraded = (r for key, r in each.results.items() if key.startswith(ledger.UNGRADED))
            if not _judged([each]) and (result := next(ungraded, None)):
                yield result.detail, label


def _stopped_by_our_limits(run: Run, graded: list[Graded]) -> Reasons:
    """A model or a case that the user named must run, even where our own limit stops it."""
    named = [model.format for model in run.plan.models] not in (formats.defaults(), formats.names())
    ran = {each.deployment.label for each in graded if each.results}
    own_cases = [each for each in graded if each.check.written_by_user]
    sent = {(each.deployment.engine.label, trial) for each in own_cases for trial in each.items}
    for each in (each for each in graded if each.our_limits):
        label, engine = each.deployment.label, each.deployment.engine.label
        if named and label not in ran:
            yield "enginegate cannot run this model on this engine.", label
        elif each.check.written_by_user:
            for item in (item for item in each.recorded if item.server in each.our_limits):
                # Among formats that the user did not name, one that runs a case is enough.
                if named or any((engine, trial) not in sent for trial in item.trials):
                    yield f"Some of your cases were not run: {each.absent[item.server]}.", label


def _selections_not_judged(run: Run, graded: list[Graded]) -> Reasons:
    under_test = [
        g for g in graded if not run.plan.is_baseline_of_others(g.deployment.engine.label)
    ]
    cases = {result.case for result in _judged(under_test)}
    for pattern in run.plan.selected.cases:
        if not any(matches(case, (pattern,)) for case in cases):
            yield "This case was asked for, and could not be judged.", pattern
    for name in run.plan.selected.formats:
        own = [each for each in under_test if each.deployment.model.format == name]
        if under_test and not _judged(own):
            yield "This format was asked for, and could not be judged.", name


def _one_sided(run: Run, graded: list[Graded]) -> Reasons:
    plan, engines = run.plan, {each.deployment.engine.label for each in graded}
    for name in run.header.unmatched:
        yield "Only one of the two runs has these tests.", name
    # For a lone engine, the comparison names each snapshot that is missing.
    unapproved = not run.header.snapshots or (
        len(plan.engines) > 1 and not all(snapshots_of(g, [g.check.name]) for g in graded)
    )
    if engines == {plan.baseline} and unapproved:
        reason = "Only the baseline ran, and it has no snapshot, so nothing was compared."
        yield reason, str(plan.baseline)
    ran = {(each.check.name, each.deployment.label) for each in graded}
    candidates = defaultdict(list)
    for deployment in plan.deployments():
        counterpart, engine = plan.counterpart(deployment), deployment.engine.label
        if counterpart and engine in engines - {plan.baseline}:
            candidates[counterpart.label, engine].append(deployment)
    for each in graded:
        for engine in engines:
            expected = [
                deployment
                for deployment in candidates.get((each.deployment.label, engine), ())
                if not why_left_out(each.check, Context(plan, deployment))
            ]
            if expected and not any((each.check.name, other.label) in ran for other in expected):
                name = f"{each.check.suite}.{each.check.name}"
                yield f"{name} ran on the baseline, and not here.", expected[0].label


def _untested_demands(run: Run, graded: list[Graded]) -> Reasons:
    tested = {
        (g.deployment.label, r.case) for g in graded for r in g.results.values() if r.demanded
    }
    deployments = {each.deployment.label: each.deployment for each in graded}
    for label, deployment in deployments.items():
        if not run.plan.is_baseline_of_others(deployment.engine.label) and any(
            demand.covers(square, deployment) and (label, square.id) not in tested
            for demand in run.plan.demands
            for square in SQUARES
        ):
            yield "A level is demanded, and some of its requests were not run.", label
