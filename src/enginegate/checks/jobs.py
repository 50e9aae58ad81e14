"""A plan as test items: each a bounded batch of one check's cases on one cell."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from enginegate import adapters
from enginegate.checks import Check, Context, all_checks
from enginegate.model.cases import Case
from enginegate.model.cell import Cell, Deployment
from enginegate.model.plan import Plan
from enginegate.model.policy import matches
from enginegate.util.errors import UsageError, suggest

BATCH_TRIALS = 400
NEEDS = {
    "cases": "It needs --cases FILE, with a case for the format, and the scripted model.",
    "tools": "It needs --tools FILE, with a tool that has a valid call, and the scripted model.",
    "overhead": "It needs the scripted model.",
}


@dataclass(frozen=True)
class Job:
    check: Check
    cell: Cell
    number: int
    trials: tuple[Case, ...]
    traffic: int = 0
    """How many of the plan's requests are streamed to it, at most."""

    @property
    def requests(self) -> int:
        return len(self.trials) + self.traffic

    @property
    def name(self) -> str:
        suffix = f"_{self.number + 1}" if self.number else ""
        return f"test_{self.check.name.replace('-', '_')}{suffix}[{self.cell.label}]"


def selected_checks(plan: Plan, deployment: Deployment) -> list[Check]:
    scripted = deployment.evidence == "scripted"
    chosen = (check for check in all_checks().values() if check.suite in plan.suites)
    return [check for check in chosen if check.scripted in (scripted, None)]


def jobs(plan: Plan) -> list[Job]:
    """In an order that starts each server once."""
    plan.check_evidence()
    batches: dict[tuple[str, str, bool], list[tuple[int, tuple[Case, ...]]]] = {}
    by_cell: dict[str, list[Job]] = defaultdict(list)
    for deployment in plan.deployments():
        engine = deployment.engine
        if engine.recipe not in adapters.ADAPTERS and deployment.evidence != "served":
            raise UsageError(
                f"{engine.label}: {engine.recipe} runs only from an image, with weights."
            )
        for check in selected_checks(plan, deployment):
            if not check.has_cases:
                context = Context(plan, deployment)
                count = plan.traffic.to_send if check.traffic and plan.traffic else 0
                if (plan.traffic or check.timed) and not check.left_out(context):
                    cell = Cell(deployment, context.server)
                    by_cell[cell.label].append(Job(check, cell, 0, (), count))
                continue
            shared = check.name, deployment.model.label, deployment.engine.source.kind == "docker"
            if shared not in batches:
                batches[shared] = list(_batches(_cases(check, Context(plan, deployment))))
            for number, trials in batches[shared]:
                cell = Cell(deployment, trials[0].server)
                by_cell[cell.label].append(Job(check, cell, number, trials))
    for label, listed in by_cell.items():
        if len({job.cell.deployment.label for job in listed}) > 1:
            raise UsageError(f"Two cells would be named {label}. Rename its model or set of flags.")
    return [job for listed in by_cell.values() for job in listed]


def some_jobs(plan: Plan) -> list[Job]:
    """As `jobs`. A selection of which any part matches nothing is refused."""
    planned, selected = jobs(plan), plan.selected
    names = {_case_name(j.check, t) for j in planned for t in j.trials if not j.check.is_control(t)}
    for pattern in selected.cases:
        if not any(matches(name, (pattern,)) for name in names):
            every = jobs(plan.model_copy(update={"only_cases": ()}))
            known = {_case_name(job.check, trial) for job in every for trial in job.trials}
            raise UsageError(f"No case matches --case {pattern}. {suggest(pattern, known)}")
    for suite in selected.suites:
        if not any(job.check.suite == suite for job in planned):
            needs = NEEDS.get(suite, "Check --format and --case, and the kind of engine.")
            raise UsageError(f"The suite {suite} has nothing to run. {needs}")
    for name in selected.formats:
        if not any(job.cell.model.format == name for job in planned):
            raise UsageError(f"No case runs in the format {name}. Check --suite and --case.")
    on_trial = [
        each for each in plan.deployments() if not plan.is_baseline_of_others(each.engine.label)
    ]
    for demand in selected.demands:
        if not any(map(demand.includes, on_trial)):
            raise UsageError(
                f"The demand for {demand.level} applies to nothing: all in its scope is excluded, "
                "or is the baseline. Widen its scope, or remove it."
            )
    if not planned:
        raise UsageError("No case matches these options. Check --format, --suite and --case.")
    return planned


def _case_name(check: Check, case: Case) -> str:
    """What `--case` is matched against."""
    return case.id if check.suite == "cases" else case.group


def _cases(check: Check, context: Context) -> list[Case]:
    if check.left_out(context):
        return []
    modes, only, cases = context.reasoning_modes, context.plan.only_cases, []
    for case in check.cases(context):
        if case.server.reasoning in modes:
            cases.append(case)
        elif modes == (True,):
            cases.append(_with_reasoning(case))
    chosen = [
        case
        for case in _with_distinct_keys(cases)
        if case.about.get("always") or matches(_case_name(check, case), only)
    ]
    return [] if all(case.about.get("always") for case in chosen) else chosen


def _with_reasoning(case: Case) -> Case:
    """For a case that was written for no reasoning parser. Raw text must follow the reasoning."""
    wants = (
        want.model_copy(update={"reasoning": "ok"}) if want.raw and want.reasoning is None else want
        for want in case.wants
    )
    return case.but(server=case.server.model_copy(update={"reasoning": True}), wants=tuple(wants))


def _with_distinct_keys(cases: list[Case]) -> Iterator[Case]:
    """The id `a stream` would have the key of the streamed trial of the id `a`."""
    ids = {case.id for case in cases}
    stems = {id[:at] for id in ids for at, letter in enumerate(id) if letter == " "} & ids
    taken = [(case.id, trial.key) for case in cases if case.id in stems for trial in case.trials()]
    for case in cases:
        keys = {trial.key for trial in case.trials()} if taken else set()
        clashes = any(key in keys and len(id) < len(case.id) for id, key in taken)
        yield case.but(about=case.about | {"quoted": True}) if clashes else case


def _batches(cases: Iterable[Case]) -> Iterator[tuple[int, tuple[Case, ...]]]:
    """Trials that are graded together stay in one batch."""
    by_server: dict[str, dict[str, Case]] = defaultdict(dict)
    for case in cases:
        sharing = by_server[case.server.label]
        if sharing and next(iter(sharing.values())).server != case.server:
            raise UsageError(f"{case.id}: another server has the name {case.server.name!r}.")
        for trial in case.trials():
            if sharing.setdefault(trial.key, trial) != trial:
                raise UsageError(f"Two different cases have the id {case.id!r}. Rename one.")
    for trials in by_server.values():
        batches: list[list[Case]] = [[]]
        for _, group in itertools.groupby(trials.values(), lambda trial: trial.group):
            if len(batches[-1]) >= BATCH_TRIALS:
                batches.append([])
            batches[-1] += group
        yield from enumerate(map(tuple, batches))
