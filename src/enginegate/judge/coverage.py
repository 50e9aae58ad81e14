"""Reporting what a run did not test, and so what a pass does not cover."""

from collections import defaultdict
from collections.abc import Sequence

from enginegate import adapters
from enginegate.checks import Context
from enginegate.checks.batching import beyond_the_echo_model
from enginegate.checks.jobs import selected_checks, why_left_out
from enginegate.judge.comparison import Gaps
from enginegate.judge.grading import Graded
from enginegate.model import flags
from enginegate.model.policy import matches
from enginegate.store.run import Run
from enginegate.util.text import listed

ONLY_PARSED = "These flags of your deployment were only checked by the argument parser."


def note_untried(run: Run, graded: list[Graded], gaps: Gaps) -> None:
    for deployment in {each.deployment.label: each.deployment for each in graded}.values():
        args = [*deployment.model.args, *deployment.engine.args, *deployment.flags.args]
        args = adapters.own_flags(deployment.engine, args)
        echo = deployment.model.echo
        unused = adapters.of(deployment.engine).command_line.not_exercised(args, echo=echo)
        who = "The echo model" if echo else "Our own worker"
        for flag in unused if deployment.own_worker or deployment.configurable else ():
            gaps.add(f"{who} cannot exercise {flag}; it was left off.", deployment.label)
        for note in deployment.model.format_notes:
            gaps.add(note, deployment.model.label)
        _note_echo_limits(Context(run.plan, deployment), gaps)
        for origin in deployment.origins:
            launch = adapters.ADAPTERS.get(origin.recipe or "", adapters.DEFAULT).launch
            # enginegate passes these itself, and the user's parser where there is one format.
            ran = (*launch.always, len(run.plan.models) == 1 and launch.parser_flag)
            names = dict.fromkeys(map(flags.name, flags.grouped(origin.unused_args)))
            for flag in (name for name in names if name not in ran):
                gaps.add(ONLY_PARSED, flag)
    for name, reason in run.plan.untested_tools.items():
        gaps.add(reason, name)
    if count := run.header.deselected:
        gaps.add(f"{count:,} tests of the matrix were not selected.", "pytest")
    if not run.plan.only_cases:
        _note_left_out(run, graded, gaps)


def _note_echo_limits(context: Context, gaps: Gaps) -> None:
    checks = selected_checks(context.plan, context.deployment)
    for check in (each for each in checks if not why_left_out(each, context)):
        for case, reason in beyond_the_echo_model(check, context):
            gaps.add(reason, f"{check.suite}.{check.name}: {check.case_name(case)}")


def note_real_models(graded: Sequence[Graded], what: str, gaps: Gaps) -> None:
    """Add a blocking gap for each real model, for a request that needs the scripted model."""
    for each in (each for each in graded if not each.deployment.takes_scripts):
        reason = f"{what} the scripted model, but this deployment has a real one."
        gaps.add(reason, each.deployment.label, blocking=True)


def _note_left_out(run: Run, graded: list[Graded], gaps: Gaps) -> None:
    for deployment in {each.deployment.label: each.deployment for each in graded}.values():
        by_reason: dict[str, list[str]] = defaultdict(list)
        for check in selected_checks(run.plan, deployment):
            newer = "it is newer than the recorded run." * (check.edition > run.header.edition)
            if reason := newer or why_left_out(check, Context(run.plan, deployment)):
                by_reason[reason].append(f"{check.suite}.{check.name}")
        for reason, names in by_reason.items():
            left = f"{names[0]} was" if len(names) == 1 else f"Each of {listed(names)} was"
            gaps.add(f"{left} left out: {reason}", deployment.label)
    capabilities = {each.label: run.engine(each.label).capabilities for each in run.plan.engines}
    for each in (each for each in graded if each.results):
        context = Context(run.plan, each.deployment, {}, capabilities[each.deployment.engine.label])
        for name, reason in each.check.untried(each.results.values(), context).items():
            gaps.add(reason, name)


def never_executed(run: Run, graded: list[Graded], engine: str) -> list[str]:
    """Return the files of a fork whose changes no request of this run executed."""
    own = (each for each in graded if each.deployment.engine.label == engine)
    executed = {name for each in own for name in each.executed}
    return [name for name in run.engine(engine).differing or () if name not in executed]


def left_behind(run: Run) -> list[str]:
    """Say that a fork may do more than the findings show, if the move is away from it."""
    plan = run.plan
    if not plan.baseline or len(plan.engines) < 2:
        return []
    others = (run.engine(each.label) for each in plan.engines if each.label != plan.baseline)
    kept = {name for facts in others for name in facts.differing or ()}
    lost = [name for name in run.engine(plan.baseline).differing or () if name not in kept]
    if not lost:
        return []
    files = f"{', '.join(lost[:3])}{' and more' * (len(lost) > 3)}"
    return [
        f"The candidate lacks your fork's changes to {files}. "
        "If no finding shows what one is for, it is untested: write a case for it (--cases)."
    ]


def note_forks(run: Run, graded: list[Graded], gaps: Gaps) -> None:
    own_worker = (g.deployment.engine for g in graded if g.deployment.own_worker)
    for engine, adapter in {each.label: adapters.of(each) for each in own_worker}.items():
        facts, gpu_side = run.engine(engine), adapter.project.gpu_side
        if facts.differing is None:
            gaps.add(
                "This build's base release is unknown, so its changed files cannot be listed. "
                "Give --base, or --acknowledge '*'.",
                engine,
                blocking="*" not in run.plan.acknowledged,
            )
        for name in never_executed(run, graded, engine):
            if not gpu_side.match(name):
                gaps.add(f"These changes of {engine} were never executed.", name)
        for name in filter(gpu_side.match, facts.differing or ()):
            reason = f"{engine} changes the worker, sampler or kernels, which only a GPU run shows."
            if run.plan.acknowledged and matches(name, run.plan.acknowledged):
                gaps.add(f"{reason} This is acknowledged.", name)
            else:
                gaps.add(
                    f"{reason} Pass --acknowledge FILE to go on without one.", name, blocking=True
                )
