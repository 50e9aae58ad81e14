"""The fuzz suite's part of a verdict, from the shrunk inputs that a run has recorded."""

import dataclasses
import itertools
import json
import re
from collections.abc import Iterable, Iterator, Sequence

from enginegate.checks import Context
from enginegate.judge.comparison import BASELINE_UNKNOWN, Gaps, Occurrence
from enginegate.judge.grading import Graded
from enginegate.model.records import Batch, Observation
from enginegate.model.results import SERVER_FAULTS, Difference, Fault, Result
from enginegate.util.hashing import digest

from . import SUITE, facts, grouping, symptoms
from .inputs import FuzzAbout
from .symptoms import Symptom

MOST_TOPICS = 4
LEAST_INPUTS = 50
AMONG_OTHERS = "among-other-requests"


def fault_id(symptom: Symptom, about: FuzzAbout) -> str:
    """Name a cause by its conditions.

    Faults of both engines share an id by their unusual conditions alone, to keep the report short.
    A regression's id has all of them, so that accepting it accepts no more.
    """
    if symptom.is_its_own_cause and not about.among_others:
        return f"{SUITE}.{symptom.kind}"
    by_topics = about.topics and symptom.change != "regressed"
    names = about.topics if by_topics else sorted(about.conditions)
    name = "+".join(re.sub(r"[^\w-]+", "-", each) for each in names) or "any"
    if about.among_others or len(about.topics) > MOST_TOPICS:
        name = f"{AMONG_OTHERS if about.among_others else 'many-conditions'}-{digest(name)[:6]}"
    return f"{SUITE}.{name}.{symptom.family if about.topics else symptom.kind}"


def by_input(observations: Iterable[Observation]) -> Iterator[list[Observation]]:
    return (list(own) for _, own in itertools.groupby(observations, lambda each: each.case.group))


def result(observations: Sequence[Observation], context: Context) -> Result:
    """Return an input's facts. Its findings come of them, and of the baseline's."""
    case, trials = observations[0].case, tuple(each.case.key for each in observations)
    if reason := next((each.skipped for each in observations if each.skipped), None):
        return Result(case.key, "unjudged", case.id, detail=reason, trials=trials)
    own = {"facts": facts.of_input(observations, context), "about": case.about.given()}
    return Result(case.key, "ok", case.id, value=json.dumps(own), trials=trials)


def differences(before: Result | None, after: Result) -> list[Difference]:
    own, old = json.loads(after.value), json.loads(before.value)["facts"] if before else None
    about = FuzzAbout.of(own["about"])
    found: dict[tuple[str, str], Difference] = {}
    conditions = [*about.conditions, *["other requests"] * about.among_others]
    suffix = f" (with {', '.join(conditions)})" if conditions else ""
    for each in symptoms.of_facts(old, own["facts"]):
        if about.shows is None or each.family in about.shows:
            fault = Fault(fault_id(each, about), each.title + suffix)
            shown = dataclasses.replace(after, value="", detail=each.detail)
            rank = Fault(each.kind, "").harm
            difference = Difference(
                each.change, fault, before, shown, values=each.values, rank=rank
            )
            found.setdefault((each.change, fault.id), difference)
    return list(found.values())


def judge(every: Sequence[Graded], gaps: Gaps) -> list[Occurrence]:
    own = {each.deployment.label: each for each in every if each.check.name == SUITE}
    found: list[Occurrence] = []
    for graded in own.values():
        plan, engine = graded.run.plan, graded.deployment.engine.label
        if plan.is_baseline_of_others(engine):
            continue
        other = None if engine == plan.baseline else plan.counterpart(graded.deployment)
        baseline = own.get(other.label) if other else None
        batches = [graded.run.batch(item) for item in graded.recorded]
        if baseline:
            _add_own_side(baseline, batches)
        elif other:
            reason = "The baseline's fuzz tests were not selected, so nothing was compared."
            gaps.add(reason, graded.deployment.label, blocking=True)
            continue
        found += _occurrences(graded, baseline)
        _note_gaps(graded, baseline, gaps)
    return grouping.grouped(found)


def _add_own_side(baseline: Graded, batches: Sequence[Batch]) -> None:
    """The baseline's observations were recorded with the candidate's."""
    context = Context(baseline.run.plan, baseline.deployment)
    for own in by_input(each for batch in batches for each in batch.baseline_observations):
        baseline.results[own[0].case.key] = result(own, context)
        for each in own:
            baseline.show(each.case.key, each)


def _occurrences(graded: Graded, baseline: Graded | None) -> Iterator[Occurrence]:
    for after in (each for each in graded.results.values() if each.value):
        before = baseline.results.get(after.key) if baseline else None
        before = before if before and before.value else None
        lacks = baseline and graded.server_of(after) in baseline.absent
        old = json.loads(before.value)["facts"].get("fault") if before else None
        unknown = baseline and not (before or lacks)
        for difference in differences(before, after):
            if AMONG_OTHERS in difference.fault.id:
                # Its input alone does not show it, so no remedy can be tried on that.
                alone = dataclasses.replace(difference.after, case="")
                difference = dataclasses.replace(difference, before=None, after=alone)
            fails = difference.change == "regressed" or baseline is None
            unanswered = old in SERVER_FAULTS and difference.rank >= len(SERVER_FAULTS)
            undecided = (unknown or unanswered) and difference.change == "still-failing"
            reason = BASELINE_UNKNOWN if undecided else None
            yield Occurrence(difference, graded, baseline, fails, reason)


def _note_gaps(graded: Graded, baseline: Graded | None, gaps: Gaps) -> None:
    accepted_drafts = Context(graded.run.plan, graded.deployment).metrics.drafts_accepted
    for item in graded.recorded:
        batch = graded.run.batch(item)
        on_baseline = baseline is not None and item.server not in baseline.absent
        if on_baseline and batch.absent and not batch.our_limit:
            gaps.add("The baseline can be fuzzed here, and this cannot.", item.cell, blocking=True)
        if not (totals := batch.fuzzed):
            continue
        if totals.interrupted:
            gaps.add("Fuzzing was interrupted.", item.cell, blocking=True)
        elif totals.answered < max(LEAST_INPUTS, totals.inputs / 2):
            reason = "Too few generated inputs got a reply. Fix their errors, or give more minutes."
            gaps.add(reason, item.cell, blocking=not batch.problem)
        elif baseline and not totals.compared:
            reason = "The two engines were not fuzzed together, so they were not compared."
            gaps.add(reason, item.cell, blocking=on_baseline)
        for fault in totals.unconfirmed:
            gaps.add("The fuzzer saw these faults, and they did not show on a fresh server.", fault)
        for fault in totals.frequent:
            reason = "These faults came often under load, and not reliably on a fresh server."
            gaps.add(reason, fault, blocking=True)
        for fault in totals.not_shrunk:
            reason = "There was no time to shrink these faults. Run again, or give more minutes."
            gaps.add(reason, fault, blocking=True)
        if totals.drafted and not batch.counters.get(accepted_drafts):
            gaps.add("Drafts were not tested: the metrics show no accepted one.", item.cell)
