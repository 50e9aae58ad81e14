"""The commands that end in a verdict."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from enginegate.cli import options
from enginegate.errors import CouldNotRun, UsageError

if TYPE_CHECKING:
    from enginegate.judge.verdict import Judgement
    from enginegate.matrix.direct import Settings
    from enginegate.matrix.plan import Plan
    from enginegate.runs.store import Run


def take_settings(given: dict[str, Any], prefix: str = "") -> "Settings":
    from enginegate.matrix.direct import Settings

    names = (name.replace("-", "_") for name in options.ENGINE_OPTIONS)
    return Settings(**{name: given.pop(prefix + name) for name in names})


def with_model(plan: "Plan", given: dict[str, Any]) -> "Plan":
    from enginegate.matrix import direct

    described = {key: given.pop(key) for key in direct.MODEL_OPTIONS}
    return direct.with_model(plan, given["formats"], described)


def _record_and_judge(
    plan: "Plan",
    out: Path | None,
    workers: int | None,
    no_remedy: bool = True,
    remedy_seconds: float = 0,
    **chosen: Any,
) -> int:
    from enginegate.explain import remedy
    from enginegate.judge.verdict import judge
    from enginegate.matrix.selection import Selection
    from enginegate.report import files
    from enginegate.runs.session import record

    plan = Selection(**chosen).apply(plan)
    run = record(plan, out, workers)
    judgement = judge(run)
    if judgement.verdict != "regressed" or no_remedy:
        return show(run, judgement)
    files.write(judgement, run.folder)  # the verdict stands, whatever becomes of the search
    try:
        run.explain(searches=remedy.search(judgement, plan, remedy_seconds, workers))
    except (CouldNotRun, UsageError) as error:
        click.echo(f"The search for a remedy failed: {error}", err=True)
    return show(run)


def show(run: "Run", judged: "Judgement | None" = None) -> int:
    from enginegate.judge.verdict import judge
    from enginegate.report import files, terminal

    judgement = judged or judge(run)
    files.write(judgement, run.folder)
    click.echo(terminal.render(judgement))
    return judgement.exit_status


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
    from enginegate.matrix import direct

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
    """Judge one engine against what is right."""
    from enginegate.matrix import direct

    plan = with_model(direct.check(engine, take_settings(given)), given)
    return _record_and_judge(plan, **given)


@click.command()
@options.matrix()
@options.selection()
@options.traffic()
@options.remedying()
@options.running()
def run(matrix: Path, profile: str | None, **given: Any) -> int:
    """Run a matrix against its baseline and approved snapshots."""
    from enginegate.matrix.load import load

    return _record_and_judge(load(matrix, profile), **given)


@click.command()
@click.argument("folder", metavar="RUN", type=options.PATH)
def report(folder: Path) -> int:
    """Judge a recorded run again, with no engine."""
    from enginegate.runs.store import Run

    return show(Run(folder))


@click.command()
@click.argument("baseline", type=options.PATH)
@click.argument("candidate", type=options.PATH)
@click.option("--out", type=options.PATH, metavar="DIR", help="Default: enginegate-runs/TIME.")
@click.option("--margin", type=options.MARGIN, metavar="POINTS", help="For accuracy. Default: 3.")
def compare(baseline: Path, candidate: Path, out: Path | None, margin: float | None) -> int:
    """Judge one recorded run, or file of K2-Vendor-Verifier, against another."""
    import tempfile

    from enginegate.accuracy.imported import as_run
    from enginegate.runs.merge import merge
    from enginegate.runs.store import Run

    runs = {path: Run(path) for path in (baseline, candidate) if not path.is_file()}
    like = next((run.plan for run in runs.values()), None)
    with tempfile.TemporaryDirectory(prefix="enginegate-") as scratch:
        sides = [
            runs.get(path) or as_run(path, Path(scratch, side), like)
            for side, path in (("baseline", baseline), ("candidate", candidate))
        ]
        return show(merge(sides[0], sides[1], out, margin=margin))


COMMANDS = (diff, check, run, compare, report)
