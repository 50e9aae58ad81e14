"""Backward compatibility for earlier releases' import paths, attributes and stored files."""

import importlib
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType
from typing import Any

from enginegate.released.attributes import ATTRIBUTES
from enginegate.released.moves import MODULES, NAMES

_PREFIX = "enginegate."
_CHANGED = {name.rpartition(".")[0] for name in (*NAMES, *ATTRIBUTES)}
_PACKAGES = {name.rpartition(".")[0] for name in MODULES}


def _forward(module: ModuleType) -> None:
    old = module.__name__.removeprefix(_PREFIX)

    def find(name: str) -> Any:
        new = NAMES.get(f"{old}.{name}")
        if new is None and (old not in MODULES or name.startswith("__")):
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        place, _, attribute = (new or f"{MODULES[old]}.{name}").rpartition(".")
        return getattr(importlib.import_module(_PREFIX + place), attribute)

    vars(module)["__getattr__"] = find


class _ModuleThatChanged(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        _forward(module)
        for path, attributes in ATTRIBUTES.items():
            place, _, owner = path.rpartition(".")
            for name, value in attributes.items() if _PREFIX + place == module.__name__ else ():
                setattr(vars(module)[owner], name, value)


class _ModuleThatMoved(_ModuleThatChanged):
    def exec_module(self, module: ModuleType) -> None:
        _forward(module)
        if new := MODULES.get(module.__name__.removeprefix(_PREFIX)):
            names = vars(importlib.import_module(_PREFIX + new))
            vars(module)["__all__"] = [name for name in names if not name.startswith("_")]


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        old = name.removeprefix(_PREFIX)
        if old == name or not (old in MODULES or old in _CHANGED or old in _PACKAGES):
            return None
        spec = PathFinder.find_spec(name, path)
        if spec is None or spec.origin is None:
            return ModuleSpec(name, _ModuleThatMoved(name, ""), is_package=old in _PACKAGES)
        if old in _CHANGED:
            spec.loader = _ModuleThatChanged(name, spec.origin)
        return spec


def install() -> None:
    sys.meta_path.insert(0, _Finder())
