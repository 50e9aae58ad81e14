"""Progress on standard error: a bar on a terminal, and plain lines anywhere else."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from enginegate.util.text import one_line

HEARTBEAT_SECONDS = 15

_started = time.monotonic()


def say(message: str) -> None:
    minutes, seconds = divmod(int(time.monotonic() - _started), 60)
    # With the newline in the same write, lines from two threads cannot run together.
    print(f"[{minutes}:{seconds:02}] {one_line(message)}\n", end="", file=sys.stderr, flush=True)


@contextlib.contextmanager
def step(doing: str) -> Iterator[None]:
    say(doing)
    done = threading.Event()

    def keep_saying() -> None:
        while not done.wait(HEARTBEAT_SECONDS):
            say(f"still {doing}")

    threading.Thread(target=keep_saying, daemon=True).start()
    try:
        yield
    finally:
        done.set()


class Counter:
    """Prints a run's progress at a fixed interval, even while one step takes a long time."""

    def __init__(self, verb: str) -> None:
        self._verb = verb
        self._done = self._total = 0
        self._last = ""
        self._stopped = threading.Event()
        self._thread: threading.Thread | None = None

    def set(self, done: int, total: int) -> None:
        self._done, self._total = done, total

    def start(self, total: int, first: str) -> None:
        self._total, self._last = total, first
        show = self._keep_drawing if sys.stderr.isatty() else self._keep_saying
        self._thread = threading.Thread(target=show, daemon=True)
        self._thread.start()

    def add(self, count: int, last: str) -> None:
        self._done += count
        self._last = last

    def stop(self) -> None:
        self._stopped.set()
        if self._thread:
            self._thread.join()

    def _keep_drawing(self) -> None:
        from rich import progress
        from rich.console import Console

        columns = (
            progress.TextColumn(self._verb),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.description}", markup=False),
        )
        settings: dict[str, Any] = {
            "transient": True,
            "redirect_stdout": False,
            "auto_refresh": False,
        }
        with progress.Progress(
            *columns, console=Console(stderr=True), speed_estimate_period=300, **settings
        ) as bar:
            task = bar.add_task("")
            while not self._stopped.wait(0.5):
                total, last = self._total or None, one_line(self._last)
                bar.update(task, completed=self._done, total=total, description=last, refresh=True)

    def _keep_saying(self) -> None:
        while not self._stopped.wait(HEARTBEAT_SECONDS):
            counts = f"{self._verb} {self._done:,} of {self._total:,}"
            say(f"{counts if self._total else 'still running'} ({self._last})")
