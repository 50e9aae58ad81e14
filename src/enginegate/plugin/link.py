"""How a worker reaches the controller's dispatcher, on this machine or another."""

import threading
from typing import Any

from enginegate.accuracy.sender import Link
from enginegate.errors import CouldNotRun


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
