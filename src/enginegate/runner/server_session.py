"""Sending trials to one cell, and finding the one to blame when the engine dies or hangs."""

import contextlib
import itertools
import json
import math
import re
import threading
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from prometheus_client.parser import text_string_to_metric_families

from enginegate import adapters, formats
from enginegate.checks.builders import SET_UNIT, round_trip, strict, unit
from enginegate.client import script, transport
from enginegate.client.retrying import pause_after
from enginegate.engines.pool import Pool
from enginegate.engines.server import RunningServer
from enginegate.inside.scheduling import use_batch_scheduling
from enginegate.model.apis import APIS
from enginegate.model.cases import VERBATIM, Case, Json
from enginegate.model.cell import Cell
from enginegate.model.exchange import Exchange
from enginegate.model.records import Observation, Trace
from enginegate.runner.echo_sender import EchoSender
from enginegate.runner.reasoning import fields_that_stop_reasoning
from enginegate.util.errors import CouldNotRun, tail

PAUSES_WHEN_BUSY = (1, 2, 4, 8, 16)
TRY_AGAIN = (429, 502, 503, 504)
# A batch is given up after this many hangs. With a real model runner crashes count too, since each
# restart takes minutes.
MOST_HANGS = 2
WARM_UP = round_trip(
    "warm-up",
    unit("c"),
    tools=(strict(SET_UNIT),),
    request={"tool_choice": "required"},
    stream=False,
)


class ServerSession:
    """One cell's server, shared by all of the cell's batches."""

    def __init__(self, pool: Pool, cell: Cell) -> None:
        self.pool, self.cell = pool, cell
        self.adapter = adapters.of(cell.engine)
        self.scripted = cell.evidence == "scripted"
        self.thinks = cell.deployment.takes_scripts and self.adapter.thinks(cell)
        self._keys = itertools.count()
        self._asking_lock = threading.Lock()
        self._reasoning_off: Json | None = None
        self._log = ""
        self._counters: Counter[str] = Counter()
        self._counted: dict[str, float] = {}
        self.echo: EchoSender | None = None
        self.server = self._start()

    def _start(self) -> RunningServer:
        self.server, self._counted = self.pool.start(self.cell), {}
        if self.cell.model.echo:
            self.echo = EchoSender(self.cell, self.server.model, self._post)
            self.echo.prove()
        # Up to 0.31 the first constrained request fixes the grammar backend for good. It must
        # not be whichever trial happens to arrive first.
        warm_up = self.cell.deployment.configurable and not self.cell.server.untouched
        if warm_up and self._fatal(self.send(WARM_UP)):
            self.server = self.pool.start(self.cell)
        if warm_up or self.echo:  # what the metrics have counted so far proves nothing
            self._count()
            self._counters.clear()
        return self.server

    def restart(self) -> None:
        self._log += self.server.take_log()
        counters = self._counters.copy()
        self._start()
        self._counters = counters

    def take_log(self) -> str:
        log, self._log = self._log + self.server.take_log(), ""
        return log

    def take_counters(self) -> dict[str, float]:
        self._count()
        counters, self._counters = self._counters, Counter()
        return dict(counters)

    def _count(self) -> None:
        totals: dict[str, float] = {}
        page = transport.get(f"{self.server.url}/metrics", self.server.headers).body
        prefix = f"{self.adapter.project.package}:"
        lines = (line for line in page.splitlines() if line.startswith(prefix))
        counted = "\n".join(line for line in lines if re.match(r"[^{ ]+_total\b", line))
        with contextlib.suppress(ValueError, IndexError):  # not in Prometheus format
            for family in text_string_to_metric_families(counted):
                for name, _, value, *_ in family.samples:
                    if math.isfinite(value):
                        totals[name] = totals.get(name, 0) + value
        totals = self.adapter.counters(totals, self.cell)
        for name, total in totals.items():
            self._counters[name] += int(total - self._counted.get(name, 0))
        self._counted |= totals

    def observe(self, trials: Sequence[Case]) -> list[Observation]:
        gave_up = threading.Event()

        def send(trial: Case) -> Observation | None:
            if gave_up.is_set():
                return None
            observation = self.send(trial)
            if _cut_off(observation):
                gave_up.set()
            return observation

        together = max([self.server.concurrency, *(t.about.together for t in trials)])
        count = 1 if self.cell.server.untouched else together
        threads = ThreadPoolExecutor(count, initializer=use_batch_scheduling)
        try:
            sent = list(threads.map(send, trials))
        finally:
            gave_up.set()
            threads.shutdown(wait=False, cancel_futures=True)
        suspects = [each for each in sent if each and _suspect(each)]
        hung = any(each.exchange.timed_out for each in suspects)
        if suspects and (self._fatal(suspects[0]) or hung):
            if not self.server.restartable:
                raise CouldNotRun(f"{self.server.url} stopped answering in mid-run.")
            if all(trial.about.load for trial in trials):
                return self._repeat_load(trials)
            answered = [each if each and not _suspect(each) else None for each in sent]
            return self._isolate(trials, answered)
        # The engine is alive, so retry once before recording a dropped connection.
        sent = [
            self.send(trial) if each and _cut_off(each) else each
            for trial, each in zip(trials, sent, strict=True)
        ]
        unsent = [trial for trial, each in zip(trials, sent, strict=True) if each is None]
        later = iter(self.observe(unsent) if unsent else ())
        return [each or next(later) for each in sent]

    def send(self, trial: Case) -> Observation:
        if self.echo:
            return self.echo.send(trial)
        return self._send_scripted(trial) if self.scripted else self._send_plain(trial)

    def _exchange(self, trial: Case, body: Json) -> Exchange:
        server, route = self.server, trial.about.then_get
        sent = str(body[VERBATIM]) if trial.path and VERBATIM in body else json.dumps(body)
        return transport.send(
            trial.method,
            server.address(trial.path or APIS[trial.api[0]].PATH),
            sent.encode() if trial.method == "POST" else None,
            server.headers | trial.headers,
            server.reply_seconds,
            hang_up_after=trial.about.hang_up_after,
            scripted=self.scripted,
            keep_headers="headers" in trial.record,
            instead=(lambda: transport.get(server.address(route), server.headers, 60))
            if route
            else None,
        )

    def _send_plain(self, trial: Case) -> Observation:
        body = script.plain_request(trial, self.server.model)
        if trial.about.reasoning_off:
            body |= self._fields_that_stop_reasoning()
        return self._post(trial, body)

    def _post(self, trial: Case, body: Json) -> Observation:
        for pause in PAUSES_WHEN_BUSY:
            exchange = self._exchange(trial, body)
            if (
                exchange.status in (401, 403)
                and trial.path in (None, APIS["chat"].PATH)
                and trial.method == "POST"
                and "model" not in trial.request  # a gateway may forbid an unknown model
            ):
                raise CouldNotRun(
                    f"The server refuses us (HTTP {exchange.status}). Set ENGINEGATE_API_KEY."
                )
            # A server at a URL may be behind a gateway, so retry 502 to 504 there too.
            if exchange.status not in ((429,) if self.server.restartable else TRY_AGAIN):
                return Observation(
                    case=trial.without_secrets(),
                    request=self.server.redactor(body).value(body),
                    exchange=self.server.without_secrets(exchange, body),
                )
            time.sleep(pause_after(exchange, pause))
        raise CouldNotRun(f"The server kept answering HTTP {exchange.status}. Try again later.")

    def _fields_that_stop_reasoning(self) -> Json:
        with self._asking_lock:
            if self._reasoning_off is None:
                self._reasoning_off = fields_that_stop_reasoning(
                    lambda case: self._send_plain(case).reply
                )
            return self._reasoning_off

    def _send_scripted(self, trial: Case) -> Observation:
        key = str(next(self._keys))
        wants = script.script(trial, formats.of(self.cell.model), self.thinks, self.adapter)
        request = script.request(trial, wants, self.server.model, self.adapter)
        keyed = script.carrying(wants | {"key": key}, self.adapter) if trial.wants else {}
        exchange = self._exchange(trial, request | keyed)
        trace = Trace.of(self.server.take_events(key))
        if trace and trace.config:
            trace = trace.model_copy(update={"config": self.server.public(trace.config)})
        case = trial.without_secrets()
        observation = Observation(case=case, request=request, exchange=exchange, trace=trace)
        untraced = not (trace or trial.path or exchange.broken)
        if untraced and observation.reply.finish_reason and observation.reply.error is None:
            raise CouldNotRun(
                "The engine answered without passing the script to the model. enginegate does "
                f"not fit this engine: it needs `{self.adapter.script_field}` to reach the worker."
            )
        return observation

    def _fatal(self, observation: Observation) -> bool:
        """Did the engine die or hang? A crash of our own worker is raised instead."""
        if not _suspect(observation):
            return False
        return self.server.died() or observation.exchange.timed_out

    def _unexplained(self) -> CouldNotRun:
        cause = "The engine died or hung, and no single case does it again on a fresh server."
        if logged := self.server.first_exception():
            cause += f" It logged: {logged}"
        return CouldNotRun(cause, tail(self.server.log()))

    def _repeat_load(self, trials: Sequence[Case]) -> list[Observation]:
        """Resend a whole load test to a fresh server, and blame the load only if that dies too."""
        unexplained = self._unexplained()
        self.restart()
        with ThreadPoolExecutor(self.server.concurrency) as threads:
            sent = list(threads.map(self.send, trials))
        if not any(map(self._fatal, sent)):
            raise unexplained
        died = {"died": self.server.first_exception() or "it ended and gave no reason"}
        return [each.model_copy(update=died) if _suspect(each) else each for each in sent]

    def _isolate(
        self, trials: Sequence[Case], answered: Sequence[Observation | None]
    ) -> list[Observation]:
        """Resend unanswered trials one by one, and confirm each fatal one on a fresh server."""
        unexplained = self._unexplained()
        observations: list[Observation] = []

        def restart() -> None:
            self.restart()
            if self.cell.server.untouched:  # the order of requests is what is being tested
                for earlier, observation in zip(trials, observations, strict=False):
                    if not (observation.died or observation.skipped):
                        self.send(earlier)

        restarted = False
        slow = 0
        for trial, observation in zip(trials, answered, strict=True):
            if observation is None and not restarted:
                restarted = True
                restart()
            if observation is None and slow >= MOST_HANGS:
                reason = "Other cases of its batch kept hanging or killing the engine."
                observation = Observation(case=trial.without_secrets(), skipped=reason)
            elif observation is None and self._fatal(observation := self.send(trial)):
                unexplained = self._unexplained()
                restart()
                if not self._fatal(observation := self.send(trial)):
                    raise unexplained
                slow += observation.exchange.timed_out or not self.cell.deployment.own_worker
                how = observation.exchange.broken if observation.exchange.timed_out else None
                died = how or self.server.first_exception() or "it ended and gave no reason"
                observation = observation.model_copy(update={"died": died})
                restart()
            assert observation
            observations.append(observation)
        if not any(observation.died for observation in observations):
            raise unexplained
        return observations


def _cut_off(observation: Observation) -> bool:
    return bool(observation.exchange.broken) and not observation.case.about.hang_up_after


def _suspect(observation: Observation) -> bool:
    reply = observation.reply
    return _cut_off(observation) or reply.status >= 500 or "stream-unfinished" in reply.flaws
