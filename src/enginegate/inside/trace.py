"""The side channel out of the engine: one JSON line for each thing that the model noticed."""

import functools
import json
import os
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any, ParamSpec, TypeVar

TRACE_VARIABLE = "ENGINEGATE_TRACE"

P = ParamSpec("P")
T = TypeVar("T")


@functools.cache
def _file(path: str) -> IO[bytes]:
    return Path(path).open("ab", buffering=0)


def emit(key: str | None, event: str, **facts: Any) -> None:
    """Write one event unbuffered, so that it is in the file before its token is sent."""
    line = json.dumps({"key": key, "event": event, **facts}) + "\n"
    _file(os.environ.get(TRACE_VARIABLE, os.devnull)).write(line.encode())


def own_fault(method: Callable[P, T]) -> Callable[P, T]:
    """Report a crash as enginegate's own, since a client cannot tell it from the engine's."""

    @functools.wraps(method)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return method(*args, **kwargs)
        except Exception:
            emit(None, "fault", traceback=traceback.format_exc())
            raise

    return guarded
