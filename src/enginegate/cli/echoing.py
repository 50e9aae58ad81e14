"""The commands of the echo model."""

import shlex
from pathlib import Path
from typing import Any

import click

from enginegate.cli import options
from enginegate.cli.judging import take_settings
from enginegate.util.errors import CouldNotRun, UsageError
from enginegate.util.text import one_line


@click.command("echo-model")
@click.argument("folder", metavar="DIR", type=options.PATH)
@click.option("--format", metavar="NAME", help="Whose markup it can say.")
@options.format_sources()
def echo_model(folder: Path, format: str | None, **given: Any) -> None:
    """Write a small model that says what its prompt spells, for any engine to serve."""
    from enginegate import formats
    from enginegate.config.direct import model_options
    from enginegate.config.models import one_model
    from enginegate.echo import checkpoint, vocabulary
    from enginegate.parsing.text import read_text

    model = one_model(format, given | {"echo": True})
    vocabulary.of(formats.of(model))
    path = model.chat_template and Path(given["chat_template"])
    template = checkpoint.usable(read_text(path), path) if path else None
    theirs = [name for name in checkpoint.FILES if (folder / name).exists()]
    if folder.is_file() or (theirs and checkpoint.GGUF not in theirs):
        raise UsageError(f"{folder}: this would replace files of yours. Name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    checkpoint.write(folder, formats.of(model), template)
    click.echo(one_line(f"Wrote {folder}. Serve it, or its {checkpoint.GGUF}, and then run:"))
    same = given | {"chat_template": None} if format else given
    words = [*["--format", str(format)] * bool(format), *model_options(same)]
    click.echo(one_line(f"enginegate check URL --echo {shlex.join(words)}"))


@click.command()
@click.argument("engine")
@options.selection()
@options.server()
@click.option("--reasoning/--no-reasoning", default=None, help="Default: both.")
@options.running()
def agree(
    engine: str, reasoning: bool | None, out: Path | None, workers: int | None, **given: Any
) -> int:
    """Run an image with the scripted model and with the echo model, and list what differs."""
    from enginegate.config import direct, engines
    from enginegate.config.selection import Selection
    from enginegate.judge import agreement
    from enginegate.judge.verdict import judge
    from enginegate.plugin.session import record
    from enginegate.report import files

    plan = direct.check(engine, take_settings(given))
    plan = plan.model_copy(update={"engines": tuple(map(engines.as_image, plan.engines))})
    if plan.engines[0].source.kind != "docker":
        raise UsageError("Both models need one image. Give docker:IMAGE, or a release as it is.")
    models = {"scripted": {"reasoning": reasoning}, "echo": {"reasoning": reasoning, "echo": True}}
    plans = {
        name: Selection(**given).apply(direct.with_model(plan, given["formats"], described))
        for name, described in models.items()
    }
    judged = [judge(record(own, out and out / name, workers)) for name, own in plans.items()]
    for judgement in judged:
        files.write(judgement, judgement.run.folder)
        click.echo(f"Report: {judgement.run.folder / 'report.html'}")
    both = list(agreement.side_by_side(*judged))
    differing = [each for each in both if each.scripted != each.echo]
    for each in differing:
        click.echo(one_line(f"{each.place}: scripted {each.scripted}, echo {each.echo}"))
    click.echo(f"The two models disagree on {len(differing):,} of {len(both):,} results.")
    errors = [error.cause for judgement in judged for error in judgement.errors]
    errors += [gap.reason for judgement in judged for gap in judgement.gaps if gap.blocking]
    if not differing and (errors or not both):
        raise CouldNotRun(errors[0] if errors else "No result was judged with both models.")
    return int(bool(differing))


COMMANDS = (echo_model, agree)
