"""The two ways in which a command ends without a verdict."""

import difflib
from collections.abc import Iterable


class UsageError(Exception):
    """The command line or an input file is wrong. The message says where, and how to fix it."""


class CouldNotRun(Exception):
    """An engine could not be built or started, or the harness failed. Never a finding."""

    def __init__(self, cause: str, log: str = "") -> None:
        super().__init__(cause)
        self.cause = cause
        self.log = log


class NoSuchFlag(CouldNotRun):
    """A server did not start because the engine does not have one of its flags."""

    def __init__(self, flag: str, cause: str, log: str) -> None:
        super().__init__(cause, log)
        self.flag = flag


def suggest(word: object, valid: Iterable[str]) -> str:
    """Return a hint that names the valid word closest to `word`, or else lists the choices."""
    choices = sorted(valid)
    if near := difflib.get_close_matches(str(word), choices, n=1):
        return f"Did you mean {near[0]!r}?"
    shown = ", ".join(choices[:20]) + (", ..." if len(choices) > 20 else "")
    return f"Choose from: {shown}." if choices else "There is none to choose from."


def tail(log: str, lines: int = 25) -> str:
    return "\n".join(line[:400] for line in log.rstrip().splitlines()[-lines:])
