"""What an engine offers, read from the engine itself."""

import argparse
import typing
from typing import Any

from . import compat


def describe() -> dict[str, Any]:
    tools = compat.find("ToolParserManager", "vllm.tool_parsers")
    reasoning = compat.find("ReasoningParserManager", "vllm.reasoning")
    methods = compat.find("SpeculativeMethod", "vllm.config.speculative")
    return {
        "tool_parsers": sorted(tools.list_registered()),
        "reasoning_parsers": sorted(reasoning.list_registered()),
        "draft_methods": sorted(_literals(methods)),
        "flags": _flags(compat.serve_parser()),
    }


def _literals(annotation: Any) -> set[str]:
    if isinstance(annotation, str):
        return {annotation}
    return {name for part in typing.get_args(annotation) for name in _literals(part)}


def _flags(parser: argparse.ArgumentParser) -> list[str]:
    return sorted(name for action in parser._actions for name in action.option_strings)
