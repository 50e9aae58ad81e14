"""The package of the bundled suites. Their folder is at the top of a checkout."""

import importlib
from types import ModuleType

from enginegate.util.files import bundled

__path__ = [str(bundled("suites"))]


def modules(pattern: str) -> list[ModuleType]:
    """The files of each suite's folder that match a glob pattern, imported."""
    paths = sorted(bundled("suites").glob(f"*/{pattern}"))
    return [importlib.import_module(f"{__name__}.{path.parent.name}.{path.stem}") for path in paths]
