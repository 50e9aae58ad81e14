"""An engine's capabilities, read from the engine itself."""

import contextlib
import os
import typing
from typing import Any

from .. import capabilities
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
    return {
        "versions": capabilities.versions(),
        "tool_parsers": sorted(tools.list_registered()),
        "reasoning_parsers": sorted(reasoning.list_registered()),
        "draft_methods": sorted(_literals(methods)),
        "flags": capabilities.settled_flags(compat.serve_parser),
        "variables": _variables(),
        "request_fields": capabilities.request_fields(REQUESTS),
    }


def _literals(annotation: Any) -> set[str]:
    if isinstance(annotation, str):
        return {annotation}
    return {name for part in typing.get_args(annotation) for name in _literals(part)}


def _variables() -> dict[str, Any]:
    """Return the default of each of vLLM's environment variables."""
    getters = compat.find("environment_variables", "vllm.envs")
    set_by_us = {name: os.environ.pop(name) for name in getters if name in os.environ}
    defaults = {}
    for name, getter in getters.items():
        with contextlib.suppress(Exception):
            values = set()
            for _ in range(2):
                values.add(capabilities.as_default(getter()))
                os.environ.pop(name, None)  # a few getters store a random value that they made up
            defaults[name] = values.pop() if len(values) == 1 else "..."
    os.environ.update(set_by_us)
    return defaults
