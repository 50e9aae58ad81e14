"""Options that several commands share."""

import functools
import json
import math
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

F = TypeVar("F", bound=Callable[..., Any])
PATH = click.Path(path_type=Path)
OUT = click.option("--out", type=PATH, metavar="DIR", help="Default: enginegate-runs/TIME.")

ACCEPT = click.option("--accept", multiple=True, metavar="ID", help="Do not fail on this finding.")
ACKNOWLEDGE = click.option(
    "--acknowledge",
    multiple=True,
    metavar="FILE",
    help="Let a fork's change to this GPU-side file go untested.",
)
GATE_ON = click.option(
    "--gate-on",
    type=click.Choice(["all", "traffic"]),
    help="With traffic, fail only on what affects your --tools. Default: all.",
)
FROM = click.option(
    "--from",
    "serving",
    multiple=True,
    metavar="FILE",
    help="Your manifest, Compose file, script, Helm values, config or command line. - is stdin. "
    "With two engines, a second --from is the candidate's.",
)
VERBOSE = click.option(
    "-v",
    "--verbose",
    is_flag=True,
    envvar="ENGINEGATE_VERBOSE",
    expose_value=False,
    callback=lambda context, option, given: context.meta.update(verbose=given),
    help="List every failing finding, with grids and changed defaults.",
)


class Number(click.FloatRange):
    """A float range that also rejects infinity and `nan`, which passes click's bounds check."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if not math.isfinite(number := super().convert(value, param, ctx)):
            self.fail(f"{value} is not a finite number.", param, ctx)
        return number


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


def json_object(context: click.Context, option: click.Parameter, given: str | None) -> Any:
    try:
        value = json.loads(given) if given else None
    except (ValueError, RecursionError) as error:
        raise click.BadParameter(f"it is not JSON: {error}.") from None
    if not isinstance(value, dict | None):
        raise click.BadParameter("it must be a JSON object.")
    return value


ENGINE_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "args": ("Flags of the server.", {"multiple": True, "callback": _flags, "metavar": '"FLAGS"'}),
    "env": (
        "A variable of the server.",
        {"multiple": True, "callback": _variables, "metavar": "KEY=VALUE"},
    ),
    "pin": (
        "A version to install, or a `pip freeze` file.",
        {"multiple": True, "metavar": "NAME==VERSION"},
    ),
    "patch": ("A patch to apply.", {"multiple": True, "metavar": "FILE"}),
    "base": ("The release that a fork comes from.", {"metavar": "RELEASE"}),
    "recipe": (
        "Which engine it is, if that does not show: vllm, sglang, tensorrt-llm or llama.cpp.",
        {"metavar": "NAME"},
    ),
    "gpus": (
        "GPUs for an image. Default: by its flags.",
        {"type": click.IntRange(0), "metavar": "N"},
    ),
    "mount": ("A mount for an image.", {"multiple": True, "metavar": "PATH:INSIDE"}),
    "start-timeout": (
        "How long a start may take.",
        {"type": Number(1), "metavar": "SECONDS"},
    ),
}
SIDES_IN_HELP = ("args", "env")


def server(side: str = "") -> Callable[[F], F]:
    """The options about an engine, for one side of a comparison or for every engine."""
    return together(
        *(
            click.option(
                f"--{side}-{name}" if side else f"--{name}",
                help=f"As --{name}, for the {side} alone." if side else text,
                hidden=bool(side) and name not in SIDES_IN_HELP,
                **settings,
            )
            for name, (text, settings) in ENGINE_OPTIONS.items()
        )
    )


def selection() -> Callable[[F], F]:
    return together(
        click.option(
            "--format",
            "formats",
            multiple=True,
            metavar="NAME",
            help="A format, a format file, or `all`. With a matrix, it narrows the run.",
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
            help="For --tools, where they do not say. For accuracy, in place of each request's.",
        ),
        click.option(
            "--replay",
            type=PATH,
            metavar="RUN|FILE",
            help="Have the scripted model say the replies of an accuracy run again.",
        ),
        click.option("--case", "only_cases", multiple=True, metavar="ID", help="Only this case."),
        click.option(
            "--demand",
            "demands",
            multiple=True,
            metavar="[CHOICE[/STRICT]=]LEVEL",
            help="Fail unless such requests are enforced at this level.",
        ),
        click.option(
            "--slowdown",
            type=Number(1, min_open=True),
            metavar="RATIO",
            help="For --suite overhead: how much slower is a regression. Default: 1.5.",
        ),
        ACCEPT,
        GATE_ON,
        ACKNOWLEDGE,
        click.option("--fresh", is_flag=True, help="Run every case again, and reuse none."),
    )


MARGIN = Number(0, 100, min_open=True, max_open=True)
TRAFFIC_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "requests": (
        "your own requests, in place of the bundled ones.",
        {"multiple": True, "type": PATH, "metavar": "FILE"},
    ),
    "limit": ("use only the first N requests.", {"type": click.IntRange(1), "metavar": "N"}),
    "repeats": ("send each request N times.", {"type": click.IntRange(1, 100), "metavar": "N"}),
    "margin": (
        "pass only if a drop of this size is ruled out. Default: 3.",
        {"type": MARGIN, "metavar": "POINTS"},
    ),
    "no-early-stop": ("send all, even once the verdict is known.", {"is_flag": True}),
    "temperature": (
        "replaces that of each request.",
        {"type": Number(0), "metavar": "T"},
    ),
    "max-tokens": ("replaces that of each request.", {"type": click.IntRange(1), "metavar": "N"}),
    "extra-body": ("more fields for each request.", {"callback": json_object, "metavar": "JSON"}),
    "concurrency": ("requests at once.", {"type": click.IntRange(1, 1024), "metavar": "N"}),
    "retries": (
        "of a request that the server did not take. Default: 3.",
        {"type": click.IntRange(0, 20), "metavar": "N"},
    ),
    "timeout": (
        "for one reply. Default: 600.",
        {"type": Number(0, min_open=True), "metavar": "SECONDS"},
    ),
    "constraint-cost": ("also send each with strict true, and false.", {"is_flag": True}),
    "slip-rate": (
        "use the scripted model, with this percentage of invalid calls.",
        {"type": Number(0, 100), "metavar": "PERCENT"},
    ),
    "skip-bad-lines": ("name bad lines and go on without them.", {"is_flag": True}),
}


def traffic() -> Callable[[F], F]:
    """The accuracy suite's options. The command gets its settings as one argument, `traffic`."""

    def gather(command: Any) -> Any:
        @functools.wraps(command)
        def gathered(**given: Any) -> Any:
            names = [name.replace("-", "_") for name in TRAFFIC_OPTIONS]
            return command(traffic={name: given.pop(name) for name in names}, **given)

        return gathered

    return together(
        *(
            click.option(f"--{name}", help=f"Accuracy: {text}", **settings)
            for name, (text, settings) in TRAFFIC_OPTIONS.items()
        ),
        click.option("--resume", is_flag=True, help="Accuracy: go on with the run in --out."),
        gather,
    )


def fuzzing() -> Callable[[F], F]:
    return together(
        click.option(
            "--minutes",
            type=Number(0, 24 * 60, min_open=True),
            default=3.0,
            metavar="N",
            help="How long to fuzz, for all formats together. Default: 3.",
        ),
        click.option("--seed", type=click.IntRange(0), metavar="N", help="Default: a new one."),
        click.option(
            "--allow-load", is_flag=True, help="Also send generated requests to a server at a URL."
        ),
    )


def format_sources() -> Callable[[F], F]:
    return together(
        click.option("--tokenizer", metavar="FOLDER|HUB_ID", help="Your model's own tokenizer."),
        click.option("--chat-template", metavar="FILE", help="Your own chat template."),
        click.option(
            "--parser",
            metavar="NAME",
            help="Your tool parser. Leave out --format to derive the format from the template.",
        ),
        click.option("--reasoning-parser", metavar="NAME", help="Default: the format's own."),
        click.option(
            "--example-reply",
            metavar="FILE",
            help="YAML with a raw `reply` of the model and the `calls` in it, to derive from.",
        ),
    )


def model() -> Callable[[F], F]:
    return together(
        click.option(
            "--weights",
            "--model",
            "weights",
            metavar="MODEL",
            help="A real model in place of the scripted one. For a URL, its name there.",
        ),
        format_sources(),
        click.option(
            "--echo",
            is_flag=True,
            help="The unmodified engine serves the echo model. A release means its official image.",
        ),
        click.option("--trust-remote-code", is_flag=True, help="Run the tokenizer's own code."),
        click.option("--parser-plugin", metavar="FILE", help="The file that defines --parser."),
        click.option(
            "--reasoning/--no-reasoning",
            default=None,
            help="Only with the reasoning parser, or only without. Default: both.",
        ),
    )


def comparison() -> Callable[[F], F]:
    """What to run, and the options of both engines and of each."""
    return together(FROM, selection(), model(), server(), server("baseline"), server("candidate"))


def remedying() -> Callable[[F], F]:
    return together(
        click.option(
            "--no-remedy", is_flag=True, help="Do not search for what cures a regression."
        ),
        click.option(
            "--remedy-seconds",
            type=Number(0),
            default=60.0,
            metavar="N",
            help="How long to search. Default: 60.",
        ),
    )


def running() -> Callable[[F], F]:
    return together(
        OUT,
        VERBOSE,
        click.option(
            "-n",
            "--workers",
            type=click.IntRange(1),
            metavar="N",
            help="Servers at once. Default: by cores and memory.",
        ),
    )


def matrix() -> Callable[[F], F]:
    return together(
        click.argument("matrix", type=PATH, default="matrix.yaml"),
        click.option("--profile", metavar="NAME", help="Use this profile of the matrix."),
    )
