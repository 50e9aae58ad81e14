"""How a cell with our own worker becomes the arguments of `vllm serve`."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from enginegate import formats
from enginegate.engines import weights
from enginegate.engines.model_folder import drafter, own_model, real_model_type, users_model
from enginegate.inside import WEIGHTS_VARIABLE
from enginegate.model import flags
from enginegate.model.cell import Cell

SERVED_NAME = "scripted"
THINKING_ON = json.dumps({"thinking": True, "enable_thinking": True})
THINKING_OFF = json.dumps({"thinking": False, "enable_thinking": False})


@dataclass(frozen=True)
class Recipe:
    args: list[str]
    env: dict[str, str]
    """Variables that only this server needs, and that vLLM does not read at import."""
    thinks: bool
    """The model must close its reasoning before it answers."""


def recipe(cell: Cell) -> Recipe:
    format = formats.get(cell.model.format)
    model = cell.model
    folder = users_model(model, format) if model.tokenizer else own_model(format)
    env = format.environment(own_model(format))
    template = model.chat_template
    if model.weights:
        folder = weights.fetch(model.weights)
        template = template or weights.template_with_tools(folder, format)
        env[WEIGHTS_VARIABLE] = "1"
    given = flags.exercised(cell.args)
    thinks = cell.server.reasoning or flags.value(given, "--reasoning-parser") is not None

    ours: dict[str, str | None] = {
        "--served-model-name": SERVED_NAME,
        "--enforce-eager": None,
        "--disable-uvicorn-access-log": None,
        "--enable-auto-tool-choice": None,
        "--tool-call-parser": model.parser or format.name,
    }
    if model.parser_plugin:
        ours["--tool-parser-plugin"] = model.parser_plugin
    if template:
        ours["--chat-template"] = template
    if model.trust_remote_code:
        ours["--trust-remote-code"] = None
    if model_type := real_model_type(model):
        ours["--hf-overrides"] = json.dumps({"model_type": model_type})
    if format.tokenizer_mode:
        ours["--tokenizer-mode"] = format.tokenizer_mode
    if cell.server.reasoning and format.thinking:
        ours["--reasoning-parser"] = format.thinking.parser
    if format.thinking and format.tokenizer_mode != "mistral":
        # Whether a model thinks by default differs between releases; a cell must not.
        ours["--default-chat-template-kwargs"] = THINKING_ON if thinks else THINKING_OFF
    if cell.server.drafts:
        speculation = {"method": cell.server.method, "num_speculative_tokens": cell.server.drafts}
        if draft_model := drafter(folder, cell.server.method):
            speculation["model"] = str(draft_model)
        ours["--speculative-config"] = json.dumps(speculation)
    if cell.server.scheduling != "default":
        negation = "no-" if cell.server.scheduling == "sync" else ""
        ours[f"--{negation}async-scheduling"] = None

    args = [str(folder)]
    for flag, value in ours.items():
        if flags.value(given, flag) is None:
            args += [flag] if value is None else [flag, value]
    return Recipe([*args, *given], env, thinks)


def lacking(cell: Cell, offers: Mapping[str, Any]) -> str | None:
    """What the cell needs and the engine does not offer. What the user asked for is not excused."""
    format = formats.get(cell.model.format)
    own_parser = cell.model.parser or flags.value(cell.args, "--tool-call-parser")
    if not own_parser and format.name not in offers["tool_parsers"]:
        return f"the tool parser {format.name}"
    parser = format.thinking.parser if format.thinking and cell.server.reasoning else None
    if parser and parser not in offers["reasoning_parsers"]:
        return f"the reasoning parser {parser}"
    if cell.server.drafts and cell.server.method not in offers["draft_methods"]:
        return f"the speculative method {cell.server.method}"
    return None
