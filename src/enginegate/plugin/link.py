"""What passes between the controller and a worker, on this machine or another."""

import json
import threading
from pathlib import Path
from typing import Any

from enginegate.model.plan import Plan
from enginegate.runner.hooks import Link
from enginegate.util.errors import CouldNotRun

# The parts of a plan that name files which a worker opens.
WITH_PATHS = ("engines", "models", "flag_sets")


def pack_plan(plan: Plan, root: Path) -> str:
    return json.dumps([str(root), plan.model_dump()])


def unpack_plan(packed: str, root: Path) -> Plan:
    """Read a packed plan, moving paths under the controller's root to this worker's root."""
    theirs, plan = json.loads(packed)
    old, new = (json.dumps(f"{folder}/")[:-1] for folder in (theirs, root))
    moved = {key: json.loads(json.dumps(plan[key]).replace(old, new)) for key in WITH_PATHS}
    return Plan.model_validate(plan | moved)


def serve(channel: Any, exchange: Link) -> None:
    def answer(message: tuple[str, list[str], bool]) -> None:
        try:
            channel.send((exchange(*message), None))
        except Exception as error:
            channel.send((None, f"A row could not be recorded: {type(error).__name__}: {error}"))

    channel.setcallback(answer)


def over(channel: Any) -> Link:
    lock = threading.Lock()

    def exchange(label: str, lines: list[str], more: bool) -> str | None:
        with lock:
            channel.send((label, lines, more))
            line, failure = channel.receive()
        if failure:
            raise CouldNotRun(failure)
        return str(line) if line else None

    return exchange
