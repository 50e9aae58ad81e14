"""A plan as test items: each a bounded batch of one check's cases on one cell."""

import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from enginegate.cases import Case
from enginegate.checks import Check, Context, all_checks
from enginegate.errors import UsageError
from enginegate.matrix.cell import Cell, Deployment
from enginegate.matrix.plan import Plan
from enginegate.matrix.policy import matches

BATCH_TRIALS = 400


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
    if not (planned := jobs(plan)):
        raise UsageError("No case matches these options. Check --format, --suite and --case.")
    return planned


def _cases(check: Check, context: Context) -> Iterator[Case]:
    if check.left_out(context):
        return
    modes, only = context.reasoning_modes, context.plan.only_cases
    for case in check.cases(context):
        chosen = matches(case.id if check.suite == "cases" else case.group, only)
        if not (chosen or case.about.get("always")):
            continue
        if case.server.reasoning in modes:
            yield case
        elif modes == (True,):
            yield case.but(server=case.server.model_copy(update={"reasoning": True}))


def _batches(cases: Iterable[Case]) -> Iterator[tuple[int, tuple[Case, ...]]]:
    """Trials that are graded together stay in one batch."""
    by_server: dict[str, dict[str, Case]] = defaultdict(dict)
    for case in cases:
        sharing = by_server[case.server.label]
        if sharing and next(iter(sharing.values())).server != case.server:
            raise UsageError(f"{case.id}: another server has the name {case.server.name!r}.")
        sharing.update((trial.key, trial) for trial in case.trials())
    for trials in by_server.values():
        batches: list[list[Case]] = [[]]
        for _, group in itertools.groupby(trials.values(), lambda trial: trial.group):
            if len(batches[-1]) >= BATCH_TRIALS:
                batches.append([])
            batches[-1] += group
        yield from enumerate(map(tuple, batches))
