"""The state of each deployment: engine by model by flags."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from enginegate.judge.findings import Finding
from enginegate.judge.grading import Graded
from enginegate.judge.verdict import Judgement

State = Literal["fails", "error", "inconclusive", "absent", "mostly broken", "baseline", "passes"]


@dataclass(frozen=True)
class CellStatus:
    state: State
    failing: int
    known: int
    """Faults that do not fail the run."""

    def __str__(self) -> str:
        word = f"{self.failing} failing" if self.failing else self.state
        return word + f", {self.known} known" * bool(self.known)


def statuses(judgement: Judgement) -> dict[str, CellStatus]:
    """Return the status of each deployment that ran, by its label."""
    graded: dict[str, list[Graded]] = defaultdict(list)
    for each in judgement.graded:
        graded[each.deployment.label].append(each)
    faults: dict[str, list[tuple[Finding, bool]]] = defaultdict(list)
    for finding in judgement.findings:
        for label, fails in faulty_places(finding).items():
            faults[label].append((finding, fails))
    undecided = {place for gap in judgement.gaps if gap.blocking for place in gap.places}
    plan, found = judgement.run.plan, {}
    for label, own in graded.items():
        failing, engine = sum(fails for _, fails in faults[label]), own[0].deployment.engine.label
        results = [result for each in own for result in each.results.values()]
        states: dict[State, bool] = {
            "fails": bool(failing),
            "error": any(each.problems for each in own),
            "inconclusive": bool({label, engine} & undecided),
            "absent": not results,
            "mostly broken": 2 * sum(r.status == "ok" for r in results) < len(results),
            "baseline": plan.is_baseline_of_others(engine),
            "passes": True,
        }
        state = next(state for state, holds in states.items() if holds)
        found[label] = CellStatus(state, failing, len(faults[label]) - failing)
    return found


def faulty_places(finding: Finding) -> dict[str, bool]:
    """The deployments that have the fault, and whether it fails the run in each."""
    places: dict[str, bool] = defaultdict(bool)
    for each in finding.occurrences if finding.change in ("regressed", "still-failing") else ():
        places[each.graded.deployment.label] |= each.fails and finding.fails
    return places


def heat_map(judgement: Judgement) -> dict[str, dict[str, tuple[str, CellStatus]]]:
    """A row for each model and set of flags. In it, by engine, the deployment and its state."""
    found = statuses(judgement)
    rows: dict[str, dict[str, tuple[str, CellStatus]]] = defaultdict(dict)
    for each in judgement.run.plan.deployments():
        if each.label in found:
            rows[each.setting][each.engine.label] = each.label, found[each.label]
    return dict(rows)
