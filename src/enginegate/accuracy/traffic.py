"""Which requests the accuracy suite sends, and how."""

import hashlib
import itertools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Literal

from pydantic import Field, JsonValue

from enginegate.cases import Json, named
from enginegate.errors import UsageError
from enginegate.inputs.model import Names, Written
from enginegate.inputs.request_file import Request, bundled_requests, read_requests

SUITE = "accuracy"
MOST_NAMED_LINES = 10
MOST_REQUESTS = 2_000_000

Arm = Literal["sent", "on", "off"]


class TrafficEntry(Written):
    """The settings of the accuracy suite."""

    requests: Names = ()
    """Files of requests. Left out: the bundled set."""
    limit: int | None = Field(default=None, ge=1)
    """Take only the first so many."""
    repeats: int = Field(default=1, ge=1, le=100)
    margin: float = Field(default=3, gt=0, lt=100)
    """A pass excludes a drop of so many points."""
    early_stop: bool = True
    tool_choice: Literal["auto", "required", "named"] | None = None
    """Replaces that of each request, as `temperature`, `max_tokens` and `extra_body` do."""
    temperature: float | None = Field(default=None, ge=0, allow_inf_nan=False)
    max_tokens: int | None = Field(default=None, ge=1)
    extra_body: dict[str, JsonValue] = {}
    concurrency: int | None = Field(default=None, ge=1, le=1024)
    retries: int = Field(default=3, ge=0, le=20)
    timeout: float | None = Field(default=None, gt=0)
    """Seconds for one reply."""
    constraint_cost: bool = False
    """Also send each request with `strict` true, and with `strict` false."""
    slip_rate: float | None = Field(default=None, ge=0, le=100)
    """The percentage of requests on which the scripted model wants an invalid call."""
    skip_bad_lines: bool = False


class Traffic(TrafficEntry):
    count: int = 0
    digest: str = ""
    bad_lines: tuple[str, ...] = ()

    @property
    def arms(self) -> tuple[Arm, ...]:
        return ("sent", "on", "off") if self.constraint_cost else ("sent",)

    @property
    def to_send(self) -> int:
        return self.count * self.repeats * len(self.arms)

    @property
    def sampling(self) -> Json:
        """What changes a reply, and is no part of a request's key."""
        chosen = {"temperature", "max_tokens", "extra_body", "slip_rate"}
        return self.model_dump(include=chosen, exclude_defaults=True)

    def may_stop_on(self, evidence: str) -> bool:
        """A scripted model costs nothing, and the constraint's cost is measured on all requests."""
        return self.early_stop and not self.constraint_cost and evidence != "scripted"

    def read(self, on_bad: Callable[[str], None] = lambda line: None) -> Iterator[Request]:
        every = self._of_files(on_bad) if self.requests else bundled_requests()
        for request in itertools.islice(every, self.limit):
            yield request._replace(body=self._overridden(request))

    def _of_files(self, on_bad: Callable[[str], None]) -> Iterator[Request]:
        last = 0
        for name in self.requests:
            before = last
            for request in read_requests(Path(name), on_bad):
                last = before + request.number
                own = request.id != f"request-{request.number}"
                yield request._replace(number=last, id=request.id if own else f"request-{last}")

    def _overridden(self, request: Request) -> Json:
        given: Json = {"temperature": self.temperature, "max_tokens": self.max_tokens}
        body = request.body | {key: value for key, value in given.items() if value is not None}
        if self.max_tokens:
            body.pop("max_completion_tokens", None)
        if self.tool_choice and (tools := body.get("tools")):
            wanted = next(iter(request.answer[0])) if request.answer else None
            name = wanted or tools[0]["function"]["name"]
            body["tool_choice"] = named(name) if self.tool_choice == "named" else self.tool_choice
        if body.get("stream"):
            body["stream_options"] = {"include_usage": True} | (body.get("stream_options") or {})
        return body | self.extra_body

    def counted(self) -> "Traffic":
        """Reads every line now, so that a bad one is named before any engine starts."""
        if {"api_key", "authorization"} & {key.lower() for key in self.extra_body}:
            raise UsageError("--extra-body is recorded. Put the key in ENGINEGATE_API_KEY.")
        bad: list[str] = []
        content, count = hashlib.sha256(), 0
        for count, request in enumerate(self.read(bad.append), start=1):
            content.update(json.dumps(request).encode())
            if count > MOST_REQUESTS:
                raise UsageError(f"There are over {MOST_REQUESTS:,} requests. Give --limit.")
        shown = bad[:MOST_NAMED_LINES]
        if len(bad) > len(shown):
            shown.append(f"... and {len(bad) - len(shown):,} more bad lines.")
        if bad and not (self.skip_bad_lines and count):
            cure = ["Mend them, or go on without them with --skip-bad-lines."] * bool(count)
            raise UsageError("\n".join([*shown, *cure]))
        if not count:
            raise UsageError(f"{self.requests[0]}: holds no requests.")
        found = {"count": count, "digest": content.hexdigest()[:16], "bad_lines": tuple(bad)}
        return self.model_copy(update=found)
