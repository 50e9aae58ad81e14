"""HTTP that records the bytes as they came, and is bounded in time and size."""

import base64
import contextlib
import email.utils
import http.client
import io
import json
import re
import socket
import time
import urllib.request
from typing import Any
from urllib.parse import SplitResult, unquote, urlsplit

from enginegate.model.exchange import CONNECTION_LOST, TIMED_OUT, Exchange

MOST_BYTES = 64 << 20
WAKING_BYTES = 16 << 10
LONGEST_SECONDS = 1_000_000
USUAL_HEADERS = {"Content-Type": "application/json", "Connection": "close"}

Headers = dict[str, str]


_DONE = re.compile(rb"[\r\n]data: ?\[DONE\](\r?\n){2}\Z")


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
    """`seconds` is for the whole request.

    With `hang_up_after`, the client leaves once it has read so many bytes. `closes_at_once` says
    that the server is known to close the connection as soon as its reply has ended.
    """
    sent = json.dumps(body).encode()
    return _exchange("POST", url, sent, headers, seconds, hang_up_after, closes_at_once)


class _UntilDeadline(io.RawIOBase):
    """A socket's own time-out starts again with each byte that arrives."""

    def __init__(self, wire: socket.socket, deadline: float) -> None:
        self._wire, self._deadline = wire, deadline
        self._file = wire.makefile("rb", buffering=0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise TimeoutError
        self._wire.settimeout(left)
        return self._file.readinto(buffer)

    def close(self) -> None:
        self._file.close()
        super().close()


def _proxy(address: SplitResult) -> SplitResult | None:
    ours = address.scheme == "http" and address.hostname in ("127.0.0.1", "localhost", "::1")
    if ours or urllib.request.proxy_bypass(address.netloc):
        return None
    proxy = urllib.request.getproxies().get(address.scheme)
    return urlsplit(proxy if "://" in proxy else f"http://{proxy}") if proxy else None


def _connection(url: str, seconds: float) -> tuple[http.client.HTTPConnection, str, Headers]:
    """With the target to ask for on it, and the headers that a proxy needs."""
    address, deadline = urlsplit(url), time.monotonic() + seconds
    secure, proxy = address.scheme == "https", _proxy(address)
    connect = http.client.HTTPSConnection if secure else http.client.HTTPConnection
    connection = connect((proxy or address).netloc.rpartition("@")[2], timeout=seconds)

    class Response(http.client.HTTPResponse):
        def __init__(self, wire: socket.socket, *rest: Any, **options: Any) -> None:
            super().__init__(wire, *rest, **options)
            usual, self.fp = self.fp, io.BufferedReader(_UntilDeadline(wire, deadline))
            usual.close()

    connection.response_class = Response
    login: Headers = {}
    if proxy and proxy.username:
        pair = unquote(f"{proxy.username}:{proxy.password or ''}").encode()
        login = {"Proxy-Authorization": f"Basic {base64.b64encode(pair).decode()}"}
    if proxy and secure:
        connection.set_tunnel(address.netloc, headers=login)
    return (connection, url, login) if proxy and not secure else (connection, address.path, {})


def _retry_after(header: str | None) -> float | None:
    """The header holds seconds or a date."""
    if header and re.fullmatch(r"[0-9]+(\.[0-9]+)?", header := header.strip()):
        return float(header)
    date = email.utils.parsedate_tz(header)
    return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else None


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
    connection, target, for_the_proxy = _connection(url, seconds)
    status, received, broken, timed_out, retry_after = 0, bytearray(), None, False, None
    try:
        connection.request(method, target, body, USUAL_HEADERS | for_the_proxy | headers)
        wire = connection.sock
        with connection.getresponse() as response:
            status, retry_after = response.status, _retry_after(response.getheader("Retry-After"))
            if closes_at_once and response.chunked and response.will_close and not hang_up_after:
                # Waking for each token costs more than reading it. The close wakes us at the end.
                with contextlib.suppress(OSError):
                    wire.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, WAKING_BYTES)
            while chunk := response.read1(1 << 16):
                received += chunk
                if len(received) > (hang_up_after or MOST_BYTES):
                    broken = "the client hung up" if hang_up_after else "the reply had no end"
                    break
                # A proxy may hold the connection open after a stream's last event.
                if not closes_at_once and response.length is None and _DONE.search(received[-32:]):
                    break
            if response.length and not broken:
                broken = f"{CONNECTION_LOST} closed before the end of the reply"
    except TimeoutError:
        broken, timed_out = f"{TIMED_OUT} in {seconds:g} s", True
    except (OSError, UnicodeError, http.client.HTTPException) as error:
        broken = f"{CONNECTION_LOST} failed: {type(error).__name__}"
    finally:
        connection.close()
    return Exchange(
        status=status,
        body=received.decode(errors="replace"),
        broken=broken,
        timed_out=timed_out,
        seconds=time.monotonic() - started,
        retry_after=retry_after,
    )
