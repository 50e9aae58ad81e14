"""One running `vllm serve` with the scripted model."""

import contextlib
import json
import os
import re
import signal
import socket
import tempfile
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from enginegate.client import transport
from enginegate.engines.launcher import Launcher
from enginegate.engines.tools import kill_group
from enginegate.errors import CouldNotRun, suggest, tail
from enginegate.inside.trace import TRACE_VARIABLE
from enginegate.secrets import scrub

START_SECONDS = 600

# vLLM warns of this for every request, since the script travels in `kv_transfer_params`.
_OUR_NOISE = re.compile(r".*kv_transfer_params.*no KVConnector.*\n")
_EXCEPTION = re.compile(r"\b(\w*(?:Error|Exception): .*|error: .*|Value error, .*)")
_CONSEQUENCE = re.compile(r"Engine core initialization failed|EngineDeadError|validation error")


class Server:
    def __init__(
        self, launcher: Launcher, args: Sequence[str], env: Mapping[str, str], port: int = 0
    ) -> None:
        self._launcher = launcher
        folder = Path(tempfile.mkdtemp(dir=launcher.scratch))
        self._log, self._trace = folder / "server.log", folder / "trace.jsonl"
        self._log.touch()
        self._trace.touch()
        self._log_taken = self._trace_taken = 0
        self._events: dict[str | None, list[dict[str, Any]]] = defaultdict(list)
        self._stopped = False

        # Bound but not listening, this keeps other programs off the port and lets vLLM have it.
        with socket.socket() as reservation:
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                reservation.bind(("127.0.0.1", port))
            except OSError as error:
                raise CouldNotRun(f"Cannot use port {port}: {error.strerror}.") from None
            port = reservation.getsockname()[1]
            self.url = f"http://127.0.0.1:{port}"
            self.command = ["vllm", "serve", *args, "--host", "127.0.0.1", "--port", str(port)]
            variables = {**env, TRACE_VARIABLE: str(self._trace)}
            self._pid = launcher.fork(self.command, variables, self._log)
            try:
                self._wait_until_healthy()
            except BaseException:
                self.stop()
                raise

    def _running(self) -> bool:
        """The launcher reaps it only when told to, so its id cannot be another's meanwhile."""
        try:
            state = Path(f"/proc/{self._pid}/stat").read_text().rpartition(")")[2].split()[0]
        except OSError:
            return False
        return state not in "ZX"

    def healthy(self) -> bool:
        return self._running() and transport.get(f"{self.url}/health").status == 200

    def _wait_until_healthy(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not self.healthy():
            if not self._running():
                self.raise_own_fault()
                raise CouldNotRun(f"The engine did not start: {self._why()}", tail(self.log()))
            if time.monotonic() > deadline:
                cause = f"The engine was not healthy after {START_SECONDS} s."
                raise CouldNotRun(cause, tail(self.log()))
            time.sleep(0.1)

    def _why(self) -> str:
        if unknown := re.search(r"unrecognized arguments: (.*)", self.log()):
            flag = next((w for w in unknown[1].split() if w.startswith("-")), None)
            if flag is None:
                return f"{unknown[1]!r} is not a flag, nor the value of one."
            flag = flag.partition("=")[0]
            near = suggest(flag, self._launcher.offers["flags"])
            return f"it has no flag {flag}." + (f" {near}" if near.startswith("Did") else "")
        return self.first_exception() or "it ended and gave no reason."

    def first_exception(self) -> str | None:
        """The last one in the log that is not merely the consequence of another."""
        found = [e for e in _EXCEPTION.findall(self.log()) if not _CONSEQUENCE.search(e)]
        return found[-1][:300] if found else None

    def log(self) -> str:
        text = _OUR_NOISE.sub("", self._log.read_text(errors="replace"))
        return scrub(text, self._launcher.env)

    def take_log(self) -> str:
        """What has been logged since the last call."""
        text = self.log()
        taken, self._log_taken = self._log_taken, len(text)
        return text[taken:]

    def _read_trace(self) -> None:
        with self._trace.open("rb") as file:
            file.seek(self._trace_taken)
            for line in file:
                if line.endswith(b"\n"):
                    self._trace_taken += len(line)
                    event = json.loads(line)
                    self._events[event.pop("key")].append(event)

    def take_events(self, key: str) -> list[dict[str, Any]]:
        """What the scripted model reported about one request."""
        self._read_trace()
        return self._events.pop(key, [])

    def raise_own_fault(self) -> None:
        self._read_trace()
        for fault in self._events.get(None, ()):
            raise CouldNotRun(
                f"The scripted model crashed: {tail(fault['traceback'], 1)}. "
                "This is a fault of enginegate, and says nothing about the engine.",
                tail(scrub(fault["traceback"], self._launcher.env)),
            )

    def stop(self) -> None:
        if self._stopped:
            return
        self._stopped = True
        with contextlib.suppress(ProcessLookupError):
            os.kill(self._pid, signal.SIGKILL)  # it may not lead its own group yet
        kill_group(self._pid)
        with contextlib.suppress(CouldNotRun):
            self._launcher.reap(self._pid)
