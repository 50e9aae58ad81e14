"""`judge(run)`: the one function behind every verdict, live or offline."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from enginegate import formats
from enginegate.checks import Context
from enginegate.engines import flags
from enginegate.judge import findings
from enginegate.judge.comparison import Gaps, compare
from enginegate.judge.findings import Finding
from enginegate.judge.grading import Graded, grade
from enginegate.judge.results import Result
from enginegate.matrix.jobs import selected_checks
from enginegate.matrix.policy import Acceptance
from enginegate.runs.store import Run

Verdict = Literal["pass", "regressed", "inconclusive", "error"]
EXIT_STATUS: dict[Verdict, int] = {"pass": 0, "regressed": 1, "inconclusive": 3, "error": 3}


@dataclass(frozen=True)
class Gap:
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
    gaps: list[Gap]
    errors: list[Error]
    stale: list[Acceptance]
    """Accepted findings that no longer occur."""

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
    def requests(self) -> int:
        return sum(len(each.items) for each in self.graded)


def judge(run: Run) -> Judgement:
    graded, gaps = grade(run), Gaps()
    found, used = findings.group(compare(run, graded, gaps), run.plan)
    errors = _errors(graded)
    _note_what_was_not_tried(run, graded, gaps)
    if not errors:
        _note_empty_runs(run, graded, gaps)
    whole = not (run.plan.narrowed or errors)
    stale = [a for a in run.plan.accepted if a not in used and (whole or a.engines == ("*",))]
    listed = [Gap(why, sorted(places), blocks) for (why, blocks), places in gaps.places.items()]
    return Judgement(
        run, graded, found, sorted(listed, key=lambda g: not g.blocking), errors, stale
    )


def _errors(graded: list[Graded]) -> list[Error]:
    cells: dict[tuple[str, str], list[str]] = defaultdict(list)
    logs: dict[tuple[str, str], str] = {}
    for each in graded:
        for item, problem in each.problems:
            key = each.deployment.engine.label, problem.cause
            cells[key].append(item.cell)
            logs.setdefault(key, problem.log)
    return [Error(*key, logs[key], list(dict.fromkeys(found))) for key, found in cells.items()]


def _note_what_was_not_tried(run: Run, graded: list[Graded], gaps: Gaps) -> None:
    for deployment in {each.deployment.label: each.deployment for each in graded}.values():
        args = [*deployment.model.args, *deployment.engine.args, *deployment.flags.args]
        for flag in flags.not_exercised(args):
            gaps.add(f"A scripted model cannot exercise {flag}; it was left off.", deployment.label)
        for check in selected_checks(run.plan) if not run.plan.only_cases else ():
            if reason := check.left_out(Context(run.plan, deployment)):
                gaps.add(f"{check.suite}.{check.name} was left out: {reason}", deployment.label)
    for engine in (
        run.plan.engines if "formats" in run.plan.suites and not run.plan.narrowed else ()
    ):
        parsers = run.engine(engine.label).offers.get("tool_parsers", ())
        if unknown := [name for name in parsers if name not in formats.names()]:
            reason = f"There is no format for {len(unknown)} tool parsers of {engine.label}."
            for name in unknown:
                gaps.add(reason, name)
    for each in graded if not run.plan.only_cases else ():
        context = Context(run.plan, each.deployment)
        for name, reason in (
            each.check.untried(each.results.values(), context).items() if each.results else ()
        ):
            gaps.add(reason, name)
    ran = {result.case for each in graded for result in each.results.values()}
    if "cases" in run.plan.suites and not run.plan.only_cases:
        for case in run.plan.cases:
            if case.id not in ran:
                gaps.add("No engine and format of this run could take these cases.", case.id)


def _note_empty_runs(run: Run, graded: list[Graded], gaps: Gaps) -> None:
    """Nothing judged is not a pass, and neither is a demand that nothing put to the test."""
    results: dict[str, list[Result]] = defaultdict(list)
    for each in graded:
        results[each.deployment.engine.label] += each.results.values()
    for engine, found in results.items():
        if all(result.status == "unjudged" for result in found):
            gaps.add("Nothing could be judged on this engine.", engine, blocking=True)
    if not results:
        gaps.add("The run holds no test.", str(run.folder), blocking=True)
    tested = any(result.demanded for found in results.values() for result in found)
    applies = any(d.includes(each.deployment) for d in run.plan.demands for each in graded)
    if applies and not tested:
        gaps.add("A level is demanded, and its squares were not run.", "--demand", blocking=True)
