"""The commands that judge what has been recorded."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from enginegate.cli import options
from enginegate.cli.judging import conclude, show
from enginegate.util.errors import CouldNotRun, UsageError

DEFAULT_SITE = Path("enginegate-site")
WITH_TEXT = click.option(
    "--with-text", is_flag=True, help="Publish the text of your own requests and replies too."
)


@click.command()
@click.argument("folders", metavar="RUN...", type=options.PATH, nargs=-1, required=True)
@click.option(
    "--out", "--site", "site", type=options.PATH, metavar="DIR", help="Add to the history here."
)
@options.ACCEPT
@options.ACKNOWLEDGE
@options.GATE_ON
@click.option(
    "--finding",
    metavar="ID",
    multiple=True,
    expose_value=False,
    callback=lambda context, option, given: context.meta.update(findings=given),
    help="Print the cases of this finding, with examples. Takes a glob.",
)
@options.VERBOSE
@WITH_TEXT
def report(
    folders: Sequence[Path],
    site: Path | None,
    accept: Sequence[str],
    gate_on: Any,
    with_text: bool,
    acknowledge: Sequence[str] = (),
) -> int:
    """Judge a recorded run again, with no engine, and rewrite its reports.

    With several runs, or --out, make a history site.
    """
    from enginegate.config.selection import accept_everywhere, gated_on
    from enginegate.judge.verdict import judge
    from enginegate.report.history.site import add
    from enginegate.store.run import Run

    runs = list(map(Run, folders))
    for run in runs:
        accepted = (*run.plan.accepted, *map(accept_everywhere, accept))
        changes = {"accepted": accepted, "acknowledged": (*run.plan.acknowledged, *acknowledge)}
        run.plan = gated_on(run.plan.model_copy(update=changes), gate_on)
    if len(runs) == 1 and (site or folders[0]).resolve() == folders[0].resolve():
        return show(runs[0], with_text=with_text)
    site = site or DEFAULT_SITE
    newest = add(map(judge, runs), site, with_text=with_text)
    status = conclude(newest, site, with_text=with_text)
    click.echo(f"History: {site / 'index.html'}")
    return status


@click.command()
@click.argument("folders", metavar="SHARD...", type=options.PATH, nargs=-1, required=True)
@options.OUT
@click.option("--site", type=options.PATH, metavar="DIR", help="Add to the history here.")
@options.VERBOSE
@WITH_TEXT
def merge(folders: Sequence[Path], out: Path | None, site: Path | None, with_text: bool) -> int:
    """Judge the shards of a matrix as one run. A missing shard is an error."""
    from enginegate.judge.verdict import judge
    from enginegate.report.github import actions
    from enginegate.report.history.site import add, note_failure
    from enginegate.runner.shards import join

    try:
        judgement = judge(join(folders, out))
    except (CouldNotRun, UsageError) as failure:
        actions.set_output("verdict", "error")
        if site:
            note_failure(site, str(failure))
        raise
    status = show(judgement.run, judgement, with_text=with_text)
    if site:
        add([judgement], site, with_text=with_text)
        click.echo(f"History: {site / 'index.html'}")
    return status


@click.command()
@click.argument("baseline", type=options.PATH)
@click.argument("candidate", type=options.PATH)
@options.OUT
@click.option("--margin", type=options.MARGIN, metavar="POINTS", help="For accuracy. Default: 3.")
@options.ACCEPT
@options.VERBOSE
def compare(
    baseline: Path, candidate: Path, out: Path | None, margin: float | None, accept: Sequence[str]
) -> int:
    """Judge one recorded run, or file of K2-Vendor-Verifier, against another."""
    import tempfile

    from enginegate.runner.merge import merge
    from enginegate.store.run import Run
    from enginegate.suites.accuracy.imported import as_run

    runs = {path: Run(path) for path in (baseline, candidate) if not path.is_file()}
    like = next((run.plan for run in runs.values()), None)
    with tempfile.TemporaryDirectory(prefix="enginegate-") as scratch:
        sides = [
            runs.get(path) or as_run(path, Path(scratch, side), like)
            for side, path in (("baseline", baseline), ("candidate", candidate))
        ]
        return show(merge(sides[0], sides[1], out, margin=margin, accept=accept))


COMMANDS = (compare, report, merge)
