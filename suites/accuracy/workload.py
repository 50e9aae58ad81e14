"""The requests that the accuracy suite sends, with the user's overrides applied."""

import hashlib
import itertools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from enginegate.model.cases import Json, named
from enginegate.model.plan import Plan
from enginegate.model.traffic import MOST_NAMED_LINES, Traffic
from enginegate.util.errors import UsageError

from . import SUITE
from .request_file import Request, bundled_requests, read_requests

if TYPE_CHECKING:
    from enginegate.config.selection import Selection

MOST_REQUESTS = 2_000_000


def read(traffic: Traffic, on_bad: Callable[[str], None] = lambda line: None) -> Iterator[Request]:
    every = _of_files(traffic, on_bad) if traffic.requests else bundled_requests()
    for request in itertools.islice(every, traffic.limit):
        yield request._replace(body=_overridden(traffic, request))


def _of_files(traffic: Traffic, on_bad: Callable[[str], None]) -> Iterator[Request]:
    last = 0
    for name in traffic.requests:
        before = last
        for request in read_requests(Path(name), on_bad):
            last = before + request.number
            own = request.id != f"request-{request.number}"
            yield request._replace(number=last, id=request.id if own else f"request-{last}")


def _overridden(traffic: Traffic, request: Request) -> Json:
    given: Json = {"temperature": traffic.temperature, "max_tokens": traffic.max_tokens}
    body = request.body | {key: value for key, value in given.items() if value is not None}
    if traffic.max_tokens:
        body.pop("max_completion_tokens", None)
    if traffic.tool_choice and (tools := body.get("tools")):
        wanted = next(iter(request.answer[0])) if request.answer else None
        name = wanted or tools[0]["function"]["name"]
        body["tool_choice"] = named(name) if traffic.tool_choice == "named" else traffic.tool_choice
    if body.get("stream"):
        body["stream_options"] = {"include_usage": True} | (body.get("stream_options") or {})
    return body | traffic.extra_body


def counted(traffic: Traffic) -> Traffic:
    """Count and hash the requests, so that bad lines are reported before any engine starts."""
    if {"api_key", "authorization"} & {key.lower() for key in traffic.extra_body}:
        raise UsageError("--extra-body is recorded. Put the key in ENGINEGATE_API_KEY.")
    bad: list[str] = []
    content, count = hashlib.sha256(), 0
    for count, request in enumerate(read(traffic, bad.append), start=1):
        content.update(json.dumps(request).encode())
        if count > MOST_REQUESTS:
            raise UsageError(f"There are over {MOST_REQUESTS:,} requests. Give --limit.")
    shown = bad[:MOST_NAMED_LINES]
    if len(bad) > len(shown):
        shown.append(f"... and {len(bad) - len(shown):,} more bad lines.")
    if bad and not (traffic.skip_bad_lines and count):
        cure = ["Fix them, or go on without them with --skip-bad-lines."] * bool(count)
        raise UsageError("\n".join([*shown, *cure]))
    if not count:
        raise UsageError(f"{traffic.requests[0]}: holds no requests.")
    found = {"count": count, "digest": content.hexdigest()[:16], "bad_lines": tuple(bad)}
    return traffic.model_copy(update=found)


def configure(plan: Plan, selection: "Selection") -> Plan:
    given = selection.given_traffic
    real = any(not each.takes_scripts for each in plan.deployments())
    if SUITE not in plan.suites:
        unused = [name for name in given if not (name == "limit" and selection.replay)]
        if unused or selection.resume:
            flag = (unused or ["resume"])[0].replace("_", "-")
            raise UsageError(f"--{flag} is for the accuracy suite. Add --suite accuracy.")
        return plan.model_copy(update={"traffic": None})
    if "requests" in given:
        given["requests"] = list(map(str, given["requests"]))
    if given.pop("no_early_stop", False):
        given["early_stop"] = False
    if selection.tool_choice:
        given["tool_choice"] = selection.tool_choice
    traffic = Traffic.model_validate(dict(plan.traffic or {}) | given)
    if not real and traffic.slip_rate is None:
        raise UsageError(
            "The accuracy suite needs a real model: give --weights MODEL, or a URL. "
            "To try it on the scripted model, set a rate of invalid calls with --slip-rate."
        )
    # Only the grid can say that `strict` did turn the constraint on and off.
    suites = dict.fromkeys([*plan.suites, *["enforcement"] * traffic.constraint_cost])
    return plan.model_copy(update={"traffic": counted(traffic), "suites": tuple(suites)})
