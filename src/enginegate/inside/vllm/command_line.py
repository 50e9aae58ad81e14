"""Putting a user's flags to vLLM's own argument parser, with no server."""

import contextlib
import io
import logging
import re
from typing import Any

from . import compat

MODEL = "your-model"


class _Parser:
    def __init__(self) -> None:
        self._root, self._serve, self.command = compat.parsers()
        self._log = io.StringIO()
        logging.getLogger("vllm").handlers = [logging.StreamHandler(self._log)]
        self.parsed: Any = None

    def refusal(self, words: list[str]) -> str | None:
        self._log.seek(0)
        self._log.truncate()
        names_model = any(re.match(r"--model(=|$)", word) for word in words)
        try:
            with contextlib.redirect_stderr(self._log), contextlib.redirect_stdout(self._log):
                self.parsed = self._root.parse_args(["serve", *[MODEL] * (not names_model), *words])
        except SystemExit:
            return " ".join(self._log.getvalue().partition(": error: ")[2].split()) or "it exits"
        return None

    def deprecation(self, flag: str) -> str | None:
        """What the last parse logged, or the flag's help says, if it is to be removed."""
        action = self._serve._option_string_actions.get(flag)
        own = action and action.help and " ".join(action.help.split())
        said = re.search(r"(?im)^.*(deprecated|will be removed).*", self._log.getvalue())
        if own and re.match(r"(?i)\W*deprecated|.*\bthis \w+ is deprecated", own):
            return str(own)
        return said[0] if said else None


def parse(flags: dict[str, list[str]], guessed: list[str], variables: list[str]) -> dict[str, Any]:
    """`flags` has the words of each flag. Of those in `guessed`, only the name is real."""
    parser = _Parser()
    found: dict[str, Any] = {"refused": {}, "deprecated": {}, "unchecked": {}}
    accepted = []
    for flag, words in flags.items():
        try:
            refusal = parser.refusal(words)
        except Exception as error:
            found["unchecked"][flag] = repr(error)
            continue
        if refusal and (flag not in guessed or refusal.startswith("unrecognized")):
            found["refused"][flag] = refusal
        elif not refusal:
            accepted += words
            if deprecation := parser.deprecation(flag):
                found["deprecated"][flag] = deprecation[:300]
    if refusal := parser.refusal(accepted) or _invalid(parser):
        found["refused"][""] = refusal
    known = compat.find("environment_variables", "vllm.envs")
    return found | {"unknown_variables": [name for name in variables if name not in known]}


def _invalid(parser: _Parser) -> str | None:
    """Run vLLM's checks of one flag against another."""
    parser.parsed.chat_template = None  # its file is on the user's machine
    parser.parsed.tool_call_parser = parser.parsed.tool_call_parser or "hermes"  # we add one
    try:
        parser.command.validate(parser.parsed)
    except (TypeError, ValueError) as error:
        return str(error)
    return None
