"""Reading an engine's packages, flags and request fields, with their defaults."""

import argparse
import contextlib
import enum
import importlib.metadata
import re
from collections.abc import Callable, Mapping
from typing import Any

from .compat import find
from .in_child import in_child


def versions() -> dict[str, str]:
    installed = importlib.metadata.distributions()
    return {d.name.lower().replace("_", "-"): d.version for d in installed if d.name}


def as_default(value: Any) -> Any:
    """Return a default as JSON, or "..." if it is an object, a path or a random value."""
    if isinstance(value, enum.Enum):
        return as_default(value.value)
    if isinstance(value, str) and value != argparse.SUPPRESS:
        return "..." if value.startswith("/") or re.search(r"[0-9a-f]{16}", value) else value
    return value if isinstance(value, bool | int | float | None) else "..."


def settled_flags(new_parser: Callable[[], argparse.ArgumentParser]) -> dict[str, Any]:
    """Read the flags in two processes, and hide defaults that differ, since those are random."""
    in_another = in_child(lambda: _flags(new_parser()))
    flags, again = _flags(new_parser()), in_another() or {}
    for name in flags.keys() & again.keys():
        if repr(flags[name]["default"]) != repr(again[name]["default"]):
            flags[name]["default"] = "..."
    return flags


def _flags(parser: argparse.ArgumentParser) -> dict[str, Any]:
    flags = {}
    for action in parser._actions:
        listed = re.fullmatch(r"\{(.*)\}", str(action.metavar or ""))
        choices = action.choices or (listed[1].split(",") if listed else ())
        for name in action.option_strings:
            if name.startswith("--") and not (
                name.startswith("--no-") and len(action.option_strings) > 1
            ):
                flags[name] = {
                    "default": as_default(action.default),
                    "choices": [str(as_default(each)) for each in choices if each is not None],
                    "switch": action.nargs == 0,
                    "negation": f"--no-{name[2:]}" in action.option_strings,
                    "help": " ".join((action.help or "").split())[:300],
                }
    return flags


def request_fields(classes: Mapping[str, tuple[str, str]]) -> dict[str, Any]:
    """`classes` has the name and the module of each API's request."""
    fields = {}
    for api, place in classes.items():
        with contextlib.suppress(ImportError):
            for name, field in find(*place).model_fields.items():
                fields[f"{api}.{name}"] = as_default(field.default)
    return fields
