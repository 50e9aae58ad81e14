"""Splitting shell text into commands and words. Nothing is executed."""

import re
import shlex
from collections.abc import Mapping

from enginegate.util.errors import UsageError

_PIECE = re.compile(
    r"""(?P<joined>\\\r?\n) | (?P<comment>(?<![^\s;&|])\#[^\n]*)
    | (?P<redirect>(?:(?<!\S)\d|&)?[<>]+&?[ \t]*[^\s;&|]+) | (?P<end>[\n;&|]+)
    | '[^']*' | "(?:[^"\\]|\\.)*" | \$\{[^}]*\} | \\. | .""",
    re.VERBOSE | re.DOTALL,
)
VARIABLE = re.compile(r"\$(?:\{(\w+)(?:(:?[-=?])([^}]*))?\}|([A-Z_][A-Z0-9_]*)|\((\w+)\))")


def split(line: str, where: str) -> list[str]:
    """Split a command into words as Docker Compose does, by quotes and spaces only."""
    try:
        return shlex.split(line)
    except ValueError as error:
        raise UsageError(f"{where}: cannot split the command: {error}.") from None


def commands(script: str) -> list[str]:
    """Split a script into simple commands, dropping comments and redirections."""
    found = [""]
    for piece in _PIECE.finditer(script):
        if piece.lastgroup == "end":
            found.append("")
        elif piece.lastgroup is None:
            found[-1] += piece[0].replace("\\\n", "")
    return [each for each in found if each.strip()]


def expand(text: str, variables: Mapping[str, str]) -> str:
    """Expand shell variables. One with no value and no default is left as it is."""

    def value(found: re.Match[str]) -> str:
        known, operator = variables.get(found[1] or found[4] or found[5]), found[2] or ""
        if operator[-1:] in ("-", "=") and (known is None or (not known and ":" in operator)):
            return found[3]
        return found[0] if known is None else known

    return VARIABLE.sub(value, text)
