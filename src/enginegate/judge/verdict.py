"""`judge(run)`: the one function behind every verdict, live or offline."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from enginegate.checks import all_checks
from enginegate.judge import completeness, coverage, findings, impact, moving, startup
from enginegate.judge.comparison import Gaps, compare
from enginegate.judge.findings import Finding
from enginegate.judge.grading import Graded, grade
from enginegate.judge.hooks import JudgesItself, NotesGaps
from enginegate.model.policy import Acceptance
from enginegate.store.run import Run

Verdict = Literal["pass", "regressed", "inconclusive", "error"]
EXIT_STATUS: dict[Verdict, int] = {"pass": 0, "regressed": 1, "inconclusive": 3, "error": 3}


@dataclass(frozen=True)
class NotJudged:
    reason: str
    places: list[str]
    blocking: bool


@dataclass(frozen=True)
class Error:
    engine: str
    cause: str
    log: str
    cells: list[str]


@dataclass(frozen=True)
class Judgement:
    run: Run
    graded: list[Graded]
    findings: list[Finding]
    gaps: list[NotJudged]
    errors: list[Error]
    stale: list[Acceptance]
    """Accepted findings that no longer occur."""
    figures: Mapping[str, Sequence[Any]]
    """The figures from each `JudgesItself` check, by check name."""
    withheld: bool = False
    """The text of users' own requests and replies is left out."""
    notices: Sequence[str] = ()
    """Deprecated flags, ignored variables, and what could not be used of a deployment."""

    @property
    def verdict(self) -> Verdict:
        if any(finding.fails for finding in self.findings):
            return "regressed"
        if self.errors:
            return "error"
        return "inconclusive" if any(gap.blocking for gap in self.gaps) else "pass"

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS[self.verdict]

    @property
    def evidence(self) -> list[str]:
        return list(dict.fromkeys(each.deployment.evidence for each in self.graded))

    @property
    def requests(self) -> int:
        return sum(each.requests for each in self.graded)


def judge(run: Run) -> Judgement:
    graded, gaps = grade(run), Gaps()
    checks = all_checks().values()
    own = {c.name: c.judge(run, graded, gaps) for c in checks if isinstance(c, JudgesItself)}
    occurrences = [*compare(run, graded, gaps), *(o for _, of_one in own.values() for o in of_one)]
    found, used = findings.group([*startup.refusals(graded, gaps), *occurrences], run.plan)
    impact.assess(found, graded, run.plan)
    errors = _errors(graded)
    startup.note_dropped_flags(graded, gaps)
    coverage.note_untried(run, graded, gaps)
    coverage.note_forks(run, graded, gaps)
    if not errors:
        completeness.note(run, graded, found, gaps)
    for check in (each for each in checks if isinstance(each, NotesGaps)):
        check.note_gaps(run, graded, found, gaps)
    explanations = run.explanations
    for finding in found:
        finding.search = explanations.searches.get(finding.id)
    if explanations.bisection and not explanations.bisection.finding:
        reason = "There is nothing to bisect: no case passes at the good end and fails at the bad."
        gaps.add(reason, "bisect", blocking=True)
    whole = not (run.plan.narrowed or errors)
    stale = [a for a in run.plan.accepted if a not in used and (whole or a.engines == ("*",))]
    listed = [
        NotJudged(why, sorted(places), blocks) for (why, blocks), places in gaps.places.items()
    ]
    listed.sort(key=lambda gap: not gap.blocking)
    figures = {name: of_one for name, (of_one, _) in own.items()}
    notices = [*coverage.left_behind(run), *moving.notices(graded), *startup.notices(graded)]
    return Judgement(run, graded, found, listed, errors, stale, figures, notices=notices)


def _errors(graded: list[Graded]) -> list[Error]:
    cells: dict[tuple[str, str], list[str]] = defaultdict(list)
    logs: dict[tuple[str, str], str] = {}
    for each in graded:
        for item, problem in each.problems:
            key = each.deployment.engine.label, problem.cause
            cells[key].append(item.cell)
            logs.setdefault(key, problem.log)
    return [Error(*key, logs[key], list(dict.fromkeys(found))) for key, found in cells.items()]
