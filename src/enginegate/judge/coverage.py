"""What a run did not look at. A pass says nothing of these."""

from collections import defaultdict

from enginegate import adapters, formats
from enginegate.checks import Context
from enginegate.checks.grid.wording import listed
from enginegate.checks.jobs import selected_checks
from enginegate.judge.comparison import Gaps
from enginegate.judge.grading import Graded
from enginegate.model.policy import matches
from enginegate.store.run import Run


def note_untried(run: Run, graded: list[Graded], gaps: Gaps) -> None:
    for deployment in {each.deployment.label: each.deployment for each in graded}.values():
        args = [*deployment.model.args, *deployment.engine.args, *deployment.flags.args]
        unused = adapters.of(deployment.engine).command_line.not_exercised(args)
        for flag in unused if deployment.evidence != "served" else ():
            gaps.add(f"Our own worker cannot exercise {flag}; it was left off.", deployment.label)
        if deployment.evidence != "scripted" and (run.plan.cases or run.plan.tools):
            reason = "Case files and tool files need the scripted model, and this has a real one."
            gaps.add(reason, deployment.label, blocking=True)
        if deployment.evidence != "scripted" and "overhead" in run.plan.suites:
            reason = "The overhead suite needs the scripted model, and this has a real one."
            gaps.add(reason, deployment.label, blocking=True)
    if count := run.header.deselected:
        gaps.add(f"{count:,} tests of the matrix were not selected.", "pytest")
    if not run.plan.only_cases:
        _note_left_out(run, graded, gaps)
    if any(each.check.name == "keywords" for each in graded) and not run.plan.narrowed:
        for engine in run.plan.engines:
            parsers = run.engine(engine.label).capabilities.get("tool_parsers", ())
            unknown = [name for name in parsers if name not in formats.names()]
            for name in unknown:
                gaps.add(
                    f"There is no format for {len(unknown)} tool parsers of {engine.label}.", name
                )


def _note_left_out(run: Run, graded: list[Graded], gaps: Gaps) -> None:
    for deployment in {each.deployment.label: each.deployment for each in graded}.values():
        by_reason: dict[str, list[str]] = defaultdict(list)
        for check in selected_checks(run.plan, deployment):
            newer = "it is newer than the recorded run." * (check.edition > run.header.edition)
            if reason := newer or check.left_out(Context(run.plan, deployment)):
                by_reason[reason].append(f"{check.suite}.{check.name}")
        for reason, names in by_reason.items():
            left = f"{names[0]} was" if len(names) == 1 else f"Each of {listed(names)} was"
            gaps.add(f"{left} left out: {reason}", deployment.label)
    for each in (each for each in graded if each.results):
        context = Context(run.plan, each.deployment)
        for name, reason in each.check.untried(each.results.values(), context).items():
            gaps.add(reason, name)
    ran = {result.case for each in graded for result in each.results.values()}
    for case in run.plan.cases if "cases" in run.plan.suites else ():
        if case.id not in ran:
            gaps.add("No engine and format of this run could take these cases.", case.id)


def never_executed(run: Run, graded: list[Graded], engine: str) -> list[str]:
    """The files of a fork whose changes no request of this run reached."""
    own = (each for each in graded if each.deployment.engine.label == engine)
    executed = {name for each in own for name in each.executed}
    return [name for name in run.engine(engine).differing or () if name not in executed]


def note_forks(run: Run, graded: list[Graded], gaps: Gaps) -> None:
    own_worker = (g.deployment.engine for g in graded if g.deployment.evidence != "served")
    for engine, adapter in {each.label: adapters.of(each) for each in own_worker}.items():
        facts, gpu_side = run.engine(engine), adapter.project.gpu_side
        if facts.differing is None:
            gaps.add(
                "Which files this build changes is unknown, since its release is. Give --base, "
                "or --acknowledge '*'.",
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
