"""Translating flags between the default engine and another."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from enginegate.model import flags


@dataclass(frozen=True)
class Counterpart:
    """One setting, as a flag of the default engine and of another. None: it needs no flag."""

    default: str | None
    other: str | None
    values: Mapping[Any, Any] = field(default_factory=dict)
    """The other engine's value for each of the default's. True stands for a switch."""
    key: str | None = None
    """The default engine's flag takes a JSON object, and the setting is this key of it."""
    factor: int = 1
    offset: int = 0
    """The other engine's number is the default's times `factor`, plus this."""
    beside: tuple[str, ...] = ()
    """More words that the other engine needs with it."""


def _parsed(text: str) -> Any:
    with contextlib.suppress(ValueError):
        return json.loads(text)
    return text


def _values(group: Sequence[str]) -> list[str]:
    return [group[0].partition("=")[2]] if "=" in group[0] else list(group[1:])


def _settings(group: Sequence[str]) -> Iterator[tuple[str | None, Any]]:
    """Yield the key and value of each setting of `--flag '{"key": 1}'` or `--flag.key 1`."""
    key, value = group[0].partition("=")[0].partition(".")[2], _parsed(" ".join(_values(group)))
    if key:
        yield key.replace("-", "_"), value
    else:
        yield from value.items() if isinstance(value, dict) else [(None, value)]


def _words(flag: str | None, value: Any) -> list[str]:
    if flag is None or value is False:
        return []
    return [flag] if value is True else [flag, str(value)]


def _from_default(group: Sequence[str], known: Sequence[Counterpart]) -> list[str] | None:
    """Return None if the flag, or one of its keys or values, has no counterpart."""
    words = []
    whole = " ".join(_values(group))
    if "." in group[0].partition("=")[0]:  # the other engine takes only a whole JSON object
        whole = json.dumps(dict(_settings(group)))
    for key, value in _settings(group) if known[0].key else [(None, whole)]:
        found = next((each for each in known if each.key == key), None)
        if not found or isinstance(value, list | dict):
            return None
        if found.values and value not in found.values and value is not False:
            return None
        if str(value).isdecimal():
            value = int(value) * found.factor + found.offset
        words += _words(found.other, True if value == "" else found.values.get(value, value))
        words += found.beside
    return words


def from_default(args: Sequence[str], counterparts: Sequence[Counterpart]) -> list[str]:
    """A flag with no counterpart stays as it is, for the engine to take or refuse."""
    words = []
    for group in flags.grouped(args):
        known = [each for each in counterparts if each.default == flags.name(group)]
        translated = _from_default(group, known) if known else None
        words += group if translated is None else translated
    return words


def to_default(args: Sequence[str], counterparts: Sequence[Counterpart]) -> list[str]:
    """The reverse of `from_default`."""
    words: list[str] = []
    objects: dict[str, dict[str, Any]] = defaultdict(dict)
    for group in flags.grouped(args):
        found = next((each for each in counterparts if each.other == flags.name(group)), None)
        value: Any = " ".join(_values(group)) or True
        if found and found.values:
            value = {other: default for default, other in reversed([*found.values.items()])}.get(
                value
            )
        elif found and str(value).isdecimal():
            value = str((int(value) - found.offset) // found.factor)
        if found is None or value is None:
            words += group
        elif found.key and found.default:
            objects[found.default][found.key] = _parsed(value) if isinstance(value, str) else value
        else:
            words += _words(found.default, value)
    return [*words, *(word for flag, keys in objects.items() for word in (flag, json.dumps(keys)))]
