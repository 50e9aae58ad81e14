"""Loading what other packages add through entry points."""

from collections.abc import Iterator
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from enginegate.util.errors import UsageError


def load(group: str, kind: type) -> Iterator[tuple[EntryPoint, Any]]:
    """Yield each entry point of a group with its object, which must be an instance of `kind`."""
    for point in entry_points(group=group):
        where = f"The entry point {point.value}"
        try:
            loaded = point.load()
        except Exception as error:
            raise UsageError(
                f"{where} could not be loaded: {error!r}. Fix or uninstall its package."
            ) from None
        if not isinstance(loaded, kind):
            raise UsageError(f"{where}: must name an instance of {kind.__name__}.")
        yield point, loaded
