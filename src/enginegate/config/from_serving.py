"""Dividing a deployment's settings into those that a run uses and those that it only checks."""

import json
import re
import shlex
from collections.abc import Collection
from dataclasses import dataclass

from enginegate import adapters, formats
from enginegate.adapters.base import LaunchRecipe
from enginegate.config.deployment import Serving
from enginegate.config.models import DERIVED
from enginegate.model import flags
from enginegate.model.origin import Origin
from enginegate.util import secrets
from enginegate.util.errors import UsageError, suggest
from enginegate.util.files import cache, write_atomically
from enginegate.util.hashing import digest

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
    launch: LaunchRecipe = adapters.DEFAULT.launch

    def format(self, *, can_derive: bool = False) -> str:
        if self.parser is None:
            flag = self.launch.parser_flag
            raise UsageError(f"{self.origin.where}: has no {flag}, so it serves no tool calls.")
        if (name := self.launch.format_of(self.parser)) in formats.names():
            return name
        if can_derive:
            return DERIVED
        raise UsageError(
            f"{self.origin.where}: there is no format for the parser {self.parser}. Give the "
            f"model's --chat-template or --tokenizer. {suggest(self.parser, formats.names())}"
        )

    def other_parser(self, format: str) -> str | None:
        """Return its tool parser, unless that is the one that the format gives."""
        return None if self.parser == self.launch.parsers.get(format, format) else self.parser

    def reasoning_parser(self, format: str) -> str | None:
        """Return its reasoning parser, if that decides how the model writes its reasoning."""
        name = flags.value(self.args, str(self.launch.reasoning_flag))
        renamed = self.launch.renamed_reasoning_parsers.items()
        name = next((usual for usual, own in renamed if own == name), name)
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


def usable(serving: Serving, given: Collection[str] = ()) -> Usable:
    """`given` has the model's keys that the user has set, such as `chat_template`."""
    adapter = adapters.ADAPTERS[serving.recipe]
    line, launch = adapter.command_line, adapter.launch
    kept, unused, notes = [], [], list(serving.notes)
    groups = [each for each in flags.grouped(serving.args) if each[0].startswith("-")]
    for group in groups:
        name, hidden = flags.name(group), secrets.hide_in_args(group)
        value = flags.value(group, name) or ""
        if line.only_parsed(name) or hidden != group or re.match(r"\.{0,2}/", value):
            unused += hidden
        elif name in (launch.parser_flag, *launch.always):
            unused += group
        else:
            kept += [re.sub(r"^--[^=.]+", name, group[0]), *group[1:]]
    of_key = {
        "chat_template": launch.template_flag if serving.template is None else None,
        "parser_plugin": launch.plugin_flag,
        "tokenizer": line.tokenizer_flag,
    }
    for key, flag in of_key.items():
        if flag and (path := flags.value(unused, flag)) and key not in given:
            option = "--" + key.replace("_", "-")
            notes.append(f"Its {flag} {path} was not used. Give a copy with {option}.")
    shown = secrets.hide_in_env(serving.env)
    own = [name for name in serving.env if name.startswith(line.variable_prefix)]
    env = {
        name: serving.env[name]
        for name in own
        if line.is_tested_variable(name)
        and shown[name] == serving.env[name]
        and name not in serving.unknown_values
    }
    for name in (n for n in own if n in serving.unknown_values and line.is_tested_variable(n)):
        notes.append(f"Its value of {name} is not in the file. Give it with --env.")
    others = tuple(e.command_line.variable_prefix for e in adapters.ADAPTERS.values())
    for name in (n for n in serving.env if n.startswith(others) and n not in own):
        notes.append(f"Its {name} is another engine's, and was not used. Give it with --env.")
    origin = Origin(
        where=serving.where,
        recipe=serving.recipe,
        flags=tuple(flags.name(group) for group in groups),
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
        parser=flags.value(serving.args, str(launch.parser_flag)),
        reasoning=flags.value(kept, str(launch.reasoning_flag)) is not None,
        args=tuple(kept),
        env=env,
        template=serving.template,
        origin=origin,
        launch=launch,
    )


def engine_of(serving: Serving) -> str | None:
    """Return the release of an official image, or else the image itself."""
    project = adapters.ADAPTERS[serving.recipe].project
    official = rf"(.*/)?{project.image}[\w-]*:v(\d+\.\d+\.\d+(rc\d+|\.post\d+)?)([-@].*)?"
    tagged = re.fullmatch(official, serving.image or "")
    return project.prefix + tagged[2] if tagged else serving.image and f"docker:{serving.image}"


def matrix_text(serving: Serving, current: str | None) -> tuple[str, list[str]]:
    """Return the matrix file's text, and the flags and variables that it leaves out."""
    own = usable(serving)
    format, launch = own.format(), own.launch
    project = adapters.ADAPTERS[serving.recipe].project
    if not (current := current or engine_of(serving)):
        raise UsageError(f"{serving.where}: names no {project.title} image. Add --engine RELEASE.")
    current = project.prefix + current if re.match(r"v?\d+\.\d", current) else current
    recipe = f", recipe: {serving.recipe}" * (
        bool(project.prefix) and current.startswith("docker:")
    )
    copied = (launch.parser_flag, *launch.always, own.template and launch.template_flag)
    unused = map(flags.name, flags.grouped(own.origin.unused_args))
    left_out = [name for name in dict.fromkeys(unused) if name not in copied]
    left_out += [name for name in serving.env if name not in own.env]
    lines = [
        "# yaml-language-server: $schema=matrix.schema.json",
        "engines:",
        f"  - {{source: {json.dumps(current)}, label: current{recipe}}}",
        f"  - {project.prefix}latest # or the release that you want to deploy",
        "baseline: current",
        "models:",
        "  # In place of this copy, `- from: FILE` reads the deployment at each run.",
        f"  - format: {format}",
        *([f"    parser: {json.dumps(own.parser)}"] if own.other_parser(format) else []),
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
