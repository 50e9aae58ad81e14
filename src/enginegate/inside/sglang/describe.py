"""SGLang's capabilities, and what its argument parser says of a user's flags."""

import argparse
import enum
import importlib.metadata
import re
from typing import Any

from sglang.srt import environ
from sglang.srt.server_args import ServerArgs

from .. import capabilities
from ..compat import find
from ..flag_check import MODEL, FlagCheck

OPENAI = "sglang.srt.entrypoints.openai.protocol"
REQUESTS = {
    "chat": ("ChatCompletionRequest", OPENAI),
    "responses": ("ResponsesRequest", OPENAI),
    "messages": ("AnthropicMessagesRequest", "sglang.srt.entrypoints.anthropic.protocol"),
}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="sglang serve")
    ServerArgs.add_cli_args(parser)
    return parser


def _variables() -> dict[str, Any]:
    """Return the default of each of SGLang's environment variables."""
    fields = vars(type(environ.envs)).items()
    return {name: each.default for name, each in fields if isinstance(each, environ.EnvField)}


def _not_installed() -> list[str]:
    required = (line for line in importlib.metadata.requires("sglang") or () if "extra" not in line)
    names = {re.split(r"[^\w.-]", line)[0].lower().replace("_", "-") for line in required}
    return sorted(names - capabilities.versions().keys())


def describe() -> dict[str, Any]:
    tools = find("FunctionCallParser", "sglang.srt.function_call.function_call_parser")
    reasoning = find("ReasoningParser", "sglang.srt.parser.reasoning_parser")
    variables = _variables()
    return {
        "versions": capabilities.versions(),
        "tool_parsers": sorted(tools.ToolCallParserEnum),
        "reasoning_parsers": sorted(reasoning.DetectorMap),
        "flags": capabilities.settled_flags(_parser),
        "variables": {name: capabilities.as_default(each) for name, each in variables.items()},
        "variable_choices": {
            name: [choice.value for choice in type(default)]
            for name, default in variables.items()
            if isinstance(default, enum.IntEnum)
        },
        "not_installed": _not_installed(),
        "request_fields": capabilities.request_fields(REQUESTS),
    }


class _SglangFlagCheck(FlagCheck):
    def __init__(self) -> None:
        self._parser = _parser()
        super().__init__(self._parser, "sglang")

    def parse(self, words: list[str]) -> Any:
        return self._parser.parse_args(["--model-path", MODEL, *words])


def parse(flags: dict[str, list[str]], guessed: list[str], variables: list[str]) -> dict[str, Any]:
    unknown = [name for name in variables if name not in _variables()]
    return _SglangFlagCheck().run(flags, guessed) | {"unknown_variables": unknown}
