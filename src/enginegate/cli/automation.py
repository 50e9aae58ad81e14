"""The commands that the GitHub workflows run."""

import shlex
from collections.abc import Sequence
from pathlib import Path

import click

from enginegate.cli import options
from enginegate.cli.judging import diff
from enginegate.util.errors import CouldNotRun, UsageError
from enginegate.util.text import one_line

DIFF_OPTIONS = click.option("--options", "more", default="", metavar='"..."', help="For `diff`.")


def _diff(
    baseline: str,
    candidate: str,
    more: str,
    out: Path | None,
    *pins: str,
    servings: Sequence[object] = (),
) -> int:
    try:
        words = shlex.split(more.replace("\\\n", " "))
    except ValueError as error:
        raise UsageError(f"--options: {error}. Quote them as in a shell.") from None
    arguments = [baseline, candidate, *pins, *words, *(["--out", str(out)] if out else [])]
    return int(diff.main(arguments, "enginegate diff", standalone_mode=False, obj=servings))


@click.command()
@click.argument("file", type=options.PATH)
@click.option("--since", default="HEAD^", metavar="COMMIT", show_default=True)
@click.option("--engine", metavar="ENGINE", help="What FILE runs on, if it names no image.")
@DIFF_OPTIONS
@options.OUT
def bump(file: Path, since: str, engine: str | None, more: str, out: Path | None) -> int:
    """Compare the release, pins and flags of FILE with those that it had before."""
    from enginegate.config.change import read_change
    from enginegate.engines import source
    from enginegate.report.github import actions

    before, after, warning = read_change(file, since, engine)
    if warning:
        click.echo(one_line(warning), err=True)
        actions.add_summary("The file's flags were not read, and so not tested. The log says why.")
    if before.settings != after.settings:
        sides = (("baseline", before), ("candidate", after))
        pins = [f"--{name}-pin={pin}" for name, side in sides for pin in side.pins]
        servings = [before.serving, after.serving] if before.serving and after.serving else []
        return _diff(before.engine, after.engine, more, out, *pins, servings=servings)
    project = source.project_of(after.engine, Path())
    flags = "as are its flags" if after.serving else "and no flags were read"
    release = after.engine.removeprefix(project.prefix)
    said = f"{project.title} is {release} before and after, {flags}, so nothing was tested."
    click.echo(said)
    actions.add_summary(said)
    actions.set_output("verdict", "unchanged")
    return 0


@click.command()
@click.argument("pin", metavar="RELEASE|FILE")
@DIFF_OPTIONS
@click.option("--out", type=options.PATH, default="enginegate-watch", show_default=True)
def watch(pin: str, more: str, out: Path) -> int:
    """Compare each newer release with the pinned one. Skip those already judged in --out."""
    import json

    from packaging.version import Version

    from enginegate.config.pin import pinned_engine
    from enginegate.engines import index, source
    from enginegate.parsing.text import read_text
    from enginegate.report import markdown
    from enginegate.util.files import write_atomically
    from enginegate.util.hashing import digest

    written = pinned_engine(read_text(Path(pin)), pin) if Path(pin).is_file() else pin
    project = source.project_of(written, Path())
    if (own := source.resolve(written, Path(), project)).kind != "release":
        raise UsageError(f"{pin}: is neither a release nor a file that pins one.")
    out.mkdir(parents=True, exist_ok=True)
    (out / "issue.md").unlink(missing_ok=True)
    statuses, texts = list[int](), list[str]()
    for release in (str(each) for each in index.releases(project) if each > Version(own.version)):
        folder = out / f"{own.name}-to-{release}"
        done = folder / f"judged-{digest(more)}"
        if not done.exists():
            statuses.append(_diff(own.location, project.prefix + release, more, folder))
            texts.insert(0, (folder / "summary.md").read_text(encoding="utf-8"))
            write_atomically(out / "issue.md", markdown.within_limit(texts))
            summary = json.loads((folder / "summary.json").read_bytes())
            if not summary["errors"] and summary["verdict"] != "inconclusive":
                done.touch()
    if not statuses:
        click.echo(f"There is no new release after {own.location}.")
    return 1 if 1 in statuses else max(statuses, default=0)


@click.command()
@click.argument("file", type=options.PATH)
@click.option("--title", required=True, help="One open issue is kept for each title.")
def notify(file: Path, title: str) -> None:
    """Open or update a GitHub issue from the issue.md of a history site or `watch`, if any."""
    from enginegate.parsing.text import read_text
    from enginegate.report.github import issue

    if not file.parent.is_dir():
        raise CouldNotRun(f"{file.parent} was not written, so what is new is unknown.")
    click.echo(issue.notify(title, read_text(file)) if file.exists() else "Nothing is new.")


COMMANDS = (bump, watch, notify)
