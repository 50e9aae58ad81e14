"""The overhead suite's part of a verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from enginegate.judge.comparison import Gaps, Occurrence
from enginegate.judge.grading import Graded
from enginegate.model.records import Timing
from enginegate.model.results import Difference, Fault, Result

from . import SUITE, probes
from .ratios import Ratio, ratio

SLOWER = Fault("overhead.slower", "The engine is slower")


@dataclass(frozen=True)
class Figure:
    name: str
    milliseconds: float
    baseline_milliseconds: float | None = None
    ratio: Ratio | None = None
    """Candidate over baseline. None for a difference of two timings, which is not judged."""


@dataclass(frozen=True)
class Timed:
    graded: Graded
    figures: list[Figure]


def _milliseconds(timings: dict[str, Timing], name: str) -> float | None:
    timing = timings.get(name)
    return 1000 * median(timing.seconds) if timing and timing.seconds else None


def _cost(timings: dict[str, Timing], cost: probes.Cost) -> float | None:
    more, less = _milliseconds(timings, cost.paid_by), _milliseconds(timings, cost.not_paid_by)
    if more is None or less is None:
        return None
    differ = timings[cost.paid_by].constrained and not timings[cost.not_paid_by].constrained
    return more - less if differ or not cost.of_grammar else None


def _figures(own: dict[str, Timing], other: dict[str, Timing]) -> Iterator[Figure]:
    for name, timing in own.items():
        before = other.get(name)
        alike = before and before.constrained == timing.constrained
        found = ratio(timing.seconds, before.seconds) if before and alike else None
        if (taken := _milliseconds(own, name)) is not None:
            yield Figure(name, taken, _milliseconds(other, name), found)
    for cost in probes.costs():
        if (taken := _cost(own, cost)) is not None:
            yield Figure(cost.name, taken, _cost(other, cost))


def _accepted(graded: Graded, name: str) -> bool:
    return any(each.covers(SLOWER.id, graded.deployment, name) for each in graded.run.plan.accepted)


def judge(every: Sequence[Graded], gaps: Gaps) -> tuple[list[Timed], list[Occurrence]]:
    timed, found = [], []
    for graded in (each for each in every if each.check.name == SUITE and each.results):
        plan, deployment = graded.run.plan, graded.deployment
        batch = graded.run.batch(graded.recorded[0])
        is_baseline = deployment.engine.label == plan.baseline
        if plan.is_baseline_of_others(deployment.engine.label):
            continue  # it is timed beside each of the others
        figures = list(_figures(batch.timings, batch.baseline_timings))
        timed.append(Timed(graded, figures))
        if is_baseline or plan.counterpart(deployment) is None:
            reason = "Timings are judged only beside a baseline's."
            gaps.add(
                reason, deployment.label, blocking=all(each.check.name == SUITE for each in every)
            )
            continue
        ratios = {figure.name: figure.ratio for figure in figures if figure.ratio}
        if not ratios or set(batch.baseline_timings) - set(ratios):
            reason = "Some timings have no pair: a request failed, only one engine had a grammar, "
            gaps.add(
                f"{reason}or the engines did not run in turns.", deployment.label, blocking=True
            )
        for name, measured in ratios.items():
            if measured.low > plan.slowdown:
                graded.items[name] = graded.recorded[0]
                detail = f"{name}: {measured} times the baseline's"
                after = Result(name, "failed", name, SLOWER, detail=detail, trials=(name,))
                difference = Difference("regressed", SLOWER, None, after)
                found.append(Occurrence(difference, graded, None, fails=True))
            elif measured.high > plan.slowdown and not _accepted(graded, name):
                reason = f"A slowdown is not ruled out for {name}: {measured}. Use an idle machine."
                gaps.add(reason, deployment.label, blocking=True)
    return timed, found
