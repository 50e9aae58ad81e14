"""Values that a deployment file uses and does not give.

Each is replaced by a plain word, which passes through any later expansion unchanged. So an unknown
value is an error only if it reaches the server's command line.
"""

import re
import uuid
from typing import NamedTuple

_MARK = f"Unknown{uuid.uuid4().hex}n"  # so that no file can hold it
_WORD = re.compile(rf"{_MARK}(\d+)x")


class Unknown(NamedTuple):
    written: str
    where: str
    at_run_time: bool
    """It has a value when the server starts, as a secret or a command's output has."""


class Unknowns:
    def __init__(self) -> None:
        self._all: list[Unknown] = []

    def word(self, written: str, where: str, *, at_run_time: bool = False) -> str:
        self._all.append(Unknown(self.as_written(written), where, at_run_time))
        return f"{_MARK}{len(self._all) - 1}x"

    def within(self, text: str) -> list[Unknown]:
        return [self._all[int(number)] for number in _WORD.findall(text)]

    def as_written(self, text: str) -> str:
        return _WORD.sub(lambda found: self._all[int(found[1])].written, text)

    def if_known(self, text: str) -> str | None:
        """Return the text with unset variables empty, or None if it depends on run time."""
        return None if any(each.at_run_time for each in self.within(text)) else _WORD.sub("", text)
