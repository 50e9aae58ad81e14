"""The commands that end in a verdict."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from enginegate.cli import options
from enginegate.util.errors import CouldNotRun, UsageError
from enginegate.util.text import printable

if TYPE_CHECKING:
    from enginegate.config.direct import Settings
    from enginegate.judge.verdict import Judgement
    from enginegate.model.plan import Plan
    from enginegate.store.run import Run


def take_settings(given: dict[str, Any], prefix: str = "") -> "Settings":
    from enginegate.config.direct import Settings

    names = (name.replace("-", "_") for name in options.ENGINE_OPTIONS)
    return Settings(**{name: given.pop(prefix + name) for name in names})


def with_model(plan: "Plan", given: dict[str, Any]) -> "Plan":
    from enginegate.config import direct

    described = {key: given.pop(key) for key in direct.MODEL_OPTIONS}
    return direct.with_model(plan, given["formats"], described)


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
    from enginegate.plugin.session import record
    from enginegate.report import files

    plan = Selection(**chosen).apply(plan)
    if plan.shard:
        return _record_shard(plan, out, workers)
    run = record(plan, out, workers)
    judgement = judge(run)
    if judgement.verdict != "regressed" or no_remedy:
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
    from enginegate.report import terminal
    from enginegate.report.github import actions

    click.echo(terminal.render(judgement, folder))
    for annotation in actions.announce(judgement, with_text=with_text):
        click.echo(annotation)
    return judgement.exit_status


def _record_shard(plan: "Plan", out: Path | None, workers: int | None) -> int:
    """Record one shard without judging it, since its baseline may be in another shard."""
    from enginegate.plugin.session import record
    from enginegate.util.text import one_line

    run = record(plan, out, workers)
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
@options.selection()
@options.model()
@options.server()
@options.server("baseline")
@options.server("candidate")
@options.traffic()
@options.remedying()
@options.running()
def diff(baseline: str, candidate: str, **given: Any) -> int:
    """Compare two engines, with no config file.

    Every option about an engine also has a form for one side, such as --baseline-patch.
    """
    from enginegate.config import direct

    settings = [take_settings(given, prefix) for prefix in ("", "baseline_", "candidate_")]
    plan = with_model(direct.diff(baseline, candidate, *settings), given)
    return _record_and_judge(plan, **given)


@click.command()
@click.argument("engine")
@options.selection()
@options.model()
@options.server()
@options.traffic()
@options.remedying()
@options.running()
def check(engine: str, **given: Any) -> int:
    """Check one engine against the expected results, with no baseline."""
    from enginegate.config import direct

    plan = with_model(direct.check(engine, take_settings(given)), given)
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


COMMANDS = (diff, check, run)
