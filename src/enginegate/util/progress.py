"""Plain lines on standard error that say what a long step is doing."""

import contextlib
import sys
import threading
import time
from collections.abc import Iterator

from enginegate.util.text import one_line

HEARTBEAT_SECONDS = 15

_started = time.monotonic()


def say(message: str) -> None:
    minutes, seconds = divmod(int(time.monotonic() - _started), 60)
    print(f"[{minutes}:{seconds:02}] {one_line(message)}", file=sys.stderr, flush=True)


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

    def set(self, done: int, total: int) -> None:
        self._done, self._total = done, total

    def start(self, total: int, first: str) -> None:
        self._total, self._last = total, first
        threading.Thread(target=self._keep_saying, daemon=True).start()

    def add(self, count: int, last: str) -> None:
        self._done += count
        self._last = last

    def stop(self) -> None:
        self._stopped.set()

    def _keep_saying(self) -> None:
        while not self._stopped.wait(HEARTBEAT_SECONDS):
            counts = f"{self._verb} {self._done:,} of {self._total:,}"
            say(f"{counts if self._total else 'still running'} ({self._last})")
