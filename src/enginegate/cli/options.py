"""Options that several commands share."""

import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)


def together(*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def _variables(
    context: click.Context, option: click.Parameter, given: Sequence[str]
) -> dict[str, str]:
    pairs = [each.partition("=") for each in given]
    if not all(name and equals for name, equals, _ in pairs):
        raise click.BadParameter("write it as KEY=VALUE.")
    return {name: value for name, _, value in pairs}


def _flags(context: click.Context, option: click.Parameter, given: Sequence[str]) -> list[str]:
    try:
        return [word for line in given for word in shlex.split(line.replace("\\\n", " "))]
    except ValueError as error:
        raise click.BadParameter(f"{error}. Quote the flags as in a shell.") from None


def server(side: str = "") -> Callable[[F], F]:
    """`--args`, `--env` and `--pin`, for one side of a comparison or for every engine."""
    prefix, whose = (f"--{side}-", f"the {side}") if side else ("--", "every engine")
    return together(
        click.option(
            f"{prefix}args",
            multiple=True,
            callback=_flags,
            metavar='"FLAGS"',
            help=f"`vllm serve` flags for {whose}.",
        ),
        click.option(
            f"{prefix}env",
            multiple=True,
            callback=_variables,
            metavar="KEY=VALUE",
            help=f"An environment variable for {whose}.",
        ),
        click.option(
            f"{prefix}pin",
            multiple=True,
            metavar="NAME==VERSION",
            help=f"A version to install for {whose}, such as xgrammar==0.2.3.",
        ),
    )


def selection() -> Callable[[F], F]:
    return together(
        click.option(
            "--format", "formats", multiple=True, metavar="NAME", help="Only this format."
        ),
        click.option("--suite", "suites", multiple=True, metavar="NAME", help="Only this suite."),
        click.option("--depth", type=click.Choice(["quick", "full"]), help="Default: quick."),
        click.option(
            "--cases",
            "case_files",
            multiple=True,
            type=PATH,
            metavar="FILE",
            help="Run the cases of this file alone.",
        ),
        click.option(
            "--tools",
            "tool_files",
            multiple=True,
            type=PATH,
            metavar="FILE",
            help="Also check your own tools, or logged requests.",
        ),
        click.option(
            "--tool-choice",
            type=click.Choice(["auto", "required", "named"]),
            help="What your clients send, where --tools does not say. Default: auto.",
        ),
        click.option("--case", "only_cases", multiple=True, metavar="ID", help="Only this case."),
        click.option(
            "--demand",
            "demands",
            multiple=True,
            metavar="[CHOICE[/STRICT]=]LEVEL",
            help="Fail unless these squares of the grid have this level.",
        ),
        click.option("--accept", multiple=True, metavar="ID", help="Do not fail on this finding."),
        click.option("--fresh", is_flag=True, help="Run the baseline even if it is unchanged."),
    )


def model() -> Callable[[F], F]:
    return together(
        click.option("--tokenizer", metavar="FOLDER|HUB_ID", help="Your model's own tokenizer."),
        click.option("--chat-template", metavar="FILE", help="Your own chat template."),
        click.option("--trust-remote-code", is_flag=True, help="Run the tokenizer's own code."),
        click.option("--parser", metavar="NAME", help="Your tool parser for the format."),
        click.option("--parser-plugin", metavar="FILE", help="The file that defines --parser."),
        click.option(
            "--reasoning/--no-reasoning",
            default=None,
            help="Only with the reasoning parser, or only without. Default: both.",
        ),
    )


def running() -> Callable[[F], F]:
    return together(
        click.option("--out", type=PATH, metavar="DIR", help="Default: enginegate-runs/TIME."),
        click.option(
            "-n",
            "--workers",
            type=click.IntRange(1),
            metavar="N",
            help="Servers at once. Default: by cores and memory.",
        ),
    )
