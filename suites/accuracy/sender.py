"""A worker's side of the accuracy suite: it sends requests concurrently until none are left."""

import datetime
import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from enginegate import formats
from enginegate.checks.model_limits import needs_media
from enginegate.client import script, transport
from enginegate.client.retrying import pause_after
from enginegate.model import apis
from enginegate.model.apis import chat
from enginegate.model.cases import Case, Json
from enginegate.model.exchange import Exchange
from enginegate.model.plan import RESUME_HINT
from enginegate.model.traffic import Traffic
from enginegate.runner.hooks import Link
from enginegate.runner.server_session import TRY_AGAIN, ServerSession
from enginegate.util.errors import CouldNotRun, UsageError, tail

from . import injected_errors
from .rows import Row

FIRST_PAUSE, LONGEST_PAUSE = 0.5, 30.0
REPLY_SECONDS = 600.0
URL_CONCURRENCY = 8
# A small model under `required` may call for ever, at a few tokens a second.
CPU_MAX_TOKENS = 96
MOST_UNANSWERED = 8


class Sender:
    def __init__(
        self, session: ServerSession, traffic: Traffic, link: Link, resume_hint: str = RESUME_HINT
    ) -> None:
        self._session, self._traffic, self._link = session, traffic, link
        self._server, self._cell = session.server, session.cell
        self._stop, self._lock = threading.Event(), threading.Lock()
        self._unanswered: list[str] = []
        self._failures: list[Exception] = []
        self._resume_hint = resume_hint
        self._answers = 0

    def run(self) -> None:
        usual = self._server.concurrency if self._server.restartable else URL_CONCURRENCY
        count = self._traffic.concurrency or usual
        threads = ThreadPoolExecutor(count)
        try:
            for loop in [threads.submit(self._keep_sending) for _ in range(count)]:
                loop.result()
        finally:
            self._stop.set()
            threads.shutdown(wait=False)
        for failure in self._failures[:1]:  # the others only followed from it
            if isinstance(failure, CouldNotRun):
                cause = f"{failure.cause} The rows so far are kept: {self._resume_hint}."
                raise CouldNotRun(cause, failure.log)
            raise failure
        self._link(self._cell.deployment.label, self._unanswered, False)

    def _keep_sending(self) -> None:
        label, finished = self._cell.deployment.label, list[str]()
        try:
            while line := self._link(label, finished, not self._stop.is_set()):
                finished = self._release(self._send(Row.model_validate(json.loads(line))))
        except Exception as failure:
            self._failures.append(failure)
            self._stop.set()

    def _release(self, row: Row) -> list[str]:
        """Return the rows to record. Unanswered ones wait until another request is answered.

        An outage is then an error of the run, and does not count against the engine's accuracy.
        """
        with self._lock:
            if row.status and row.status not in TRY_AGAIN:
                self._answers += 1
                lines, self._unanswered = [*self._unanswered, row.line()], []
                return lines
            self._unanswered.append(row.line())
            # A dropped connection fails at once, so many can come before one slow, good reply.
            slow = row.status or row.timed_out
            limit = MOST_UNANSWERED * (1 if slow else 10)
            if len(self._unanswered) >= min(limit, self._traffic.to_send):
                why = f"HTTP {row.status}" if row.status else row.error
                raise CouldNotRun(f"The server has stopped answering ({why}).")
            return []

    def _body(self, row: Row) -> Json:
        body = row.request | {"model": self._server.model}
        if self._cell.evidence == "cpu" and not {"max_tokens", "max_completion_tokens"} & set(body):
            body["max_tokens"] = CPU_MAX_TOKENS
        if self._server.restartable:
            # Both sides draw the same random numbers, so fewer replies differ by chance.
            body.setdefault(
                "seed", int(row.key[:7], 16) + row.repeat + row.number * (row.tries > 1)
            )
        return body

    def _with_script(self, row: Row, body: Json) -> Json:
        wants = injected_errors.wants(row, self._traffic.slip_rate or 0)
        choice = {"tool_choice": body.get("tool_choice")}
        case = Case(id=row.id, server=self._cell.server, request=choice, wants=wants)
        wanted = script.script(
            case, formats.of(self._cell.model), self._session.thinks, self._session.adapter
        )
        room = {"max_tokens": script.room_for(wanted), "max_completion_tokens": None}
        return body | room | script.carrying(wanted, self._session.adapter)

    def _send(self, row: Row) -> Row:
        server, body, started = self._server, self._body(row), time.monotonic()
        if self._session.scripted and (reason := needs_media(body["messages"])):
            raise UsageError(f"{row.id}: {reason} Use a real model, or leave the request out.")
        sent = self._with_script(row, body) if self._session.scripted else body
        exchange, retries = self._post(sent)
        result = _result(server.without_secrets(exchange, body), bool(body.get("stream")))
        if result["status"] != 200 or result["flaws"]:
            self._raise_unless_an_answer(exchange, result["status"])
        timing = {
            "retries": retries,
            "milliseconds": round((time.monotonic() - started) * 1000),
            "at": datetime.datetime.now(datetime.UTC).isoformat(timespec="milliseconds"),
        }
        asked = {"request": server.redactor(body).value(body)}
        return row.model_copy(update=asked | result | timing)

    def _post(self, body: Json) -> tuple[Exchange, int]:
        """Post with retries, and return the last exchange and the number of retries."""
        server, retries, failed_tries = self._server, 0, 0
        seconds = self._traffic.timeout or max(REPLY_SECONDS, server.reply_seconds)
        url, answers = server.address(chat.PATH), self._answers
        while True:
            exchange = transport.post(
                url, body, server.headers, seconds, scripted=self._session.scripted
            )
            # A reply that has begun is never asked for again: that would hide a dropped stream.
            unreached = not (exchange.status or exchange.timed_out)
            if exchange.status == 429 and answers != self._answers and self._traffic.retries:
                failed_tries = 0  # other requests get through, so keep retrying
            if failed_tries == self._traffic.retries or not (
                unreached or exchange.status in TRY_AGAIN
            ):
                return exchange, retries
            answers = self._answers
            pause = pause_after(exchange, min(FIRST_PAUSE * 2**failed_tries, LONGEST_PAUSE))
            if self._stop.wait(pause):
                raise CouldNotRun("The server stopped answering in mid-run.")
            retries, failed_tries = retries + 1, failed_tries + 1

    def _raise_unless_an_answer(self, exchange: Exchange, status: int) -> None:
        if exchange.status in (401, 403):
            raise CouldNotRun(f"The server refuses us (HTTP {status}). Set ENGINEGATE_API_KEY.")
        if exchange.status == 429:
            raise CouldNotRun("The server kept answering HTTP 429. Lower --concurrency.")
        if not 400 <= status < 500 and self._server.died():
            raise CouldNotRun("The server died in mid-run.", tail(self._server.log()))


def _result(exchange: Exchange, streamed: bool) -> Json:
    reply = apis.read("chat", streamed, exchange)
    response = None
    if reply.status == 200 and "malformed-reply" not in reply.flaws:
        response = chat.completion(reply) if streamed else json.loads(exchange.body)
    return {
        "status": reply.status,
        "error": reply.error,
        "timed_out": exchange.timed_out,
        "connection_lost": exchange.connection_lost,
        "response": response,
        "flaws": reply.flaws,
    }
