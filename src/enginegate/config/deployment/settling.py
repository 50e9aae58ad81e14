"""From a command to a server's settings: its config file, its template and its unknown values."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from enginegate import adapters
from enginegate.adapters.base import CommandLine
from enginegate.config.deployment.serving import Launch, Serving
from enginegate.model import flags
from enginegate.parsing.config_model import as_text
from enginegate.parsing.document import Document
from enginegate.parsing.unknown import Unknown, Unknowns
from enginegate.util.errors import UsageError

_HOLDS_FLAGS = re.compile(r"arg(?!e)|flag|opt(ion)?s|param|extra", re.IGNORECASE)
_SWITCH = re.compile(r"--(enable|disable|no|trust|enforce)-.*|--headless|.*-only")


def config_flags(document: Document) -> Iterator[str]:
    """Yield the flags that the engine makes of its config file."""
    if not isinstance(document.data, dict):
        raise document.error((), "a config file must be a mapping of flags to their values.")
    for key, value in document.data.items():
        flag = "--" + str(key).replace("_", "-")
        if isinstance(value, bool):
            yield flag if value else f"--no-{flag[2:]}"
        elif isinstance(value, list):
            yield from (flag, *(str(as_text(each)) for each in value)) if value else ()
        else:
            yield from (flag, json.dumps(value) if isinstance(value, dict) else str(as_text(value)))


def _with_config(launch: Launch, line: CommandLine) -> tuple[list[str], list[str]]:
    """Return the arguments with those of a config file first, and the latter alone."""
    around, groups = launch.around, list(flags.grouped(launch.args))
    if (name := flags.value(launch.args, line.config_file)) is None:
        return launch.args, launch.args if around.flag_style == "config" else []
    _refuse_unknown(around.unknowns.within(name))
    if (text := around.files.text(name)) is None:
        raise UsageError(
            f"{around.where}: its {line.config_file} {name} cannot be found, or is written at run "
            "time. Add the ConfigMap or the volume that holds it, or give that file itself."
        )
    documents = Document.parse_all(text, Path(name))
    own = [word for document in documents[:1] for word in config_flags(document)]
    model = groups.pop(0) if not groups[0][0].startswith("-") else []
    given = [word for group in groups if flags.name(group) != line.config_file for word in group]
    return [*model, *own, *given], own


def _model_first(args: list[str], model_flag: str | None) -> list[str]:
    """A model that is named last would otherwise be taken for a value of the last flag."""
    named = any(flags.name(group) in ("--model", model_flag) for group in flags.grouped(args))
    if not args or not args[0].startswith("-") or named:
        return args
    *_, last = flags.grouped(args)
    complete = 1 if "=" in last[0] or _SWITCH.fullmatch(flags.name(last)) else 2
    return [args[-1], *args[:-1]] if len(last) == complete + 1 else args


def _refuse_unknown(unknown: list[Unknown]) -> None:
    for each in unknown:
        if each.at_run_time:
            raise UsageError(
                f"{each.where}: the server's flags use {each.written}, whose value is known only "
                "when it runs. Write the value in its place."
            )
        raise UsageError(
            f"{each.where}: the server's flags use {each.written}, which has no value. "
            "Set it, or write the value in its place."
        )


def _unknown_values(args: list[str], unknowns: Unknowns, line: CommandLine) -> Iterator[str]:
    """Yield the flags that can do without their value, and refuse any other unknown word."""
    for group in flags.grouped(args):
        if not group[0].startswith("-"):  # the model's name, which is never used
            _refuse_unknown(unknowns.within(" ".join(group[1:])))
            own = unknowns.within(group[0])
            _refuse_unknown([e for e in own if len(args) == 1 or _HOLDS_FLAGS.search(e.written)])
            continue
        name, (flag, equals, value) = flags.name(group), group[0].partition("=")
        first, *more = (
            [value, *group[1:]] if equals or _SWITCH.fullmatch(name) else [*group[1:], ""]
        )
        _refuse_unknown(unknowns.within(" ".join([flag, *more])))
        if unknown := unknowns.within(first):
            if not line.identity.fullmatch(name):
                needed = not line.only_parsed(name) or _HOLDS_FLAGS.search(unknown[0].written)
                _refuse_unknown([each for each in unknown if needed or not each.at_run_time])
            yield name


def settle(launch: Launch) -> Serving:
    around, shown = launch.around, launch.around.unknowns.as_written
    adapter = adapters.ADAPTERS[launch.recipe]
    line = adapter.command_line
    args, of_config = _with_config(launch, line)
    args = _model_first(args, adapter.launch.model_flag)
    unknown = list(_unknown_values(args, around.unknowns, line))
    for name, value in around.env.items():
        if found := around.unknowns.within(value):
            unknown.append(name)
            if line.is_tested_variable(name):
                _refuse_unknown([each for each in found if not each.at_run_time])
    template = flags.value(args, adapter.launch.template_flag)
    if template and "{" not in template:  # or else it is the template itself
        template = around.files.text(template)
    known_image = around.image and not around.unknowns.within(around.image)
    return Serving(
        args=list(map(shown, args)),
        env={name: shown(value) for name, value in around.env.items()},
        image=around.image if known_image else None,
        where=re.sub(r"(:\d+):\d+$", r"\1", around.where),
        flag_style=around.flag_style,
        variable_style=around.variable_style,
        template=template,
        unknown_values=tuple(unknown),
        optional_flags=tuple(word for word in of_config if word.startswith("--no-")),
        notes=tuple(map(shown, dict.fromkeys(around.notes))),
        recipe=launch.recipe,
    )
