"""Putting a user's flags to vLLM's own argument parser."""

import re
from typing import Any

from ..flag_check import MODEL, FlagCheck
from . import compat


class _VllmFlagCheck(FlagCheck):
    def __init__(self) -> None:
        self._root, serve, self._command = compat.parsers()
        super().__init__(serve, "vllm")

    def parse(self, words: list[str]) -> Any:
        names_model = any(re.match(r"--model(=|$)", word) for word in words)
        return self._root.parse_args(["serve", *[MODEL] * (not names_model), *words])

    def conflict(self) -> str | None:
        self.parsed.chat_template = None  # its file is on the user's machine
        self.parsed.tool_call_parser = self.parsed.tool_call_parser or "hermes"  # we add one
        try:
            self._command.validate(self.parsed)
        except (TypeError, ValueError) as error:
            return str(error)
        return None


def parse(flags: dict[str, list[str]], guessed: list[str], variables: list[str]) -> dict[str, Any]:
    known = compat.find("environment_variables", "vllm.envs")
    unknown = [name for name in variables if name not in known]
    return _VllmFlagCheck().run(flags, guessed) | {"unknown_variables": unknown}
