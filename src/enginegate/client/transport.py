"""HTTP that records the bytes as they came, and is bounded in time and size."""

import contextlib
import http.client
import json
import socket
import time
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field

MOST_BYTES = 64 << 20
WAKING_BYTES = 16 << 10
USUAL_HEADERS = {"Content-Type": "application/json", "Connection": "close"}

Headers = dict[str, str]


class Exchange(BaseModel):
    model_config = ConfigDict(frozen=True)

    status: int = 0
    body: str = ""
    broken: str | None = None
    """Why the reply is missing or incomplete."""
    timed_out: bool = False
    seconds: float = Field(default=0, exclude=True)
    """Not recorded, so that the same replies make the same record."""


def get(url: str, headers: Headers | None = None, seconds: float = 10) -> Exchange:
    return _exchange("GET", url, None, headers or {}, seconds)


def post(
    url: str, body: object, headers: Headers, seconds: float, *, hang_up_after: int | None = None
) -> Exchange:
    """With `hang_up_after`, the client leaves once it has read so many bytes."""
    return _exchange("POST", url, json.dumps(body).encode(), headers, seconds, hang_up_after)


def _exchange(
    method: str,
    url: str,
    body: bytes | None,
    headers: Headers,
    seconds: float,
    hang_up_after: int | None = None,
) -> Exchange:
    address = urlsplit(url)
    secure = address.scheme == "https"
    connect = http.client.HTTPSConnection if secure else http.client.HTTPConnection
    connection = connect(address.netloc, timeout=seconds)
    started = time.monotonic()
    status, received, broken, timed_out = 0, bytearray(), None, False
    try:
        connection.request(method, address.path, body, USUAL_HEADERS | headers)
        wire, response = connection.sock, connection.getresponse()
        status = response.status
        if response.chunked and response.will_close and not (secure or hang_up_after):
            # Waking for each token costs more than reading it. The close wakes us at the end.
            with contextlib.suppress(OSError):
                wire.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, WAKING_BYTES)
        while chunk := response.read1(1 << 16):
            received += chunk
            if time.monotonic() > started + seconds:
                raise TimeoutError
            if len(received) > (hang_up_after or MOST_BYTES):
                broken = "the client hung up" if hang_up_after else "the reply had no end"
                break
        if response.length and not broken:
            broken = "the connection closed before the end of the reply"
    except TimeoutError:
        broken, timed_out = f"no whole reply in {seconds:g} s", True
    except (OSError, http.client.HTTPException) as error:
        broken = f"the connection failed: {type(error).__name__}"
    finally:
        connection.close()
    text, taken = received.decode(errors="replace"), time.monotonic() - started
    return Exchange(status=status, body=text, broken=broken, timed_out=timed_out, seconds=taken)
