"""Putting a user's flags to an engine's own argument parser, with no server."""

import argparse
import contextlib
import io
import logging
import re
from typing import Any

MODEL = "your-model"


class FlagCheck:
    def __init__(self, parser: argparse.ArgumentParser, logger: str) -> None:
        self._actions = parser._option_string_actions
        self._log = io.StringIO()
        logging.getLogger(logger).handlers = [logging.StreamHandler(self._log)]
        self.parsed: Any = None

    def parse(self, words: list[str]) -> Any:
        """Parse a server's flags, to which a model may have to be added."""
        raise NotImplementedError

    def conflict(self) -> str | None:
        """Run the engine's checks of one flag against another, on `self.parsed`."""
        return None

    def run(self, flags: dict[str, list[str]], guessed: list[str]) -> dict[str, Any]:
        """`flags` has the words of each flag. Of those in `guessed`, only the name is real."""
        found: dict[str, Any] = {"refused": {}, "deprecated": {}, "unchecked": {}}
        accepted = []
        for flag, words in flags.items():
            try:
                refusal = self._refusal(words)
            except Exception as error:
                found["unchecked"][flag] = repr(error)
                continue
            if refusal and (flag not in guessed or refusal.startswith("unrecognized")):
                found["refused"][flag] = refusal
            elif not refusal:
                accepted += words
                if deprecation := self._deprecation(flag):
                    found["deprecated"][flag] = deprecation[:300]
        if refusal := self._refusal(accepted) or self.conflict():
            found["refused"][""] = refusal
        return found

    def _refusal(self, words: list[str]) -> str | None:
        self._log.seek(0)
        self._log.truncate()
        try:
            with contextlib.redirect_stderr(self._log), contextlib.redirect_stdout(self._log):
                self.parsed = self.parse(words)
        except SystemExit:
            return " ".join(self._log.getvalue().partition(": error: ")[2].split()) or "it exits"
        return None

    def _deprecation(self, flag: str) -> str | None:
        """What the last parse logged, or the flag's help says, if it is to be removed."""
        action = self._actions.get(flag)
        own = action and action.help and " ".join(action.help.split())
        said = re.search(r"(?im)^.*(deprecated|will be removed).*", self._log.getvalue())
        if own and re.match(r"(?i)\W*deprecated|.*\bthis \w+ is deprecated", own):
            return str(own)
        return said[0] if said else None
