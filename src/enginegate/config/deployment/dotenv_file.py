"""Files of variables, and their expansion, as Compose reads them."""

import io
import os
import re
from collections.abc import Mapping

import expandvars
from dotenv.parser import parse_stream

from enginegate.parsing.unknown import Unknowns
from enginegate.util.errors import UsageError

_DOLLAR = "\0"


def values(text: str, name: str, unknowns: Unknowns | None = None) -> dict[str, str]:
    """With `unknowns`, a value that is not in single quotes may use earlier variables."""
    found: dict[str, str] = {}
    for binding in parse_stream(io.StringIO(text)):
        written = binding.original.string
        line = binding.original.line + written.count("\n", 0, len(written) - len(written.lstrip()))
        if binding.error:
            raise UsageError(f"{name}:{line}: is not NAME=VALUE. Check its quotes.")
        if binding.key and (value := binding.value) is not None:
            if unknowns and not written.partition("=")[2].lstrip().startswith("'"):
                value = expand(value, found | dict(os.environ), f"{name}:{line}", unknowns)
            found[binding.key] = value
    return found


def expand(text: str, variables: Mapping[str, str], where: str, unknowns: Unknowns) -> str:
    """`$$` is a dollar sign, which leaves a variable to the container's shell."""
    text = re.sub(r"\$\$|\$(?![A-Za-z_{])", _DOLLAR, text)

    def named(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        return found[0] if name in variables else unknowns.word(found[0], where)

    text = re.sub(r"\$(\w+)|\$\{(\w+)(?::?\?[^}]*)?\}", named, text)
    try:
        expanded: str = expandvars.expand(text, environ=dict(variables), escape_char=None)
    except expandvars.ExpandvarsException:
        raise UsageError(
            f"{where}: a variable here is empty, or lacks a brace. Write $$ for a dollar sign."
        ) from None
    return expanded.replace(_DOLLAR, "$")
