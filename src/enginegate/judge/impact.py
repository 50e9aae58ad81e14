"""Which findings affect the user's own traffic, and how much of it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from enginegate import adapters
from enginegate.checks import expectation
from enginegate.checks.relevance import square_of, users_flags
from enginegate.judge.comparison import Occurrence
from enginegate.judge.findings import Finding, Impact
from enginegate.judge.grading import Graded
from enginegate.model.cases import Case
from enginegate.model.cell import Deployment
from enginegate.model.plan import Plan
from enginegate.model.request_shape import RequestShape
from enginegate.model.results import Feature
from enginegate.model.squares import Square
from enginegate.model.used_tool import count_tools


def assess(findings: list[Finding], every: Sequence[Graded], plan: Plan) -> None:
    """Give each finding its impact, and put first those that affect the traffic."""
    if not plan.shapes:
        for finding in (each for each in findings if each.example.graded.check.quotes_user):
            finding.impact = Impact(affects=True)
        return
    free = _without_a_grammar(every)
    shapes = [
        e.model_copy(update={"tool_choice": e.tool_choice or plan.tool_choice}) for e in plan.shapes
    ]
    shapes = [e.model_copy(update={"may_be_constrained": not e.squares <= free}) for e in shapes]
    for finding in findings:
        finding.impact = _impact(finding, shapes)
        demanded = any(each.difference.after.demanded for each in finding.occurrences)
        finding.ungated = plan.gate_on == "traffic" and finding.spares_traffic and not demanded
    findings.sort(key=_likeliest_first)


def _likeliest_first(finding: Finding) -> tuple[bool, ...]:
    impact = finding.impact or Impact(affects=True)
    counted = impact.requests or impact.tools
    return not finding.fails, not impact.affects, bool(impact.seen_only_with), not counted


def _without_a_grammar(every: Sequence[Graded]) -> set[Square | None]:
    """Return the squares in which the user's tools never got a grammar."""
    free: dict[Square | None, bool] = defaultdict(lambda: True)
    for graded in (each for each in every if each.check.cases_are_tools):
        for item in graded.recorded:
            for each in graded.run.batch(item).observations:
                free[square_of(each.case)] &= expectation.unconstrained(each)
    return {square for square, always in free.items() if always}


def _impact(finding: Finding, shapes: Sequence[RequestShape]) -> Impact:
    met: set[RequestShape] = set()
    tools, seen, possibly = set(), False, False
    shown: list[tuple[str, Occurrence]] = []  # each with what the user seems to lack
    streams = Feature.STREAMING in finding.conditions
    unstreamed = Feature.NOT_STREAMING in finding.conditions
    possible = [
        s for s in shapes if not ((s.stream is False and streams) or (s.stream and unstreamed))
    ]
    for each in finding.occurrences:
        check, difference = each.graded.check, each.difference
        if check.cases_are_tools:
            tools.add(difference.after.case)
            continue
        first = difference.trial or next(iter(difference.after.trials), "")
        trials: dict[str, str] = {}
        for trial in (first, *difference.other_trials):
            if (observation := each.graded.observation(trial)) is None:
                met |= set(shapes)
                seen = True
                trials.setdefault("", trial)
            elif _deploys(each.graded.deployment, case := observation.case, finding):
                own = [sent for sent in possible if check.concerns(difference, case, sent)]
                possibly |= bool(own)
                seen |= any(square_of(case) in (None, *sent.squares) for sent in own)
                # A list of tools does not say what else its clients send, so it is not counted.
                met |= {sent for sent in own if sent.logged or case.tools}
                for sent in own:
                    lacking = check.seen_only_with(difference, case, sent, each.graded.deployment)
                    trials.setdefault(lacking, trial)
        if trials:
            lacking, trial = min(trials.items())
            shown.append((lacking, each if trial == first else _shown_by(each, trial)))
    if tools:
        return Impact(affects=True, tools=count_tools(tools), seen=True)
    requests, listed = (sum(s.count for s in met if s.logged == kind) for kind in (True, False))
    shown.sort(key=lambda each: bool(each[0]))
    conditions = dict.fromkeys(lacking for lacking, _ in shown)
    only_with = "" if "" in conditions else " or ".join(conditions)
    occurrences = tuple(each for _, each in shown)
    return Impact(possibly or bool(met), requests, listed, seen, occurrences, only_with)


def _shown_by(occurrence: Occurrence, trial: str) -> Occurrence:
    return replace(occurrence, difference=replace(occurrence.difference, trial=trial))


def _deploys(deployment: Deployment, case: Case, finding: Finding) -> bool:
    """False if the fault needs speculative decoding, and the deployment's file has none."""
    if not (deployment.origins and case.server.drafts and Feature.DRAFTS in finding.conditions):
        return True
    drafting = adapters.of(deployment.engine).command_line.drafting
    return any(map(drafting.fullmatch, users_flags(deployment)))
