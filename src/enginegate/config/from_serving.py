"""Generating a matrix that compares a user's current server with the newest release."""

import json
import re
import shlex

from enginegate import adapters, formats
from enginegate.config.deployment import Serving
from enginegate.model import flags
from enginegate.parsing import shell
from enginegate.util import secrets
from enginegate.util.errors import UsageError, suggest


def matrix_text(serving: Serving, current: str | None) -> tuple[str, list[str]]:
    """Return the matrix file's text, and the flags and variables that it leaves out."""
    project, launch = adapters.DEFAULT.project, adapters.DEFAULT.launch
    line = adapters.DEFAULT.command_line
    parser = flags.value(serving.args, str(launch.parser_flag))
    if parser is None:
        raise UsageError(f"The command has no {launch.parser_flag}, so it serves no tool calls.")
    if (format := line.parser_aliases.get(parser, parser)) not in formats.names():
        raise UsageError(
            f"There is no format for the parser {parser}. {suggest(parser, formats.names())}"
        )
    tagged = re.search(rf"{project.image}[\w-]*:v(\d+\.\d+\.\d+)", serving.image or "")
    current = current or (tagged[1] if tagged else serving.image and f"docker:{serving.image}")
    if not current:
        raise UsageError(
            f"The command does not say which {project.title} it runs. Add --engine RELEASE."
        )

    groups = [group for group in flags.grouped(serving.args) if group[0].startswith("-")]
    left_out = [
        *line.not_exercised(serving.args),
        *(n for n in map(flags.name, groups) if n in line.file_flags),
    ]
    left_out += [flags.name(group) for group in groups if secrets.hide_in_args(group) != group]
    left_out += [name for name in map(flags.name, groups) if name == line.context_length]
    dropped = (*left_out, launch.parser_flag, *launch.always)
    kept = [w for g in groups if flags.name(g) not in dropped for w in g]
    shown = secrets.hide_in_env(serving.env)
    env = {
        k: v for k, v in serving.env.items() if k.startswith(line.variable_prefix) and shown[k] == v
    }
    if unset := shell.VARIABLE.search(" ".join([*kept, *env.values()])):
        raise UsageError(
            f"The command uses {unset[0]}, which has no value there. Write the value in its place."
        )
    left_out = [*dict.fromkeys(left_out), *(name for name in serving.env if name not in env)]
    reasons = flags.value(kept, str(launch.reasoning_flag)) is not None
    lines = [
        "# yaml-language-server: $schema=matrix.schema.json",
        "engines:",
        f"  - {{source: {json.dumps(current)}, label: current}}",
        "  - latest # or the release that you want to deploy",
        "baseline: current",
        "models:",
        f"  - format: {format}",
        *([f"    parser: {parser}"] if parser != format else []),
        f"    reasoning: {json.dumps(reasons)}",
        *([f"    args: {json.dumps(shlex.join(kept))}"] if kept else []),
        *([f"    env: {json.dumps(env)}"] if env else []),
    ]
    if left_out:
        lines.append(
            f"# The scripted model cannot exercise: {json.dumps(' '.join(left_out))[1:-1]}"
        )
    return "\n".join(lines) + "\n", left_out
