"""The adapter for SGLang."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from enginegate import formats
from enginegate.adapters.base import ChartContainer, ModelFiles
from enginegate.adapters.sglang import counterparts, facts
from enginegate.formats.base import DoubtfulGap, Format
from enginegate.inside import SCRIPT_FIELD
from enginegate.model import flags
from enginegate.model.cases import Json, Want, named
from enginegate.model.cell import Cell

# Our model, with a KV cache of a few MB.
OUR_MODEL: Json = {"architectures": ["LlamaForCausalLM"], "num_hidden_layers": 1, "head_dim": 8}
VERIFY_CALLS = "sglang:spec_verify_calls_total"
GENERATED, REQUESTS = "sglang:generation_tokens_total", "sglang:num_requests_total"
DRAFT_TOKENS = "--speculative-num-draft-tokens"
# Flags of the bundled cases, without which those would test nothing.
NO_COUNTERPART = ("--chat-template-content-format", counterparts.STRUCTURED)
NEEDED_PACKAGES = {
    **dict.fromkeys(("deepseekv4", "deepseekv41"), "sgl-deepseek-recipe"),
    "outlines": "outlines",
}
PYTHON_TAG = "<|python_tag|>"
# SGLang keeps these families' special tokens in a reply only for their own `model_type`.
MODEL_TYPES = {"gemma4": "gemma4"}
# SGLang's older structural tags fix the spelling `{"name":"f", "arguments":`.
_SPACE_AFTER_KEY = re.compile(r'(?:(?<="name":)|(?<="arguments":)|(?<="parameters":))( )')


def _with_optional_spaces(part: str) -> list[str]:
    first, *rest = _SPACE_AFTER_KEY.split(part)
    pieces = (each if n % 2 else DoubtfulGap(each) for n, each in enumerate(rest))
    return [first, *pieces] if rest else [part]


class SglangAdapter:
    project = facts.PROJECT
    launch = facts.LAUNCH
    command_line = facts.COMMAND_LINE
    startup = facts.STARTUP
    metrics = facts.METRICS
    case_counterparts = (*counterparts.FOR_CASES, *counterparts.COUNTERPARTS)
    counterparts = counterparts.COUNTERPARTS
    # SGLang ignores a field that it does not know, and our hook reads it.
    script_field = SCRIPT_FIELD

    def chart_containers(self, values: Any) -> Iterable[ChartContainer]:
        return ()

    def spellings(self, format: Format, want: Want, tool_choice: Any = None) -> list[list[str]]:
        ways = format.spellings(want, tool_choice)
        if want.calls and tool_choice == named(want.calls[0].name):
            # With no structural tag, a named call is forced as a required one is.
            ways += [way for way in format.spellings(want, "required") if way not in ways]
        if want.calls and self.launch.parsers.get(format.tool_parser) == "llama3":
            # Its grammar demands the optional tag, and the other name for the arguments.
            forced = "".join(ways[0]).replace('"parameters":', '"arguments":', 1)
            ways.append([PYTHON_TAG + forced.removeprefix(PYTHON_TAG)])
        if not (format.json_arguments and (want.calls or want.raw)):
            return ways
        ways = [[piece for part in way for piece in _with_optional_spaces(part)] for way in ways]
        # llguidance also demands the tokens of the text without those spaces.
        compact = [part for part in ways[0] if not isinstance(part, DoubtfulGap)]
        return ways if compact == ways[0] else [*ways, compact]

    def thinks(self, cell: Cell) -> bool:
        return cell.server.reasoning or flags.value(cell.args, "--reasoning-parser") is not None

    def counters(self, totals: Mapping[str, float], cell: Cell) -> dict[str, float]:
        """A reply has its first token, one for each verify step, and the accepted drafts."""
        steps, metrics = totals.get(VERIFY_CALLS, 0), self.metrics
        found = {
            name: totals.get(name, 0) for name in (metrics.preemptions, metrics.prefix_cache_hits)
        }
        width = flags.value(cell.args, DRAFT_TOKENS) or ""
        window = cell.server.drafts or (int(width) - 1 if width.isdecimal() else 1)
        accepted = totals.get(GENERATED, 0) - totals.get(REQUESTS, 0) - steps if steps else 0
        return found | {metrics.drafts_proposed: steps * window, metrics.drafts_accepted: accepted}

    def server_args(self, cell: Cell, files: ModelFiles) -> list[str]:
        given = self.command_line.given(cell)
        args = ["--model-path", str(files.folder), "--served-model-name", files.served_name]
        return [*args, *flags.unless_given(self._our_flags(cell, files), given), *given]

    def _our_flags(self, cell: Cell, files: ModelFiles) -> dict[str, str | None]:
        format, model, server = formats.of(cell.model), cell.model, cell.server
        ours = {} if model.echo else dict(facts.ON_A_CPU)
        ours["--tool-call-parser"] = self.launch.parser_of(model)
        # Metrics cost time, and no check reads those of a plain server.
        if server.drafts or server.extras or model.echo:
            ours["--enable-metrics"] = None
        if not model.echo:
            kind = files.model_type or MODEL_TYPES.get(format.tool_parser)
            own_type = {"model_type": kind} if kind else {}
            ours["--json-model-override-args"] = json.dumps(OUR_MODEL | own_type)
        if not server.engine_defaults:
            ours["--log-level"] = "warning"
        if files.template:
            ours["--chat-template"] = files.template
        if model.trust_remote_code:
            ours["--trust-remote-code"] = None
        if server.reasoning and format.thinking:
            ours["--reasoning-parser"] = self.launch.reasoning_parser_of(model)
        # Releases differ in whether a model thinks by default, and the script must know.
        thinking = format.thinking_switch(on=self.thinks(cell))
        if thinking and not server.engine_defaults:
            ours["--default-chat-template-kwargs"] = json.dumps(thinking)
        if server.drafts:
            ours["--speculative-algorithm"] = counterparts.METHODS.get(server.method, server.method)
            ours[DRAFT_TOKENS] = str(server.drafts + 1)  # it counts the last token too
        if files.drafter:
            ours["--speculative-draft-model-path"] = str(files.drafter)
            ours |= {"--speculative-num-steps": str(server.drafts), "--speculative-eagle-topk": "1"}
        if server.scheduling == "sync":
            ours["--disable-overlap-schedule"] = None
        return ours

    def lacking(self, cell: Cell, capabilities: Json) -> str | None:
        return self.launch.lacking_parser(cell, capabilities)

    def limit(self, cell: Cell, capabilities: Json) -> str | None:
        server, title = cell.server, self.project.title
        if cell.evidence == "cpu":
            return f"on a CPU, {title} runs only with the scripted model"
        if cell.model.parser_plugin:
            return f"{title} takes no parser plugin"
        if self.launch.parser_of(cell.model) == "gpt-oss":
            return "it cannot decode the markers of our shortened Harmony vocabulary"
        if self.thinks(cell) and self.launch.reasoning_parser_of(cell.model) == "mistral":
            return "its mistral reasoning parser needs a `reasoning_effort`, which cases lack"
        is_tekken = formats.of(cell.model).tokenizer_mode == "mistral"
        if is_tekken and "llguidance" in server.args:
            return "it does not start with llguidance and Mistral's tokenizer"
        if server.drafts and server.method not in self.startup.drafters:
            return f"we have no drafter for the method {server.method} in {title}"
        for flag in (each for each in NO_COUNTERPART if each in server.args):
            return f"the case's {flag} has no counterpart in {title}"
        backend = flags.value(cell.args, "--grammar-backend") or ""
        for name in (self.launch.parser_of(cell.model), backend):
            if (package := NEEDED_PACKAGES.get(name)) in capabilities["not_installed"]:
                return f"{name} needs the package {package}, which we did not install"
        return None
