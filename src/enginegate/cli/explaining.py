"""The commands that explain a regression."""

from pathlib import Path
from typing import Any

import click

from enginegate.cli import options
from enginegate.cli.judging import show, take_settings, with_model
from enginegate.util.errors import UsageError
from enginegate.util.files import protect


@click.command()
@click.argument("good")
@click.argument("bad")
@click.option(
    "--repo", type=options.PATH, metavar="DIR", help="GOOD and BAD are commits of this checkout."
)
@click.option("--finding", metavar="ID", help="Which regression. Default: the worst.")
@click.option("--no-remedy", is_flag=True, hidden=True, expose_value=False)  # accepted, but ignored
@options.selection()
@options.model()
@options.server()
@options.running()
def bisect(
    good: str,
    bad: str,
    repo: Path | None,
    finding: str | None,
    out: Path | None,
    workers: int | None,
    **given: Any,
) -> int:
    """Find the first release or commit at which a case fails."""
    from enginegate import adapters
    from enginegate.config import direct
    from enginegate.config.selection import Selection
    from enginegate.explain import bisect
    from enginegate.judge.verdict import judge
    from enginegate.model.records import Bisection
    from enginegate.plugin.session import record

    ends = (bisect.in_repository(repo, end) for end in (good, bad))
    plan = direct.diff(
        next(ends), next(ends), take_settings(given), direct.Settings(), direct.Settings()
    )
    plan = with_model(plan, given)
    first, last = plan.engines
    if first.recipe != last.recipe:
        raise UsageError("Bisect takes two builds of one engine. To compare two engines, use diff.")
    builds = bisect.builds_between(first.source, last.source, adapters.of(first).project)
    plan = Selection(**given).apply(plan)
    judgement = judge(record(plan, out, workers))
    chosen = bisect.choose(judgement, finding)
    found = Bisection()
    if chosen:
        found = bisect.bisect(judgement, plan, chosen, builds, exactly=bool(finding))
    judgement.run.explain(bisection=found)
    return show(judgement.run)


@click.command()
@click.argument("folder", metavar="RUN", type=options.PATH)
@click.option("--finding", metavar="ID", help="Which failure. Default: the worst.")
@click.option("--out", type=options.PATH, metavar="DIR", help="Default: RUN/shrunk.")
def shrink(folder: Path, finding: str | None, out: Path | None) -> None:
    """Reduce a failure of a run to a small case file and a bug report."""
    from enginegate.explain import bug_report, shrink
    from enginegate.judge.verdict import judge
    from enginegate.store.run import Run

    judgement = judge(Run(folder))
    out = out or folder / "shrunk"
    protect(
        judgement.run.plan.input_paths,
        [out / name for name in bug_report.FILES],
        "Use another --out.",
    )
    shrunk = shrink.shrink(judgement, shrink.choose(judgement, finding))
    for path in bug_report.write(shrunk, out):
        click.echo(f"wrote {path}")


@click.command()
@click.argument("releases", nargs=-1)
@options.selection()
@options.running()
def atlas(releases: tuple[str, ...], out: Path | None, workers: int | None, **chosen: Any) -> int:
    """Run every supported release, or those named, and chart where behaviour changed."""
    from enginegate.config import direct
    from enginegate.config.selection import Selection
    from enginegate.engines import index
    from enginegate.explain import atlas
    from enginegate.judge.verdict import judge
    from enginegate.plugin.session import record
    from enginegate.report import files
    from enginegate.util.files import write_atomically

    names = releases or tuple(map(str, index.releases()))
    if not names:
        raise UsageError("The index lists no supported release. Name the releases to run.")
    judgement = judge(record(Selection(**chosen).apply(direct.survey(names)), out, workers))
    files.write(judgement, judgement.run.folder)
    write_atomically(judgement.run.folder / "atlas.md", text := atlas.render(judgement))
    click.echo(f"{text}\nWritten to {judgement.run.folder / 'atlas.md'}")
    return 3 if judgement.errors or not judgement.requests else 0


COMMANDS = (bisect, shrink, atlas)
