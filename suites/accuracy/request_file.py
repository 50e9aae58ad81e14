"""Requests for the accuracy suite, read as a stream.

A file holds chat-completions bodies, bare (K2-Vendor-Verifier) or under `body` or `request`
(OpenAI batches, logs), or BFCL questions. The bundled set is YAML.
"""

import contextlib
import functools
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from enginegate.model.cases import Json
from enginegate.parsing import json_text
from enginegate.parsing.document import Document
from enginegate.util.errors import UsageError
from enginegate.util.files import bundled

from . import bfcl

WRAPPERS = ("body", "request", "request_body")
# What a client's log may hold beside the body. Some of it is secret.
NOT_SENT = ("model", "api_key", "headers", "extra_headers", "extra_body", "kv_transfer_params")


class Request(NamedTuple):
    id: str
    number: int
    body: Json
    answer: list[Json] | None = None
    """The right calls, each as {tool: {parameter: accepted values}}. None: not known."""


def read_requests(path: Path, on_bad: Callable[[str], None]) -> Iterator[Request]:
    answers = functools.cache(lambda: bfcl.answers(path))
    for value in json_text.stream(path):
        try:
            if value.fault:
                raise ValueError(value.fault)
            request = _request(value.data, value.number, answers)
        except ValueError as error:
            on_bad(f"{value.where}: {error}")
        else:
            yield request


def _request(data: Any, number: int, answers: Callable[[], dict[str, list[Json]]]) -> Request:
    if not isinstance(data, dict):
        raise ValueError("is not a request. Each must be a JSON object.")
    id = str(data.get("custom_id") or data.get("id") or f"request-{number}")
    if "question" in data:
        answer = [] if "irrelevance" in id else answers().get(id)
        return Request(id, number, body_of(bfcl.body(data)), answer)
    if "ground_truth" in data:
        raise ValueError(
            "is a BFCL answer. Give the questions; their answers are found beside them."
        )
    return Request(id, number, body_of(data))


def body_of(data: Json) -> Json:
    """Extract the chat-completions body to send. Raises ValueError if there is no valid one."""
    body: Any = next((data[key] for key in WRAPPERS if key in data), data)
    if isinstance(body, str):
        with contextlib.suppress(ValueError, RecursionError):
            body = json.loads(body)
    messages = body.get("messages") if isinstance(body, dict) else None
    if not (isinstance(messages, list) and messages and all(map(_has_role, messages))):
        raise ValueError("a chat-completions request needs `messages`, each with a `role`.")
    if not isinstance(tools := body.get("tools") or [], list) or not all(map(_is_tool, tools)):
        raise ValueError('each of `tools` must be {"type": "function", "function": {"name": ...}}.')
    choice = body.get("tool_choice")
    if choice not in (None, "none", "auto", "required") and not isinstance(choice, dict):
        raise ValueError(f"tool_choice {choice!r} is not none, auto, required or a tool.")
    if isinstance(choice, dict) and "function" in choice and not _is_tool(choice):
        raise ValueError('a named tool_choice is {"type": "function", "function": {"name": ...}}.')
    for holder, key in ((body, "stream_options"), (choice, "allowed_tools")):
        if isinstance(holder, dict) and not isinstance(holder.get(key) or {}, dict):
            raise ValueError(f"`{key}` must be a JSON object.")
    extra = body.get("extra_body") if isinstance(body.get("extra_body"), dict) else {}
    sent = {key: value for key, value in (body | extra).items() if key not in NOT_SENT}
    # K2-Vendor-Verifier's samples call the system role `_input`.
    sent["messages"] = [m | {"role": "system"} if m["role"] == "_input" else m for m in messages]
    return sent


def _has_role(message: Any) -> bool:
    return isinstance(message, dict) and isinstance(message.get("role"), str)


def _is_tool(tool: Any) -> bool:
    function = tool.get("function") if isinstance(tool, dict) else None
    return isinstance(function, dict) and isinstance(function.get("name"), str)


@functools.cache
def bundled_requests() -> list[Request]:
    """Return the bundled requests, interleaving the files so that `--limit` keeps variety."""
    placed = []
    for path in sorted((bundled("fixtures") / "requests").glob("*.yaml")):
        file = Document.read(path).data
        tools = [{"type": "function", "function": tool} for tool in file["tools"]]
        for turn, each in enumerate(file["requests"]):
            said = each.get("messages") or [{"role": "user", "content": each["user"]}]
            messages = [{"role": "system", "content": file["system"]}, *said]
            body = {"messages": messages, "tools": tools, "temperature": 0}
            placed.append((turn, f"{path.stem}-{each['id']}", body, each.get("answer")))
    if not placed:
        raise UsageError("The bundled requests are missing. Install enginegate again.")
    return [
        Request(id, number, body, answer)
        for number, (_, id, body, answer) in enumerate(sorted(placed), start=1)
    ]
