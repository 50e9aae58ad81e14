"""The adapter for vLLM."""

import json
from collections.abc import Iterable
from typing import Any

from enginegate import formats
from enginegate.adapters.base import ChartContainer, ModelFiles
from enginegate.adapters.vllm import facts, production_stack
from enginegate.model import flags
from enginegate.model.cases import Json
from enginegate.model.cell import Cell


class VllmAdapter:
    project = facts.PROJECT
    launch = facts.LAUNCH
    command_line = facts.COMMAND_LINE
    startup = facts.STARTUP
    metrics = facts.METRICS
    # vLLM passes this field to the worker from all three APIs.
    script_field = "kv_transfer_params"

    def chart_containers(self, values: Any) -> Iterable[ChartContainer]:
        return production_stack.containers(values)

    def thinks(self, cell: Cell) -> bool:
        return cell.server.reasoning or flags.value(cell.args, "--reasoning-parser") is not None

    def server_args(self, cell: Cell, files: ModelFiles) -> list[str]:
        given, args = self.command_line.exercised(cell.args), [str(files.folder)]
        if cell.model.echo:
            own = [*cell.model.args, *cell.engine.args, *cell.deployment.flags.args]
            given = [*self.command_line.exercised(own, echo=True), *cell.server.args]
        args += ["--served-model-name", files.served_name, *cell.server.aliases]
        for flag, value in self._our_flags(cell, files).items():
            if flags.value(given, flag) is None:
                args += [flag] if value is None else [flag, value]
        return [*args, *given]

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
        format = formats.of(cell.model)
        # A parser that the user named or brought must exist, so the engine is left to refuse it.
        in_args = (
            flags.value(cell.args, f) for f in ("--tool-call-parser", "--tool-parser-plugin")
        )
        model = cell.model
        own_parser = any((model.parser, model.parser_plugin, model.format_file, *in_args))
        if not own_parser and format.tool_parser not in capabilities["tool_parsers"]:
            return f"the tool parser {format.tool_parser}"
        parser = format.thinking.parser if format.thinking and cell.server.reasoning else None
        known = cell.model.reasoning_parser or parser in capabilities["reasoning_parsers"]
        if parser is not None and not known:
            return f"the reasoning parser {parser or 'of this model'}"
        if cell.server.drafts and cell.server.method not in capabilities["draft_methods"]:
            return f"the speculative method {cell.server.method}"
        return None
