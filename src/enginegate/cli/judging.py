"""The commands that end in a verdict."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from enginegate.cli import options

if TYPE_CHECKING:
    from enginegate.matrix.direct import Settings
    from enginegate.matrix.plan import Plan
    from enginegate.runs.store import Run


def take_settings(given: dict[str, Any], prefix: str = "") -> "Settings":
    from enginegate.matrix.direct import Settings

    return Settings(*(given.pop(prefix + name) for name in ("args", "env", "pin")))


def _with_model(plan: "Plan", given: dict[str, Any]) -> "Plan":
    from enginegate.matrix import direct

    described = {key: given.pop(key) for key in direct.MODEL_OPTIONS}
    return direct.with_model(plan, given["formats"], described)


def _record_and_judge(plan: "Plan", out: Path | None, workers: int | None, **chosen: Any) -> int:
    from enginegate.matrix.selection import Selection
    from enginegate.runs.session import record

    return _judge(record(Selection(**chosen).apply(plan), out, workers))


def _judge(run: "Run") -> int:
    from enginegate.judge.verdict import judge
    from enginegate.report import files, terminal

    judgement = judge(run)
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
@options.running()
def diff(baseline: str, candidate: str, **given: Any) -> int:
    """Compare two engines, with no config file."""
    from enginegate.matrix import direct

    settings = [take_settings(given, prefix) for prefix in ("", "baseline_", "candidate_")]
    plan = _with_model(direct.diff(baseline, candidate, *settings), given)
    return _record_and_judge(plan, **given)


@click.command()
@click.argument("engine")
@options.selection()
@options.model()
@options.server()
@options.running()
def check(engine: str, **given: Any) -> int:
    """Judge one engine against what is right."""
    from enginegate.matrix import direct

    plan = _with_model(direct.check(engine, take_settings(given)), given)
    return _record_and_judge(plan, **given)


@click.command()
@click.argument("matrix", type=options.PATH, default="matrix.yaml")
@options.selection()
@options.running()
def run(matrix: Path, **given: Any) -> int:
    """Run a matrix against its baseline and approved snapshots."""
    from enginegate.matrix.load import load

    return _record_and_judge(load(matrix), **given)


@click.command()
@click.argument("folder", metavar="RUN", type=options.PATH)
def report(folder: Path) -> int:
    """Judge a recorded run again, with no engine."""
    from enginegate.runs.store import Run

    return _judge(Run(folder))


COMMANDS = (diff, check, run, report)
