"""The adapter for vLLM."""

import dataclasses
import json
from collections.abc import Iterable, Mapping
from typing import Any

from enginegate import formats
from enginegate.adapters.base import ChartContainer, ModelFiles
from enginegate.adapters.translation import Counterpart
from enginegate.adapters.vllm import facts, production_stack
from enginegate.formats import Format
from enginegate.model import flags
from enginegate.model.cases import Json, Want
from enginegate.model.cell import Cell

OVERRIDES = "--override-generation-config"


class VllmAdapter:
    project = facts.PROJECT
    launch = facts.LAUNCH
    command_line = facts.COMMAND_LINE
    startup = facts.STARTUP
    metrics = facts.METRICS
    counterparts: tuple[Counterpart, ...] = ()
    case_counterparts: tuple[Counterpart, ...] = ()
    # vLLM passes this field to the worker from all three APIs.
    script_field = "kv_transfer_params"

    def chart_containers(self, values: Any) -> Iterable[ChartContainer]:
        return production_stack.containers(values)

    def counters(self, totals: Mapping[str, float], cell: Cell) -> dict[str, float]:
        return {name: totals[name] for name in dataclasses.astuple(self.metrics) if name in totals}

    def spellings(self, format: Format, want: Want, tool_choice: Any = None) -> list[list[str]]:
        return format.spellings(want, tool_choice)

    def thinks(self, cell: Cell) -> bool:
        return cell.server.reasoning or flags.value(cell.args, "--reasoning-parser") is not None

    def server_args(self, cell: Cell, files: ModelFiles) -> list[str]:
        given = self.command_line.given(cell)
        if flags.value(cell.server.args, OVERRIDES) is not None:
            given = flags.joined(given, OVERRIDES)  # a case's own would replace the user's
        args = [str(files.folder), "--served-model-name", files.served_name, *cell.server.aliases]
        return [*args, *flags.unless_given(self._our_flags(cell, files), given), *given]

    def _our_flags(self, cell: Cell, files: ModelFiles) -> dict[str, str | None]:
        format, model, server = formats.of(cell.model), cell.model, cell.server
        ours: dict[str, str | None] = {} if model.echo else {"--enforce-eager": None}
        ours["--enable-auto-tool-choice"] = None
        ours["--tool-call-parser"] = model.parser or format.tool_parser
        if not server.engine_defaults:
            ours["--disable-uvicorn-access-log"] = None
        if model.parser_plugin:
            ours["--tool-parser-plugin"] = model.parser_plugin
        if files.template:
            ours["--chat-template"] = files.template
        if model.trust_remote_code:
            ours["--trust-remote-code"] = None
        if files.model_type:
            ours["--hf-overrides"] = json.dumps({"model_type": files.model_type})
        if format.tokenizer_mode:
            ours["--tokenizer-mode"] = format.tokenizer_mode
        if server.reasoning and format.thinking:
            ours["--reasoning-parser"] = format.thinking.parser
        # Releases differ in whether a model thinks by default, and the script must know.
        thinking = format.thinking_switch(on=self.thinks(cell))
        if thinking and not server.engine_defaults:
            ours["--default-chat-template-kwargs"] = json.dumps(thinking)
        if server.drafts:
            speculation = {"method": server.method, "num_speculative_tokens": server.drafts}
            if model.echo and server.method.startswith("ngram"):
                speculation |= {"prompt_lookup_min": 3, "prompt_lookup_max": 8}
            if files.drafter:
                speculation["model"] = str(files.drafter)
            ours["--speculative-config"] = json.dumps(speculation)
        if server.scheduling != "default":
            negation = "no-" if server.scheduling == "sync" else ""
            ours[f"--{negation}async-scheduling"] = None
        return ours

    def lacking(self, cell: Cell, capabilities: Json) -> str | None:
        missing = self.launch.lacking_parser(cell, capabilities)
        if cell.server.drafts and cell.server.method not in capabilities["draft_methods"]:
            return missing or f"the speculative method {cell.server.method}"
        return missing

    def limit(self, cell: Cell, capabilities: Json) -> str | None:
        return None
