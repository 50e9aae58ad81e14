"""The commands for setup and maintenance."""

import json
from pathlib import Path
from typing import Any

import click

from enginegate.cli import options
from enginegate.cli.judging import take_settings
from enginegate.util.errors import UsageError
from enginegate.util.text import one_line, printable


@click.command()
@click.argument("folder", type=options.PATH, default=".")
@options.FROM
@click.option("--engine", metavar="ENGINE", help="What that runs on, if no image says so.")
def init(folder: Path, serving: tuple[str, ...], engine: str | None) -> None:
    """Write a matrix.yaml, and the files that pytest needs to run it."""
    from enginegate.config import scaffold

    if len(serving) > 1:
        raise click.UsageError("Give --from only once.")
    for line in scaffold.write(folder, next(iter(serving), None), engine):
        click.echo(one_line(line))
    click.echo("Edit matrix.yaml, then run: pytest -n 2")


@click.command()
@click.argument("folder", metavar="RUN", type=options.PATH)
@click.option("--engine", metavar="LABEL", help="The engine to approve. Default: the baseline.")
@click.option(
    "--matrix",
    type=options.PATH,
    metavar="FILE",
    help="The matrix whose snapshots to update. Default: the one that was run.",
)
def approve(folder: Path, engine: str | None, matrix: Path | None) -> None:
    """Save the baseline's results in RUN as the approved snapshots."""
    from enginegate.config.load import snapshot_folder
    from enginegate.runner import approve
    from enginegate.store.run import Run

    run = Run(folder)
    target = snapshot_folder(matrix) if matrix else run.plan.snapshots and Path(run.plan.snapshots)
    if not target or not target.parents[1].is_dir():
        raise UsageError(f"{folder}: its matrix is not on this machine. Name one with --matrix.")
    changed, unchanged = approve.approve(run, target, engine)
    for name in changed:
        click.echo(f"updated {target / name}.json")
    if approve.mostly_failed(run, engine):
        click.echo("Most of its requests failed, so these snapshots cannot pass a gate.", err=True)
    click.echo(f"{len(changed)} snapshots updated, {unchanged} unchanged.")


@click.command()
@click.argument("engine")
@click.option("--format", metavar="NAME", help="Default: hermes, or derived from the template.")
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: any free one.")
@options.model()
@options.server()
def serve(engine: str, format: str | None, port: int, **given: Any) -> None:
    """Start an engine with the scripted model, or with --weights, to try requests by hand."""
    from enginegate.cli import serving
    from enginegate.config import direct
    from enginegate.config.models import can_derive

    chosen = [format or direct.WEIGHTS_FORMAT] if format or not can_derive(given) else []
    plan = direct.with_model(direct.check(engine, take_settings(given)), chosen, given)
    serving.serve(plan.deployments()[0], port)


@click.command()
@options.matrix()
@options.selection()
@options.traffic()
@click.option(
    "--start-minutes",
    type=options.Number(0),
    default=10.0,
    show_default=True,
    help="How long a GPU start takes.",
)
@click.option(
    "--shards",
    "count",
    type=click.IntRange(1, 256),
    metavar="N",
    help="Print a job matrix of at most so many shards, as JSON.",
)
def plan(
    matrix: Path, profile: str | None, start_minutes: float, count: int | None, **chosen: Any
) -> None:
    """List a matrix's cells, and what they will cost in starts and GPU-hours."""
    from enginegate.config import cost, shards
    from enginegate.config.load import load
    from enginegate.config.selection import Selection
    from enginegate.report.github import actions

    planned = Selection(**chosen).apply(load(matrix, profile))
    for line in cost.describe(planned, start_minutes):
        click.echo(printable(line), err=bool(count))
    if count:
        click.echo(listed := json.dumps(shards.job_matrix(planned, count)))
        actions.set_output("matrix", listed)


@click.command()
@click.option("--dry-run", is_flag=True, help="Show what is cached, and remove nothing.")
@click.option("--containers", is_flag=True, help="Only remove containers that a killed run left.")
def clean(dry_run: bool, containers: bool) -> None:
    """Show and free the cache of engines, models and baselines."""
    from enginegate.cli import cleaning

    for line in cleaning.clean(dry_run=dry_run, only_containers=containers):
        click.echo(line)


COMMANDS = (init, plan, approve, serve, clean)
