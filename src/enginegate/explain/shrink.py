"""Reduce a failing case to the smallest one that fails in the same way."""

import contextlib
import dataclasses
import time
from dataclasses import dataclass

from enginegate.checks import Check, expectation
from enginegate.checks.jobs import Job
from enginegate.explain.reductions import smaller
from enginegate.judge.comparison import Occurrence
from enginegate.judge.findings import Finding
from enginegate.judge.verdict import Judgement
from enginegate.model import flags
from enginegate.model.about import About
from enginegate.model.cases import Call, Case
from enginegate.model.cell import Cell, Deployment
from enginegate.model.records import Batch, Observation, Reproduction
from enginegate.model.results import Difference
from enginegate.runner.recorder import Recorder
from enginegate.schemas.oracle import Oracle, Undecidable
from enginegate.util import progress
from enginegate.util.errors import CouldNotRun, UsageError, suggest

MOST_SECONDS = 600


class _OneCase(Check):
    """Stands in for the finding's own check, which might send further requests."""

    suite = name = "shrink"


@dataclass(frozen=True)
class Shrunk:
    finding: Finding
    deployment: Deployment
    failing: Batch
    passing: Batch | None
    """The baseline's side, for a regression."""
    difference: Difference | None = None
    """What to report where the case's `expect` cannot express it."""
    command: str | None = None
    """The command that shows it then."""
    reproduction: Reproduction | None = None


def choose(judgement: Judgement, wanted: str | None) -> Finding:
    found = {
        each.id: each
        for each in judgement.findings
        if each.change in ("regressed", "still-failing")
    }
    if wanted and wanted not in found:
        raise UsageError(f"The run has no failure {wanted}. {suggest(wanted, found)}")
    if not found:
        raise UsageError(f"{judgement.run.folder}: nothing failed in this run.")
    return found[wanted] if wanted else next(iter(found.values()))


def _self_contained(observation: Observation) -> Case:
    """Return the case with an `expect` that shows the fault without the check that made it."""
    case = observation.case.but(sweep=(), about=About(), record=(), fails_on=())
    if expectation.miss(observation) is None and observation.refusal and len(case.wants) == 1:
        return case.but(expect=case.expect.model_copy(update={"refused": False}))
    return case


def _first_shrinkable_case(finding: Finding) -> tuple[Occurrence, Case, str]:
    for occurrence in finding.occurrences:
        trials = (occurrence.difference.trial, *occurrence.difference.after.trials)
        for observation in map(occurrence.graded.observation, filter(None, trials)):
            if observation and observation.case.wants and not observation.case.path:
                case = _self_contained(observation)
                if miss := expectation.miss(observation.model_copy(update={"case": case})):
                    return occurrence, case, miss.kind
    raise UsageError(
        f"{finding.id} cannot be shrunk: that needs one scripted request with an expected reply."
    )


def _validity(case: Case) -> list[bool] | None:
    """Return whether each want is a valid reply. A reduction must not change this."""
    oracles = {tool.name: Oracle(tool.parameters or {}) for tool in case.tools}

    def valid(call: Call) -> bool:
        return call.name in oracles and oracles[call.name].valid(call.arguments)

    try:
        return [
            all(map(valid, calls))
            for calls in (*(w.calls for w in case.wants), case.expect.calls or ())
        ]
    except Undecidable:
        return None


def shrink(judgement: Judgement, finding: Finding) -> Shrunk:
    occurrence, case, kind = _first_shrinkable_case(finding)
    deployment, plan = (
        occurrence.graded.deployment,
        judgement.run.plan.model_copy(update={"baseline": None, "fresh": True}),
    )
    baseline = (
        occurrence.baseline.deployment
        if occurrence.baseline and finding.change == "regressed"
        else None
    )
    case = case.but(id=finding.id.partition(":")[0], format=(deployment.model.format,))
    validity, deadline = _validity(case), time.monotonic() + MOST_SECONDS

    with contextlib.closing(Recorder()) as failing, contextlib.closing(Recorder()) as passing:

        def attempt(case: Case, where: Deployment) -> Shrunk | None:
            def run(recorder: Recorder, on: Deployment) -> tuple[Batch, str | None]:
                batch = recorder.record(Job(_OneCase(), Cell(on, case.server), 0, (case,)), plan)
                if not batch.observations:
                    return batch, "did not run"
                miss = expectation.miss(batch.observations[0])
                return batch, miss.kind if miss else None

            bad, failure_kind = run(failing, where)
            if failure_kind != kind:
                return None
            good, failure_kind = run(passing, baseline) if baseline else (None, None)
            return Shrunk(finding, where, bad, good) if failure_kind != kind else None

        with progress.step(f"shrinking {finding.id}"):
            best = attempt(case, deployment)
            if best is None:
                raise CouldNotRun(f"{finding.id} did not happen again when its case was run alone.")
            position = 0
            # Keep each reduction that still fails, and stop after a whole round with none.
            fruitless = 0
            while (
                (steps := list(smaller(case)))
                and fruitless < len(steps)
                and time.monotonic() < deadline
            ):
                step = steps[position % len(steps)]
                if _validity(step) == validity and (found := attempt(step, best.deployment)):
                    best, case, fruitless = found, step, 0
                else:
                    position, fruitless = position + 1, fruitless + 1
            for axis in ("engine", "model", "flags"):
                for group in flags.grouped(getattr(deployment, axis).args):
                    best = attempt(case, _without_flag(best.deployment, axis, group)) or best
    return best


def _without_flag(deployment: Deployment, axis: str, dropped: list[str]) -> Deployment:
    holder = getattr(deployment, axis)
    kept = tuple(word for group in flags.grouped(holder.args) if group != dropped for word in group)
    return dataclasses.replace(deployment, **{axis: holder.model_copy(update={"args": kept})})
