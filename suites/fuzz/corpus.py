"""Inputs that are kept between runs, as their choices. These hold none of a user's text."""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from enginegate.util.files import cache, locked, write_atomically
from enginegate.util.hashing import digest

from .choices import Choices, parsed, written

MOST_OF_A_KIND = 150


class Corpus(BaseModel):
    """Newest first."""

    format_version: Literal[1] = 1
    failing: list[str] = []
    covering: list[str] = []


def _path(format: str) -> Path:
    return cache("corpus", f"{format if format.isidentifier() else digest(format)}.json")


def _read(format: str) -> Corpus:
    with contextlib.suppress(OSError, ValueError):  # it is a cache, and can be filled again
        return Corpus.model_validate_json(_path(format).read_bytes())
    return Corpus()


def read(format: str) -> tuple[list[Choices], list[Choices]]:
    """Return the inputs that have failed, and those that have reached new lines."""
    stored = _read(format)
    return list(map(parsed, stored.failing)), list(map(parsed, stored.covering))


def add(format: str, failing: Iterable[Choices] = (), covering: Iterable[Choices] = ()) -> None:
    def joined(new: Iterable[Choices], old: list[str]) -> list[str]:
        return list(dict.fromkeys([*map(written, new), *old]))[:MOST_OF_A_KIND]

    with contextlib.suppress(OSError), locked(_path(format)):
        old = _read(format)
        both = Corpus(failing=joined(failing, old.failing), covering=joined(covering, old.covering))
        write_atomically(_path(format), both.model_dump_json(indent=1))
