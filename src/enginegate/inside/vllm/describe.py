"""An engine's capabilities, read from the engine itself."""

import argparse
import contextlib
import enum
import importlib.metadata
import os
import re
import typing
from typing import Any

from ..in_child import in_child
from . import compat

REQUESTS = {
    "chat": ("ChatCompletionRequest", "vllm.entrypoints.openai.chat_completion.protocol"),
    "responses": ("ResponsesRequest", "vllm.entrypoints.openai.responses.protocol"),
    "messages": ("AnthropicMessagesRequest", "vllm.entrypoints.anthropic.protocol"),
}


def describe() -> dict[str, Any]:
    tools = compat.find("ToolParserManager", "vllm.tool_parsers")
    reasoning = compat.find("ReasoningParserManager", "vllm.reasoning")
    methods = compat.find("SpeculativeMethod", "vllm.config.speculative")
    installed = importlib.metadata.distributions()
    return {
        "versions": {d.name.lower().replace("_", "-"): d.version for d in installed if d.name},
        "tool_parsers": sorted(tools.list_registered()),
        "reasoning_parsers": sorted(reasoning.list_registered()),
        "draft_methods": sorted(_literals(methods)),
        "flags": _settled_flags(),
        "variables": _variables(),
        "request_fields": _request_fields(),
    }


def _literals(annotation: Any) -> set[str]:
    if isinstance(annotation, str):
        return {annotation}
    return {name for part in typing.get_args(annotation) for name in _literals(part)}


def _plain(value: Any) -> Any:
    """Return a default as JSON, or "..." if it is an object, a path or a random value."""
    if isinstance(value, enum.Enum):
        return _plain(value.value)
    if isinstance(value, str) and value != argparse.SUPPRESS:
        return "..." if value.startswith("/") or re.search(r"[0-9a-f]{16}", value) else value
    return value if isinstance(value, bool | int | float | None) else "..."


def _settled_flags() -> dict[str, Any]:
    """Read the flags in two processes, and hide defaults that differ, since those are random."""
    in_another = in_child(lambda: _flags(compat.serve_parser()))
    flags, again = _flags(compat.serve_parser()), in_another() or {}
    for name in flags.keys() & again.keys():
        if repr(flags[name]["default"]) != repr(again[name]["default"]):
            flags[name]["default"] = "..."
    return flags


def _flags(parser: argparse.ArgumentParser) -> dict[str, Any]:
    flags = {}
    for action in parser._actions:
        listed = re.fullmatch(r"\{(.*)\}", str(action.metavar or ""))
        choices = action.choices or (listed[1].split(",") if listed else ())
        for name in action.option_strings:
            if name.startswith("--") and not (
                name.startswith("--no-") and len(action.option_strings) > 1
            ):
                flags[name] = {
                    "default": _plain(action.default),
                    "choices": [str(_plain(choice)) for choice in choices if choice is not None],
                    "switch": action.nargs == 0,
                    "negation": f"--no-{name[2:]}" in action.option_strings,
                    "help": " ".join((action.help or "").split())[:300],
                }
    return flags


def _variables() -> dict[str, Any]:
    """Return the default of each of vLLM's environment variables."""
    getters = compat.find("environment_variables", "vllm.envs")
    set_by_us = {name: os.environ.pop(name) for name in getters if name in os.environ}
    defaults = {}
    for name, getter in getters.items():
        with contextlib.suppress(Exception):
            values = set()
            for _ in range(2):
                values.add(_plain(getter()))
                os.environ.pop(name, None)  # a few getters store a random value that they made up
            defaults[name] = values.pop() if len(values) == 1 else "..."
    os.environ.update(set_by_us)
    return defaults


def _request_fields() -> dict[str, Any]:
    fields = {}
    for api, place in REQUESTS.items():
        with contextlib.suppress(ImportError):
            for name, field in compat.find(*place).model_fields.items():
                fields[f"{api}.{name}"] = _plain(field.default)
    return fields
