"""A running server, wherever it runs."""

import re
import time
from typing import Any

from enginegate import adapters
from enginegate.adapters.base import EngineAdapter
from enginegate.client import transport
from enginegate.client.redaction import Redactor
from enginegate.engines.line_coverage import LineCoverage
from enginegate.model.cases import Json
from enginegate.model.exchange import Exchange
from enginegate.util import progress, secrets
from enginegate.util.errors import CouldNotRun, NoSuchFlag, suggest, tail

_UNRECOGNIZED = re.compile(r"unrecognized arguments: (.*)")
_EXCEPTION = re.compile(r"\b(\w*(?:Error|Exception): .*|error: .*|Value error, .*)")


class RunningServer:
    url: str
    model: str
    """The model name to use in requests."""
    command: list[str]
    headers: dict[str, str] = {}
    adapter: EngineAdapter = adapters.DEFAULT
    api_key: str | None = None
    api_path = "/v1"
    """What stands between `url` and `/chat/completions`."""
    restartable = True
    concurrency = 64
    reply_seconds = 90.0
    _log_taken = 0

    def running(self) -> bool:
        raise NotImplementedError

    def log(self) -> str:
        """Return the server's log, with secrets removed."""
        return ""

    def stop(self) -> None:
        """Stop the server. Safe to call twice."""

    def take_events(self, key: str) -> list[dict[str, Any]]:
        """What the scripted model reported about one request."""
        return []

    def raise_own_fault(self) -> None:
        """Raise if a part of enginegate inside the engine has crashed."""

    def executed(self) -> list[str]:
        """The changed files of a fork that have run so far."""
        return []

    def line_coverage(self) -> LineCoverage | None:
        """None unless the server was started with line counters."""
        return None

    def run_script(self, script: str) -> str | None:
        """Run Python with the engine's packages. Return what it prints, or None on failure."""
        return None

    def known_flags(self) -> list[str]:
        return []

    def address(self, path: str) -> str:
        versioned = path.startswith("/v1/")
        return self.url + (self.api_path + path.removeprefix("/v1") if versioned else path)

    def redactor(self, request: Json) -> Redactor:
        """Return a redactor for the API key, which is the only secret that we send."""
        return Redactor([self.api_key] if self.api_key else [], request | {"model": None})

    def without_secrets(self, exchange: Exchange, request: Json) -> Exchange:
        """Redact the API key from a reply, and every known secret from an error.

        An error may quote any secret, and its text does not affect the verdict.
        """
        body = self.redactor(request).body(exchange.body)
        if exchange.status != 200:
            body = Redactor(secrets.of_environment()).body(body)
        headers = self.redactor(request).value(exchange.headers)
        return exchange.model_copy(update={"body": body, "headers": headers})

    def public(self, config: Json) -> Json:
        """Keep the settings that cannot hold a secret: numbers, switches and single words."""
        return {
            name: value
            for name, value in config.items()
            if isinstance(value, bool | int | float | None)
            or (isinstance(value, str) and self._is_public_word(name, value))
        }

    def _is_public_word(self, name: str, value: str) -> bool:
        secret = secrets.is_secret(name.rpartition(".")[2])
        known = secrets.scrub(value, secrets.in_args(self.command)) != value
        return bool(re.fullmatch(r"[\w-]{0,32}", value)) and not (secret or known)

    def healthy(self) -> bool:
        return self.running() and transport.get(f"{self.url}/health", self.headers).status == 200

    def died(self) -> bool:
        """Check, after a failed request, whether the server died. Raises if our worker crashed."""
        time.sleep(0.1)  # the API server learns of the engine's death a moment after the client
        self.raise_own_fault()
        return not self.healthy()

    def take_log(self) -> str:
        """What has been logged since the last call."""
        text = self.log()
        taken, self._log_taken = self._log_taken, len(text)
        return text[taken:]

    def first_exception(self) -> str | None:
        """Return the last logged exception that is not just the consequence of another."""
        secondary = self.adapter.startup.secondary_errors
        found = [e for e in _EXCEPTION.findall(self.log()) if not secondary.search(e)]
        return found[-1][:300] if found else None

    def wait_until_healthy(self, seconds: float) -> None:
        started = said = time.monotonic()
        try:
            while not self.healthy():
                if not self.running():
                    self.raise_own_fault()
                    failure = f"The engine did not start: {self.why()}", tail(self.log())
                    flag = self._refused_flag()
                    raise NoSuchFlag(flag, *failure) if flag else CouldNotRun(*failure)
                if (now := time.monotonic()) > started + seconds:
                    cause = f"The engine was not healthy after {seconds:g} s. See --start-timeout."
                    raise CouldNotRun(cause, tail(self.log()))
                if now > said + 60:
                    said = now
                    progress.say(f"waiting for {self.model} to load")
                time.sleep(0.05 if now < started + 5 else 0.5)
        except BaseException:
            self.stop()
            raise

    def _refused_flag(self) -> str | None:
        log = self.log()
        if unsupported := self.adapter.startup.unsupported_flag.search(log):
            return "--" + unsupported[1].replace("_", "-")
        words = unknown[1].split() if (unknown := _UNRECOGNIZED.search(log)) else []
        return next((word.partition("=")[0] for word in words if word.startswith("-")), None)

    def why(self) -> str:
        log = self.log()
        if flag := self._refused_flag():
            if flag in self.known_flags():
                return f"it does not support {flag} with these settings."
            near = suggest(flag, self.known_flags())
            return f"it has no flag {flag}." + (f" {near}" if near.startswith("Did") else "")
        if unknown := _UNRECOGNIZED.search(log):
            return f"{unknown[1]!r} is not a flag, nor the value of one."
        if self.adapter.startup.out_of_memory.search(log):
            flag = self.adapter.command_line.context_length
            return f"it ran out of GPU memory. Give it more GPUs, or a lower {flag}."
        return self.first_exception() or "it ended and gave no reason."
