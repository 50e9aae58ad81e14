"""The user's files that a server reads, named in its flags or in its config files."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from enginegate.model.cell import Model
from enginegate.parsing.document import Document
from enginegate.util.errors import UsageError

SETTINGS_FILES = (".yaml", ".yml", ".json")
# These load the user's own Python, which may read anything.
LOADS_CODE = re.compile(
    r"(--)?([\w-]+[-_]plugins?|middleware|logits[-_]processors|[\w-]+[-_]cls)(=|$)"
)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from _strings([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from _strings(item)
    elif isinstance(value, str):
        yield value


def named_files(words: Iterable[str], model: Model) -> list[Path] | None:
    """Return the files that `words` name, or None if a folder or Python code could hide more."""
    if model.parser_plugin:
        return None
    waiting, seen, files = [*words, model.chat_template or ""], {""}, []
    while waiting:
        if (word := waiting.pop()) in seen:
            continue
        seen.add(word)
        if LOADS_CODE.match(word):
            return None
        waiting.append(word.partition("=")[2])
        with contextlib.suppress(ValueError, RecursionError):
            waiting += _strings(json.loads(word))
        with contextlib.suppress(OSError, ValueError, RuntimeError):  # most words are not paths
            path = Path(word).expanduser()
            if path.is_dir() or (path.is_file() and path.suffix == ".py"):
                return None
            if path.is_file():
                files.append(path.absolute())
                try:
                    waiting += (
                        _strings(Document.read(path).data) if path.suffix in SETTINGS_FILES else ()
                    )
                except UsageError:
                    return None
    return sorted(set(files))
