"""The other ends of `traffic_speed.py`: two clients to compare with, and an instant server."""

import asyncio
import http.client
import json
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any


def bare(url: str, requests: str, concurrency: str) -> None:
    """Sends each line as it stands, and reads the reply without looking at it."""

    def send(line: bytes) -> None:
        connection = http.client.HTTPConnection(url.removeprefix("http://"), timeout=600)
        connection.request(
            "POST", "/v1/chat/completions", line, {"Content-Type": "application/json"}
        )
        if b"[DONE]" not in connection.getresponse().read():
            raise SystemExit("a stream did not end")
        connection.close()

    with ThreadPoolExecutor(int(concurrency)) as threads:
        list(threads.map(send, Path(requests).read_bytes().splitlines()))


def official(url: str, requests: str, concurrency: str) -> None:
    """Joins the arguments of each stream, and does no more."""
    import openai

    client = openai.OpenAI(base_url=f"{url}/v1", api_key="unused")

    def send(line: bytes) -> Any:
        body, arguments = json.loads(line), ""
        extra = {"kv_transfer_params": body.pop("kv_transfer_params")}
        for chunk in client.chat.completions.create(**body, extra_body=extra):
            for call in chunk.choices[0].delta.tool_calls or ():
                arguments += call.function.arguments or ""
        return json.loads(arguments)

    with ThreadPoolExecutor(int(concurrency)) as threads:
        list(threads.map(send, Path(requests).read_bytes().splitlines()))


def server() -> None:
    call = {"index": 0, "id": "1", "function": {"name": "save", "arguments": '{"text": "x"}'}}
    choice = {"index": 0, "delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}
    stream = f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n"

    async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        head = (await reader.readuntil(b"\r\n\r\n")).lower()
        length = head.partition(b"content-length:")[2].partition(b"\r\n")[0]
        await reader.readexactly(int(length or 0))
        body = stream if length else json.dumps({"data": [{"id": "instant"}]})
        writer.write(f"HTTP/1.1 200 OK\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
        writer.close()

    async def serve() -> None:
        listening = await asyncio.start_server(answer, "127.0.0.1", 0, backlog=256)
        print(f"http://127.0.0.1:{listening.sockets[0].getsockname()[1]}", flush=True)
        await listening.serve_forever()

    asyncio.run(serve())


if __name__ == "__main__":
    roles: dict[str, Any] = {"bare": bare, "official": official, "server": server}
    roles[sys.argv[1]](*sys.argv[2:])
