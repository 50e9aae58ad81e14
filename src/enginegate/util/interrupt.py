"""Letting the first Ctrl-C ask a run to finish early, in this process and in its workers."""

import contextlib
import os
import signal
import tempfile
import threading
from collections.abc import Iterator
from pathlib import Path

from enginegate.util import progress

_VARIABLE = "ENGINEGATE_STOP_FILE"
_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextlib.contextmanager
def deferred() -> Iterator[None]:
    """Within this, a first signal only makes `requested` true. A second one interrupts."""
    with tempfile.TemporaryDirectory(prefix="enginegate-") as scratch:
        file, usual = Path(scratch, "stop"), {each: signal.getsignal(each) for each in _SIGNALS}

        def ask_to_stop(*_: object) -> None:
            if file.exists():
                raise KeyboardInterrupt
            file.touch()
            progress.say("stopping, to report what was found. Ctrl-C again stops at once")

        for each in _SIGNALS:
            signal.signal(each, ask_to_stop)
        os.environ[_VARIABLE] = str(file)
        try:
            yield
        finally:
            del os.environ[_VARIABLE]
            for each, handler in usual.items():
                signal.signal(each, handler)


def leave_to_controller() -> None:
    """A terminal sends Ctrl-C to the workers too, which must finish their items first."""
    if _VARIABLE in os.environ and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, lambda *_: None)


def requested() -> bool:
    return _VARIABLE in os.environ and Path(os.environ[_VARIABLE]).exists()
