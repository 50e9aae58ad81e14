"""The side channel out of the engine: one JSON line for each thing that the model noticed."""

import json
import os
from pathlib import Path
from typing import Any

TRACE_VARIABLE = "ENGINEGATE_TRACE"


def emit(key: str | None, event: str, **facts: Any) -> None:
    """Unbuffered, so that a line is there before the token that it is about leaves."""
    line = json.dumps({"key": key, "event": event, **facts}) + "\n"
    with Path(os.environ.get(TRACE_VARIABLE, os.devnull)).open("ab", buffering=0) as file:
        file.write(line.encode())
