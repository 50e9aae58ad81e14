"""A matrix that compares how a user serves today with the newest release."""

import json
import re
import shlex

from enginegate import formats
from enginegate.config.deployment import Serving
from enginegate.model import flags
from enginegate.parsing import shell
from enginegate.util import secrets
from enginegate.util.errors import UsageError, suggest

# Parsers that read the same markup as one of our formats.
ALIASES = {"qwen3_xml": "qwen3_coder", "glm45": "glm47", "llama4_json": "llama3_json"}
SET_BY_THE_MODEL = ("--tool-call-parser", "--enable-auto-tool-choice")
# They name files or models of the deployment, which the scripted engine does not have.
NEED_FILES = (
    "--chat-template",
    "--tokenizer",
    "--tool-parser-plugin",
    "--speculative-config",
    "--config",
)


def matrix_text(serving: Serving, current: str | None) -> tuple[str, list[str]]:
    """The file, and the flags and variables that it leaves out."""
    parser = flags.value(serving.args, "--tool-call-parser")
    if parser is None:
        raise UsageError("The command has no --tool-call-parser, so it serves no tool calls.")
    if (format := ALIASES.get(parser, parser)) not in formats.names():
        raise UsageError(
            f"There is no format for the parser {parser}. {suggest(parser, formats.names())}"
        )
    tagged = re.search(r"vllm/vllm-openai[\w-]*:v(\d+\.\d+\.\d+)", serving.image or "")
    current = current or (tagged[1] if tagged else serving.image and f"docker:{serving.image}")
    if not current:
        raise UsageError("The command does not say which vLLM it runs. Add --engine RELEASE.")

    groups = [group for group in flags.grouped(serving.args) if group[0].startswith("-")]
    left_out = [
        *flags.not_exercised(serving.args),
        *(n for n in map(flags.name, groups) if n in NEED_FILES),
    ]
    left_out += [flags.name(group) for group in groups if secrets.hide_in_args(group) != group]
    left_out += [name for name in map(flags.name, groups) if name == "--max-model-len"]
    kept = [w for g in groups if flags.name(g) not in (*left_out, *SET_BY_THE_MODEL) for w in g]
    shown = secrets.hide_in_env(serving.env)
    env = {k: v for k, v in serving.env.items() if k.startswith("VLLM_") and shown[k] == v}
    if unset := shell.VARIABLE.search(" ".join([*kept, *env.values()])):
        raise UsageError(
            f"The command uses {unset[0]}, which has no value there. Write the value in its place."
        )
    left_out = [*dict.fromkeys(left_out), *(name for name in serving.env if name not in env)]
    lines = [
        "# yaml-language-server: $schema=matrix.schema.json",
        "engines:",
        f"  - {{source: {json.dumps(current)}, label: current}}",
        "  - latest # or the release that you want to deploy",
        "baseline: current",
        "models:",
        f"  - format: {format}",
        *([f"    parser: {parser}"] if parser != format else []),
        f"    reasoning: {json.dumps(flags.value(kept, '--reasoning-parser') is not None)}",
        *([f"    args: {json.dumps(shlex.join(kept))}"] if kept else []),
        *([f"    env: {json.dumps(env)}"] if env else []),
    ]
    if left_out:
        lines.append(
            f"# The scripted model cannot exercise: {json.dumps(' '.join(left_out))[1:-1]}"
        )
    return "\n".join(lines) + "\n", left_out
