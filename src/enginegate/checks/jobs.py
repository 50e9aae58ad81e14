"""Turning a plan into jobs. Each is one test item: a batch of one check's cases on one cell."""

from collections import defaultdict
from dataclasses import dataclass

from enginegate import adapters, formats
from enginegate.checks import Check, Context, all_checks
from enginegate.checks.batching import BatchPlan
from enginegate.echo import vocabulary
from enginegate.model.cases import Case
from enginegate.model.cell import Cell, Deployment
from enginegate.model.plan import Plan
from enginegate.model.policy import matches
from enginegate.util.errors import UsageError, suggest


@dataclass(frozen=True)
class Job:
    check: Check
    cell: Cell
    number: int
    trials: tuple[Case, ...]
    rows: int | None = None
    """See `BatchPlan.rows`."""
    follows_up: bool = True
    """Whether the check may add trials after it has seen the replies."""

    @property
    def requests(self) -> int:
        return len(self.trials) + (self.rows or 0)

    @property
    def name(self) -> str:
        suffix = f"_{self.number + 1}" if self.number else ""
        return f"test_{self.check.name.replace('-', '_')}{suffix}[{self.cell.label}]"


def selected_checks(plan: Plan, deployment: Deployment) -> list[Check]:
    return [
        check
        for check in all_checks().values()
        if check.suite in plan.suites
        and check.scripted in (deployment.takes_scripts, None)
        and (deployment.model.echo or not check.only_echo)
    ]


def why_left_out(check: Check, context: Context) -> str | None:
    limit = check.echo_limit if context.deployment.model.echo else None
    return limit or check.left_out(context)


def jobs(plan: Plan) -> list[Job]:
    """Return the plan's jobs, grouped by cell so that each server starts once."""
    plan.check_evidence()
    batches: dict[tuple[str, str, str, bool], list[BatchPlan]] = {}
    by_cell: dict[str, list[Job]] = defaultdict(list)
    for deployment in plan.deployments():
        engine = deployment.engine
        if deployment.model.echo:
            vocabulary.of(formats.of(deployment.model))  # which refuses one that it cannot say
        if engine.recipe not in adapters.ADAPTERS and deployment.own_worker:
            raise UsageError(
                f"{engine.label}: {engine.recipe} runs only from an image, with weights or --echo."
            )
        for check in selected_checks(plan, deployment):
            # Cases never depend on the engine, so they are built once for all engines.
            context, shared = (
                Context(plan, deployment),
                (check.name, deployment.model.label, deployment.evidence, deployment.configurable),
            )
            if why_left_out(check, context):
                continue
            if shared not in batches:
                batches[shared] = list(check.batches(context))
            for batch in batches[shared]:
                cell = Cell(deployment, batch.server)
                by_cell[cell.label].append(Job(check, cell, batch.number, batch.trials, batch.rows))
    for label, listed in by_cell.items():
        if len({job.cell.deployment.label for job in listed}) > 1:
            raise UsageError(f"Two cells would be named {label}. Rename its model or set of flags.")
    return [job for listed in by_cell.values() for job in listed]


def selected_jobs(plan: Plan) -> list[Job]:
    """Return `jobs(plan)`, or raise `UsageError` if anything selected matches nothing."""
    planned, selected = jobs(plan), plan.selected
    names = {j.check.case_name(t) for j in planned for t in j.trials if not j.check.is_control(t)}
    for pattern in selected.cases:
        if not any(matches(name, (pattern,)) for name in names):
            every = jobs(plan.model_copy(update={"only_cases": ()}))
            known = {job.check.case_name(trial) for job in every for trial in job.trials}
            raise UsageError(f"No case matches --case {pattern}. {suggest(pattern, known)}")
    for suite in selected.suites:
        if not any(job.check.suite == suite for job in planned):
            needs = next(check.needs for check in all_checks().values() if check.suite == suite)
            raise UsageError(f"The suite {suite} has nothing to run. {needs}")
    for name in selected.formats:
        if not any(job.cell.model.format == name for job in planned):
            raise UsageError(f"No case runs in the format {name}. Check --suite and --case.")
    under_test = [
        each for each in plan.deployments() if not plan.is_baseline_of_others(each.engine.label)
    ]
    for demand in selected.demands:
        if not any(map(demand.includes, under_test)):
            raise UsageError(
                f"The demand for {demand.level} applies to nothing: each deployment in its scope "
                "is excluded or is the baseline. Widen its scope, or remove it."
            )
    if not planned:
        raise UsageError("No case matches these options. Check --format, --suite and --case.")
    return planned
