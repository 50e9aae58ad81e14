"""An engine's settings objects, as flat JSON."""

import dataclasses
import enum
import math
from collections.abc import Iterator
from typing import Any

DEEPEST = 3
_OBJECT = object()


def flattened(settings: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each setting under its dotted name. A value with no JSON form is left out."""
    for name in _field_names(settings):
        value = getattr(settings, name, _OBJECT)
        if isinstance(value, int | str | None) and not isinstance(value, enum.Enum):
            yield prefix + name, value
        elif _field_names(value) and prefix.count(".") < DEEPEST:
            yield from flattened(value, f"{prefix}{name}.")
        elif (plain := _plain(value)) is not _OBJECT:
            yield prefix + name, plain


def _field_names(value: Any) -> list[str]:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [field.name for field in dataclasses.fields(value)]
    return list(getattr(type(value), "__struct_fields__", ()))  # msgspec


def _plain(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.name
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)
    if isinstance(value, bool | int | float | str | None):
        return value
    if isinstance(value, dict):
        pairs = {str(key): _plain(item) for key, item in value.items()}
        return _OBJECT if _OBJECT in pairs.values() else pairs
    if isinstance(value, list | tuple | set | frozenset):
        items = [_plain(item) for item in value]
        ordered = items if isinstance(value, list | tuple) else sorted(items, key=str)
        return _OBJECT if _OBJECT in items else ordered
    return _OBJECT
