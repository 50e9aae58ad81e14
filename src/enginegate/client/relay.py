"""A proxy on loopback that can change each request's body. Replies pass through byte for byte."""

import contextlib
import json
import select
import socket
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import urlsplit

from enginegate.model.cases import Json

Rewrite = Callable[[str, Json], Json]
"""Maps a request's path and body to the body that is forwarded."""
_OWN_HEADERS = ("connection", "content-length", "transfer-encoding", "expect")


class Relay(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target: str, rewrite: Rewrite) -> None:
        super().__init__(("127.0.0.1", 0), _Forwarder)
        address = urlsplit(target)
        self.target, self.rewrite = (address.hostname, address.port or 80), rewrite
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Forwarder(BaseHTTPRequestHandler):
    server: Relay
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *arguments: Any) -> None:
        pass

    def _body(self) -> bytes:
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        body = b""
        while size := int(self.rfile.readline().partition(b";")[0], 16):
            body += self.rfile.read(size + len(b"\r\n"))[:size]
        self.rfile.readline()
        return body

    def _forward(self) -> None:
        body, parsed = self._body(), None
        with contextlib.suppress(ValueError):  # the engine answers a bad body itself
            parsed = json.loads(body)
        if isinstance(parsed, dict):
            rewritten = self.server.rewrite(urlsplit(self.path).path, parsed)
            body = body if rewritten is parsed else json.dumps(rewritten).encode()
        kept = (f"{k}: {v}" for k, v in self.headers.items() if k.lower() not in _OWN_HEADERS)
        head = [self.requestline, *kept, f"Content-Length: {len(body)}", "Connection: close"]
        self.close_connection = True
        # If either side disconnects, just close the other connection.
        with contextlib.suppress(OSError), socket.create_connection(self.server.target) as engine:
            engine.sendall("\r\n".join([*head, "", ""]).encode("latin-1") + body)
            while True:
                if self.connection in select.select([engine, self.connection], [], [])[0]:
                    if not self.connection.recv(1 << 16):
                        return
                elif chunk := engine.recv(1 << 16):
                    self.wfile.write(chunk)
                else:
                    return

    do_GET = do_POST = do_PUT = do_DELETE = do_HEAD = do_OPTIONS = _forward
