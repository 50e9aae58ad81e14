"""Running a function in a forked process, so that it leaves no trace in this one."""

import json
import os
from collections.abc import Callable
from typing import Any


def in_child(function: Callable[[], Any]) -> Callable[[], Any]:
    """Start it, and return a function that waits for its result, which is None if it crashed."""
    reading, writing = os.pipe()
    if not (child := os.fork()):
        try:
            with os.fdopen(writing, "w") as pipe:
                pipe.write(json.dumps(function()))
        finally:
            os._exit(0)
    os.close(writing)

    def result() -> Any:
        with os.fdopen(reading) as pipe:
            text = pipe.read()
        os.waitpid(child, 0)
        return json.loads(text or "null")

    return result
