"""A regression test harness for inference-engine upgrades."""

import importlib
from typing import Any

from enginegate import released

__version__ = "0.1.0"

# Imported on first use, so that `enginegate --help` stays quick. `__init__.pyi` has their types.
_EXPORTS = {
    "model.about": ("About",),
    "model.cases": ("Call", "Case", "Expect", "Server", "Tool", "Want"),
    "model.records": ("Observation",),
    "model.results": ("Fault", "Result"),
    "formats": ("Format",),
    "checks": ("Check", "Context", "bundled_checks"),
    "plugin.fixture": ("EngineUnderTest",),
}
__all__ = sorted(name for names in _EXPORTS.values() for name in names)


def __getattr__(name: str) -> Any:
    for module, names in _EXPORTS.items():
        if name in names:
            return getattr(importlib.import_module(f"enginegate.{module}"), name)
    raise AttributeError(f"module 'enginegate' has no attribute {name!r}")


released.install()
