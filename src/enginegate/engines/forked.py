"""One server with our worker, forked by a launcher."""

import contextlib
import json
import socket
import tempfile
import threading
from collections import defaultdict
from pathlib import Path
from typing import Any

from enginegate.engines.launcher import Launcher
from enginegate.engines.line_coverage import LineCoverage
from enginegate.engines.recipe import SERVED_NAME, Recipe
from enginegate.engines.server import RunningServer
from enginegate.inside.line_counters import HITS
from enginegate.inside.trace import TRACE_VARIABLE
from enginegate.util.errors import CouldNotRun, tail
from enginegate.util.secrets import in_args, scrub


class ForkedServer(RunningServer):
    model = SERVED_NAME

    def __init__(self, launcher: Launcher, recipe: Recipe, seconds: float, port: int = 0) -> None:
        self._launcher, self.adapter = launcher, launcher.adapter
        self._secrets = {**launcher.env, **in_args(recipe.args)}
        folder = Path(tempfile.mkdtemp(dir=launcher.scratch))
        self._log, self._trace = folder / "server.log", folder / "trace.jsonl"
        self._log.touch()
        self._trace.touch()
        self._trace_taken, self._trace_lock = 0, threading.Lock()
        self._events: dict[str | None, list[dict[str, Any]]] = defaultdict(list)
        self._pid: int | None = None

        # A socket that is bound but not listening reserves the port, yet lets the engine bind it.
        with socket.socket() as reservation:
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                reservation.bind(("127.0.0.1", port))
            except OSError as error:
                raise CouldNotRun(f"Cannot use port {port}: {error.strerror}.") from None
            host, port, reached_at = launcher.listen_on(reservation.getsockname()[1])
            self.url = f"http://127.0.0.1:{reached_at}"
            self.command = [
                *self.adapter.launch.program,
                *recipe.args,
                "--host",
                host,
                "--port",
                str(port),
            ]
            variables = {**recipe.env, TRACE_VARIABLE: str(self._trace)}
            self._pid = launcher.ask(argv=self.command, env=variables, log=str(self._log))["pid"]
            self.wait_until_healthy(seconds)

    def running(self) -> bool:
        return self._pid is not None and bool(self._launcher.ask(poll=self._pid)["running"])

    def executed(self) -> list[str]:
        return self._launcher.executed()

    def line_coverage(self) -> LineCoverage | None:
        scratch = self._launcher.scratch
        return LineCoverage(scratch) if (scratch / HITS).exists() else None

    def run_script(self, script: str) -> str | None:
        printed: str | None = self._launcher.ask(script=script)["printed"]
        return printed

    def known_flags(self) -> list[str]:
        return list(self._launcher.capabilities["flags"])

    def log(self) -> str:
        text = self.adapter.startup.log_noise.sub("", self._log.read_text(errors="replace"))
        return scrub(text, self._secrets)

    def _read_trace(self) -> None:
        with self._trace.open("rb") as file:
            file.seek(self._trace_taken)
            # The last line may be half written, so leave it for the next read.
            *lines, _ = file.read().split(b"\n")
        for line in lines:
            self._trace_taken += len(line) + 1
            event = json.loads(line)
            self._events[event.pop("key")].append(event)

    def take_events(self, key: str) -> list[dict[str, Any]]:
        with self._trace_lock:
            self._read_trace()
            return self._events.pop(key, [])

    def raise_own_fault(self) -> None:
        with self._trace_lock:
            self._read_trace()
        for fault in self._events.get(None, ()):
            raise CouldNotRun(
                f"The scripted model crashed: {tail(fault['traceback'], 1)}. "
                "This is a fault of enginegate, and says nothing about the engine.",
                tail(scrub(fault["traceback"], self._secrets)),
            )
        ours = self.adapter.startup.our_fault
        if ours and ours.search(logged := self.first_exception() or ""):
            raise CouldNotRun(
                f"The engine needed what our CPU worker does not provide: {logged}. "
                "This is a limit of enginegate, and says nothing about the engine.",
                tail(self.log()),
            )

    def stop(self) -> None:
        pid, self._pid = self._pid, None
        if pid is not None:
            with contextlib.suppress(CouldNotRun):
                self._launcher.ask(stop=pid)
