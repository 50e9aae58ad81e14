"""The side channel out of the engine: one JSON line for each thing that the model noticed."""

import functools
import json
import os
from pathlib import Path
from typing import IO, Any

TRACE_VARIABLE = "ENGINEGATE_TRACE"


@functools.cache
def _file(path: str) -> IO[bytes]:
    return Path(path).open("ab", buffering=0)


def emit(key: str | None, event: str, **facts: Any) -> None:
    """Write one event unbuffered, so that it is in the file before its token is sent."""
    line = json.dumps({"key": key, "event": event, **facts}) + "\n"
    _file(os.environ.get(TRACE_VARIABLE, os.devnull)).write(line.encode())
