"""The commands that end in a verdict."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from enginegate.cli import options
from enginegate.util.errors import CouldNotRun, UsageError
from enginegate.util.secrets import hide_in_args
from enginegate.util.text import printable

if TYPE_CHECKING:
    from enginegate.config.deployment import Serving
    from enginegate.config.direct import Settings
    from enginegate.judge.verdict import Judgement
    from enginegate.model.plan import Plan
    from enginegate.store.run import Run

FUZZED_FORMATS = 3
"""How many of the default formats `fuzz` shares its time among."""


def take_settings(given: dict[str, Any], prefix: str = "") -> "Settings":
    from enginegate.config.direct import Settings

    names = (name.replace("-", "_") for name in options.ENGINE_OPTIONS)
    return Settings(**{name: given.pop(prefix + name) for name in names})


def with_model(plan: "Plan", given: dict[str, Any], servings: "Sequence[Serving]" = ()) -> "Plan":
    from enginegate.config import deployed, direct

    described = {key: given.pop(key) for key in direct.MODEL_OPTIONS}
    if not servings:
        return direct.with_model(plan, given["formats"], described)
    plan, format = deployed.plan_with(plan, servings, given["formats"], described)
    given["formats"] = [format]
    return plan


def _with_deployment(plan: "Plan", given: dict[str, Any]) -> "Plan":
    """`bump` passes the deployment before and after a change as the context's object."""
    import shlex

    from enginegate import adapters
    from enginegate.config import deployed
    from enginegate.config.deployment import is_command_line, read_serving

    servings = click.get_current_context().obj or ()
    if written := given.pop("serving"):
        if len(written) > len(plan.engines):
            raise UsageError("Give --from at most once for each engine.")
        servings = list(map(read_serving, written))
        command, inputs = list(plan.command), []
        for source, serving in zip(written, servings, strict=True):
            if is_command_line(source):
                program = adapters.ADAPTERS[serving.recipe].launch.program
                command += ["--from", shlex.join([*program, *hide_in_args(serving.args)])]
            else:
                command += ["--from", source]
                inputs.append(str(Path(source).absolute()))
        plan = plan.model_copy(update={"command": tuple(command), "inputs": tuple(inputs)})
        servings *= len(plan.engines) // len(servings)
    elif servings and not deployed.has_one_format(servings, given["formats"]):
        return with_model(deployed.for_any_format(plan, servings), given)
    return with_model(plan, given, servings)


def _record(plan: "Plan", out: Path | None, workers: int | None) -> tuple["Run", bool]:
    """Return the run, and whether Ctrl-C ended it early."""
    from enginegate.checks import all_checks
    from enginegate.plugin.session import record
    from enginegate.util import interrupt

    if not any(each.open_ended and each.suite in plan.suites for each in all_checks().values()):
        return record(plan, out, workers), False
    with interrupt.deferred():
        return record(plan, out, workers), interrupt.requested()


def _record_and_judge(
    plan: "Plan",
    out: Path | None,
    workers: int | None,
    no_remedy: bool,
    remedy_seconds: float,
    **chosen: Any,
) -> int:
    from enginegate.config.selection import Selection
    from enginegate.explain import remedy
    from enginegate.judge.verdict import judge
    from enginegate.report import files

    plan = Selection(**chosen).apply(plan)
    if plan.shard:
        return _record_shard(plan, out, workers)
    run, interrupted = _record(plan, out, workers)
    judgement = judge(run)
    if judgement.verdict != "regressed" or no_remedy or interrupted:
        return show(run, judgement)
    files.write(judgement, run.folder)  # keep the verdict even if the search fails
    try:
        run.explain(searches=(searches := remedy.search(judgement, plan, remedy_seconds, workers)))
        for finding in judgement.findings:
            finding.search = searches.get(finding.id)
    except (CouldNotRun, UsageError) as error:
        click.echo(printable(f"The search for a remedy failed: {error}"), err=True)
    return show(run, judgement)


def show(run: "Run", judged: "Judgement | None" = None, *, with_text: bool = False) -> int:
    from enginegate.judge.verdict import judge
    from enginegate.report import files

    judgement = judged or judge(run)
    files.write(judgement, run.folder, with_text=with_text)
    return conclude(judgement, run.folder, with_text=with_text)


def conclude(judgement: "Judgement", folder: Path, *, with_text: bool) -> int:
    from enginegate.report import finding_in_full, screen, terminal
    from enginegate.report.github import actions

    context = click.get_current_context(silent=True)
    if context and (ids := context.meta.get("findings")):
        click.echo(finding_in_full.render(judgement, ids))
    elif context and context.meta.get("verbose"):
        click.echo(terminal.render(judgement, folder))
    else:
        screen.show(judgement, folder)
    for annotation in actions.announce(judgement, with_text=with_text):
        click.echo(annotation)
    return judgement.exit_status


def _record_shard(plan: "Plan", out: Path | None, workers: int | None) -> int:
    """Record one shard without judging it, since its baseline may be in another shard."""
    from enginegate.util.text import one_line

    run, _ = _record(plan, out, workers)
    assert plan.shard
    own = [item for item in run.header.items if item.shard == plan.shard[0]]
    causes = dict.fromkeys(p.cause for item in own if (p := run.batch(item).problem))
    for cause in causes:
        click.echo(one_line(f"Error: {cause}"), err=True)
    click.echo(f"Shard {plan.shard[0]} is in {run.folder}. `enginegate merge` gives the verdict.")
    return 3 if causes else 0


@click.command()
@click.argument("baseline")
@click.argument("candidate")
@options.comparison()
@options.traffic()
@options.remedying()
@options.running()
def diff(baseline: str, candidate: str, **given: Any) -> int:
    """Compare two engines, with no config file.

    Every option about an engine also has a form for one side, such as --baseline-patch.
    """
    from enginegate.config import direct

    settings = [take_settings(given, prefix) for prefix in ("", "baseline_", "candidate_")]
    plan = _with_deployment(direct.diff(baseline, candidate, *settings), given)
    return _record_and_judge(plan, **given)


@click.command()
@click.argument("engine")
@options.FROM
@options.selection()
@options.model()
@options.server()
@options.traffic()
@options.remedying()
@options.running()
def check(engine: str, **given: Any) -> int:
    """Check one engine against the expected results, with no baseline."""
    from enginegate.config import direct

    plan = _with_deployment(direct.check(engine, take_settings(given)), given)
    return _record_and_judge(plan, **given)


@click.command()
@click.argument("baseline")
@click.argument("candidate", required=False)
@options.fuzzing()
@options.comparison()
@options.remedying()
@options.running()
def fuzz(baseline: str, candidate: str | None, **given: Any) -> int:
    """Generate requests and replies, to find the faults that no suite names.

    With two engines it compares them, as `diff` does. With one it judges it, as `check` does.
    """
    import random

    from enginegate.config import direct
    from enginegate.model.fuzzing import Fuzzing
    from enginegate.plugin.session import default_workers

    both, *sides = (take_settings(given, prefix) for prefix in ("", "baseline_", "candidate_"))
    if candidate is None and any(each.options() for each in sides):
        raise UsageError("--baseline-... and --candidate-... options need two engines.")
    plan = (
        direct.check(baseline, both)
        if candidate is None
        else direct.diff(baseline, candidate, both, *sides)
    )
    seed = random.randrange(10**6) if (seed := given.pop("seed")) is None else seed
    settings = Fuzzing(minutes=given.pop("minutes"), seed=seed, allow_load=given.pop("allow_load"))
    command = ["enginegate", "fuzz", *plan.command[2:], "--minutes", f"{settings.minutes:g}"]
    command += ["--seed", str(seed), *["--allow-load"] * settings.allow_load]
    plan = _with_deployment(plan.model_copy(update={"command": tuple(command)}), given)
    models = plan.models if given["formats"] else plan.models[:FUZZED_FORMATS]
    plan = plan.model_copy(update={"fuzzing": settings, "models": models})
    given["suites"] = (*given["suites"], "fuzz")
    # One worker keeps two cores busy, since it drives both engines at once.
    given["workers"] = given["workers"] or max(1, default_workers() // 2)
    return _record_and_judge(plan, **given)


@click.command()
@options.matrix()
@options.selection()
@options.traffic()
@options.remedying()
@options.running()
@click.option("--shard", metavar="K/N", help="Only record this part, for `merge` to judge.")
def run(matrix: Path, profile: str | None, shard: str | None, **given: Any) -> int:
    """Run a matrix against its baseline and approved snapshots."""
    from enginegate.config import shards
    from enginegate.config.load import load

    part = {"shard": None if shard is None else shards.parse(shard)}
    return _record_and_judge(load(matrix, profile).model_copy(update=part), **given)


COMMANDS = (diff, check, fuzz, run)
