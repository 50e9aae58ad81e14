"""HTTP that records the bytes as they came, and is bounded in time and size."""

import contextlib
import email.utils
import functools
import json
import re
import socket
import ssl
import threading
import time
import urllib.request
from collections.abc import Iterator
from typing import Any

import httpx2

from enginegate.model.exchange import Exchange
from enginegate.util.errors import CouldNotRun

MOST_BYTES = 64 << 20
WAKING_BYTES = 16 << 10
LONGEST_SECONDS = 1_000_000
USUAL_HEADERS = {
    "Accept-Encoding": "identity",
    "Content-Type": "application/json",
    "Connection": "close",
}

Headers = dict[str, str]

_DONE = re.compile(rb"[\r\n]data: ?\[DONE\](\r?\n){2}\Z")
_certificates = functools.cache(ssl.create_default_context)


def get(url: str, headers: Headers | None = None, seconds: float = 10) -> Exchange:
    return _exchange("GET", url, None, headers or {}, seconds)


def post(
    url: str,
    body: object,
    headers: Headers,
    seconds: float,
    *,
    hang_up_after: int | None = None,
    closes_at_once: bool = False,
) -> Exchange:
    """POST `body` as JSON. `seconds` is the timeout for the whole request.

    With `hang_up_after`, the client disconnects after reading that many bytes. `closes_at_once`
    says that the server is known to close the connection as soon as its reply has ended.
    """
    sent = json.dumps(body).encode()
    return _exchange("POST", url, sent, headers, seconds, hang_up_after, closes_at_once)


def _proxy(url: httpx2.URL) -> str | None:
    ours = url.scheme == "http" and url.host in ("127.0.0.1", "localhost", "::1")
    if ours or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    proxy = urllib.request.getproxies().get(url.scheme)
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


@contextlib.contextmanager
def _send(request: httpx2.Request, seconds: float) -> Iterator[httpx2.Response]:
    """Send a request with a total deadline. httpx2's own timeout restarts with each read."""
    with contextlib.ExitStack() as stack:
        sockets: list[socket.socket] = []

        def trace(event: str, info: dict[str, Any]) -> None:
            if event.endswith("connect_tcp.complete"):
                own = info["return_value"].get_extra_info("socket").dup()
                sockets.append(stack.enter_context(own))

        def cut() -> None:
            for each in sockets:
                with contextlib.suppress(OSError):
                    each.shutdown(socket.SHUT_RDWR)

        request.extensions = {"trace": trace, "timeout": httpx2.Timeout(seconds).as_dict()}
        timer = threading.Timer(seconds, cut)
        timer.daemon = True
        timer.start()
        stack.callback(timer.cancel)
        # Use the bare transport: an httpx2 client would keep cookies and decompress.
        try:
            transport = httpx2.HTTPTransport(verify=_certificates(), proxy=_proxy(request.url))
        except (ImportError, ValueError):
            raise CouldNotRun(
                f"{request.url.scheme}_proxy must be an http:// or https:// URL."
            ) from None
        yield stack.enter_context(transport).handle_request(request)


def _retry_after(header: str | None) -> float | None:
    """Convert a `Retry-After` header, which is seconds or a date, to seconds from now."""
    if header and re.fullmatch(r"[0-9]+(\.[0-9]+)?", header := header.strip()):
        return float(header)
    date = email.utils.parsedate_tz(header)
    return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else None


def _batch_socket_reads(response: httpx2.Response) -> None:
    """Make reads wait for `WAKING_BYTES` or the close, since a wake-up per token is costly."""
    with contextlib.suppress(OSError):
        wire = response.extensions["network_stream"].get_extra_info("socket")
        wire.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, WAKING_BYTES)


def _exchange(
    method: str,
    url: str,
    body: bytes | None,
    headers: Headers,
    seconds: float,
    hang_up_after: int | None = None,
    closes_at_once: bool = False,
) -> Exchange:
    started, seconds = time.monotonic(), min(seconds, LONGEST_SECONDS)
    status, received, broken, lost, retry_after = 0, bytearray(), None, False, None
    try:
        request = httpx2.Request(method, url, content=body, headers=USUAL_HEADERS | headers)
        with _send(request, seconds) as response:
            status, streamed = response.status_code, "Content-Length" not in response.headers
            retry_after = _retry_after(response.headers.get("Retry-After"))
            closes = closes_at_once and response.headers.get("Connection") == "close"
            if streamed and closes and not hang_up_after:
                _batch_socket_reads(response)
            for chunk in response.iter_raw():
                received += chunk
                if len(received) > (hang_up_after or MOST_BYTES):
                    broken = "the client hung up" if hang_up_after else "the reply was too long"
                    break
                # A proxy may hold the connection open after a stream's last event.
                if streamed and not closes_at_once and _DONE.search(received[-32:]):
                    break
    except (httpx2.TransportError, httpx2.InvalidURL, OSError, UnicodeError) as error:
        broken, lost = f"the connection failed: {type(error).__name__}", True
    taken = time.monotonic() - started
    if timed_out := taken >= seconds:
        broken, lost = f"no whole reply in {seconds:g} s", False
    return Exchange(
        status=status,
        body=received.decode(errors="replace"),
        broken=broken,
        timed_out=timed_out,
        connection_lost=lost,
        seconds=taken,
        retry_after=retry_after,
    )
