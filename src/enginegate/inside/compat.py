"""Finding an engine's classes and functions, which move between releases."""

import importlib
from typing import Any


def find(name: str, *modules: str) -> Any:
    """The attribute `name` from the first of the modules that has it."""
    for module in modules:
        try:
            return getattr(importlib.import_module(module), name)
        except (ModuleNotFoundError, AttributeError):
            continue
    raise ImportError(
        f"enginegate does not fit this engine: {name} is not in {' or '.join(modules)}"
    )
