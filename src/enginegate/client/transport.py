"""HTTP that records the bytes as they came, and is bounded in time and size."""

import email.utils
import json
import re
import time
from collections.abc import Callable

import httpx2

from enginegate.client import connections
from enginegate.model.exchange import Exchange

MOST_BYTES = 64 << 20
LONGEST_SECONDS = 1_000_000
USUAL_HEADERS = {
    "Accept-Encoding": "identity",
    "Content-Type": "application/json",
    "Connection": "close",
}

Headers = dict[str, str]

# Of other headers only the name is kept, since a value may be a cookie or a token.
_SAFE_HEADER = re.compile(r"content-type|cache-control|access-control-|x-request-id")
_DONE = re.compile(rb"[\r\n]data: ?\[DONE\](\r?\n){2}\Z")


def get(url: str, headers: Headers | None = None, seconds: float = 10) -> Exchange:
    return send("GET", url, None, headers or {}, seconds)


def post(
    url: str,
    body: object,
    headers: Headers,
    seconds: float,
    *,
    hang_up_after: int | None = None,
    scripted: bool = False,
) -> Exchange:
    """POST `body` as JSON. `seconds` is the timeout for the whole request.

    With `hang_up_after`, the client disconnects after reading that many bytes. Pass `scripted`
    for a server that we started with the scripted model.
    """
    sent = json.dumps(body).encode()
    return send("POST", url, sent, headers, seconds, hang_up_after=hang_up_after, scripted=scripted)


def _retry_after(header: str | None) -> float | None:
    """Convert a `Retry-After` header, which is seconds or a date, to seconds from now."""
    if header and re.fullmatch(r"[0-9]+(\.[0-9]+)?", header := header.strip()):
        return float(header)
    date = email.utils.parsedate_tz(header)
    return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else None


def send(
    method: str,
    url: str,
    body: bytes | None,
    headers: Headers,
    seconds: float,
    *,
    hang_up_after: int | None = None,
    scripted: bool = False,
    keep_headers: bool = False,
    instead: Callable[[], Exchange] | None = None,
) -> Exchange:
    """`instead` is called before hanging up, while the request still runs, for the result."""
    kept: Headers = {}
    started, seconds = time.monotonic(), min(seconds, LONGEST_SECONDS)
    status, received, broken, lost, retry_after = 0, bytearray(), None, False, None
    try:
        request = httpx2.Request(method, url, content=body, headers=USUAL_HEADERS | headers)
        with (
            connections.to_scripted_server(request, seconds, in_bulk=not hang_up_after)
            if scripted
            else connections.to_any_server(request, seconds)
        ) as response:
            status, streamed = response.status, "Content-Length" not in response.headers
            retry_after = _retry_after(response.headers.get("Retry-After"))
            if keep_headers:
                kept = {k: v if _SAFE_HEADER.match(k) else "" for k, v in response.headers.items()}
            hang_up_after = hang_up_after if status == 200 else None  # an error is read whole
            for chunk in response.chunks:
                received += chunk
                if len(received) > (hang_up_after or MOST_BYTES):
                    if instead and status == 200:
                        return instead()
                    broken = "the client hung up" if hang_up_after else "the reply was too long"
                    break
                # A proxy may hold the connection open after a stream's last event.
                if streamed and not scripted and _DONE.search(received[-32:]):
                    break
    except connections.FAILURES as error:
        broken, lost = f"the connection failed: {type(error).__name__}", True
    taken = time.monotonic() - started
    if timed_out := taken >= seconds:
        broken, lost = f"no whole reply in {seconds:g} s", False
    return Exchange(
        status=status,
        body=received.decode(errors="replace"),
        headers=kept,
        broken=broken,
        timed_out=timed_out,
        connection_lost=lost,
        seconds=taken,
        retry_after=retry_after,
    )
