"""Two ways to send a request. Each yields the response, and cuts it off at a deadline."""

import contextlib
import functools
import http.client
import socket
import ssl
import threading
import urllib.request
from collections.abc import Iterator
from typing import Any, NamedTuple

import httpx2

from enginegate.util.errors import CouldNotRun

WAKING_BYTES = 16 << 10
FAILURES = (
    httpx2.TransportError,
    httpx2.InvalidURL,
    http.client.HTTPException,
    OSError,
    UnicodeError,
)

_certificates = functools.cache(ssl.create_default_context)


class Response(NamedTuple):
    status: int
    headers: httpx2.Headers
    chunks: Iterator[bytes]


@contextlib.contextmanager
def _deadline(seconds: float) -> Iterator[list[socket.socket]]:
    """Shut down the sockets put in this list. Their own time-outs restart with each byte."""
    sockets: list[socket.socket] = []

    def cut() -> None:
        for each in sockets:
            with contextlib.suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)

    timer = threading.Timer(seconds, cut)
    timer.daemon = True
    timer.start()
    try:
        yield sockets
    finally:
        timer.cancel()
        for each in sockets:
            each.close()


def _proxy(url: httpx2.URL) -> str | None:
    local = url.scheme == "http" and url.host in ("127.0.0.1", "localhost", "::1")
    if local or urllib.request.proxy_bypass(url.netloc.decode()):
        return None
    proxy = urllib.request.getproxies().get(url.scheme)
    return proxy if not proxy or "://" in proxy else f"http://{proxy}"


@contextlib.contextmanager
def to_any_server(request: httpx2.Request, seconds: float) -> Iterator[Response]:
    try:
        # Not a client, which would keep cookies.
        transport = httpx2.HTTPTransport(verify=_certificates(), proxy=_proxy(request.url))
    except (ImportError, ValueError):
        scheme = request.url.scheme
        raise CouldNotRun(f"{scheme}_proxy must be an http:// or https:// URL.") from None
    with transport, _deadline(seconds) as sockets:

        def trace(event: str, info: dict[str, Any]) -> None:
            if event.endswith("connect_tcp.complete"):
                sockets.append(info["return_value"].get_extra_info("socket").dup())

        request.extensions = {"trace": trace, "timeout": httpx2.Timeout(seconds).as_dict()}
        response = transport.handle_request(request)
        yield Response(response.status_code, response.headers, response.iter_raw())


@contextlib.contextmanager
def to_scripted_server(
    request: httpx2.Request, seconds: float, *, in_bulk: bool
) -> Iterator[Response]:
    """Such a server shares our cores, and `http.client` needs far less CPU than httpx2."""
    connection = http.client.HTTPConnection(request.url.host, request.url.port, timeout=seconds)
    with contextlib.closing(connection), _deadline(seconds) as sockets:
        connection.connect()
        sockets.append(connection.sock.dup())
        connection.request(request.method, request.url.path, request.content, dict(request.headers))
        with connection.getresponse() as response:
            if in_bulk and response.chunked and response.will_close:
                # Waking for each token costs more than reading it. The close wakes us at the end.
                with contextlib.suppress(OSError):
                    sockets[0].setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, WAKING_BYTES)

            def chunks() -> Iterator[bytes]:
                yield from iter(functools.partial(response.read1, 1 << 16), b"")
                if response.length:
                    raise http.client.IncompleteRead(b"")

            yield Response(response.status, httpx2.Headers(response.getheaders()), chunks())
