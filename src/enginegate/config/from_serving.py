"""Dividing a deployment's settings into those that a run uses and those that it only checks."""

import json
import re
import shlex
from dataclasses import dataclass

from enginegate import adapters, formats
from enginegate.config.deployment import Serving
from enginegate.config.models import DERIVED
from enginegate.model import flags
from enginegate.model.origin import Origin
from enginegate.util import secrets
from enginegate.util.errors import UsageError, suggest
from enginegate.util.files import cache, write_atomically
from enginegate.util.hashing import digest

_ADAPTER = adapters.DEFAULT
_LINE, _LAUNCH = _ADAPTER.command_line, _ADAPTER.launch
TEMPLATE = "chat-template.jinja"


@dataclass(frozen=True)
class Usable:
    """What the scripted model can run of a deployment."""

    parser: str | None
    reasoning: bool
    args: tuple[str, ...]
    env: dict[str, str]
    template: str | None
    origin: Origin

    def format(self, *, can_derive: bool = False) -> str:
        if self.parser is None:
            raise UsageError(
                f"{self.origin.where}: has no {_LAUNCH.parser_flag}, so it serves no tool calls."
            )
        if self.parser in formats.names():
            return self.parser
        if can_derive:
            return DERIVED
        raise UsageError(
            f"{self.origin.where}: there is no format for the parser {self.parser}. Give the "
            f"model's --chat-template or --tokenizer. {suggest(self.parser, formats.names())}"
        )

    def reasoning_parser(self, format: str) -> str | None:
        """Return its reasoning parser, if that decides how the model writes its reasoning."""
        name = flags.value(self.args, str(_LAUNCH.reasoning_flag))
        if format not in formats.names():
            return name
        usual = formats.get(format).thinking
        return (
            name
            if name != (usual and usual.parser) and name in formats.reasoning_parsers()
            else None
        )

    def template_file(self) -> str | None:
        if self.template is None:
            return None
        write_atomically(
            path := cache("templates", digest(self.template)) / TEMPLATE, self.template
        )
        return str(path)


def usable(serving: Serving, given: tuple[str, ...] = ()) -> Usable:
    """`given` has the flags for which the user has an option or a matrix key instead."""
    kept, unused, notes = [], [], list(serving.notes)
    for group in (each for each in flags.grouped(serving.args) if each[0].startswith("-")):
        name, hidden = flags.name(group), secrets.hide_in_args(group)
        value = flags.value(group, name) or ""
        if _LINE.only_parsed(name) or hidden != group or re.match(r"\.{0,2}/", value):
            unused += hidden
        elif name in (_LAUNCH.parser_flag, *_LAUNCH.always):
            unused += group
        else:
            kept += [re.sub(r"^--[^=.]+", name, group[0]), *group[1:]]
    for flag, option in _OPTIONS.items():
        lacking = flag != _LAUNCH.template_flag or serving.template is None
        if (path := flags.value(unused, flag)) and lacking and flag not in given:
            notes.append(f"Its {flag} {path} was not used. Give a copy with {option}.")
    shown = secrets.hide_in_env(serving.env)
    own = [name for name in serving.env if name.startswith(_LINE.variable_prefix)]
    env = {
        name: serving.env[name]
        for name in own
        if _LINE.is_tested_variable(name)
        and shown[name] == serving.env[name]
        and name not in serving.unknown_values
    }
    for name in (n for n in own if n in serving.unknown_values and _LINE.is_tested_variable(n)):
        notes.append(f"Its value of {name} is not in the file. Give it with --env.")
    origin = Origin(
        where=serving.where,
        flag_style=serving.flag_style,
        variable_style=serving.variable_style,
        unused_args=tuple(unused),
        unused_variables=tuple(name for name in own if name not in env),
        unknown_values=serving.unknown_values,
        optional_flags=serving.optional_flags,
        flag_places=serving.flag_places,
        notes=tuple(map(secrets.scrub, notes)),
    )
    return Usable(
        parser=flags.value(serving.args, str(_LAUNCH.parser_flag)),
        reasoning=flags.value(kept, str(_LAUNCH.reasoning_flag)) is not None,
        args=tuple(kept),
        env=env,
        template=serving.template,
        origin=origin,
    )


_OPTIONS = {
    _LAUNCH.template_flag: "--chat-template",
    str(_LAUNCH.plugin_flag): "--parser-plugin",
    "--tokenizer": "--tokenizer",
}


def engine_of(serving: Serving) -> str | None:
    """Return the release of an official image, or else the image itself."""
    official = rf"(.*/)?{_ADAPTER.project.image}[\w-]*:v(\d+\.\d+\.\d+(rc\d+|\.post\d+)?)([-@].*)?"
    tagged = re.fullmatch(official, serving.image or "")
    return tagged[2] if tagged else serving.image and f"docker:{serving.image}"


def matrix_text(serving: Serving, current: str | None) -> tuple[str, list[str]]:
    """Return the matrix file's text, and the flags and variables that it leaves out."""
    own = usable(serving)
    format = own.format()
    if not (current := current or engine_of(serving)):
        raise UsageError(
            f"{serving.where}: names no {_ADAPTER.project.title} image. Add --engine RELEASE."
        )
    copied = (_LAUNCH.parser_flag, *_LAUNCH.always, own.template and _LAUNCH.template_flag)
    unused = map(flags.name, flags.grouped(own.origin.unused_args))
    left_out = [name for name in dict.fromkeys(unused) if name not in copied]
    left_out += [name for name in serving.env if name not in own.env]
    lines = [
        "# yaml-language-server: $schema=matrix.schema.json",
        "engines:",
        f"  - {{source: {json.dumps(current)}, label: current}}",
        "  - latest # or the release that you want to deploy",
        "baseline: current",
        "models:",
        "  # In place of this copy, `- from: FILE` reads the deployment at each run.",
        f"  - format: {format}",
        *([f"    parser: {json.dumps(own.parser)}"] if own.parser != format else []),
        f"    reasoning: {json.dumps(own.reasoning)}",
        *([f"    reasoning_parser: {other}"] if (other := own.reasoning_parser(format)) else []),
        *([f"    chat_template: {TEMPLATE}"] if own.template else []),
        *([f"    args: {json.dumps(shlex.join(own.args))}"] if own.args else []),
        *([f"    env: {json.dumps(own.env)}"] if own.env else []),
    ]
    if left_out:
        lines.append(
            f"# The scripted model cannot exercise: {json.dumps(' '.join(left_out))[1:-1]}"
        )
    return "\n".join(lines) + "\n", left_out
