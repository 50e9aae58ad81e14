"""Hiding secrets that a server echoes, without changing how its reply is judged.

Only the strings of a reply are searched, so its shape and its numbers stay as they came.
"""

import base64
import html
import json
import re
import string
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote

from enginegate.util.secrets import HIDDEN, SHORTEST

# A match of this many consecutive characters counts as a leak: servers often echo only a part.
TELLING_LENGTH = 12
API_WORDS = (
    "choices message content reasoning_content assistant tool_calls function arguments "
    "finish_reason length top_logprobs usage prompt_tokens completion_tokens total_tokens"
)
_LOWER_CASE = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_EVENT_DATA = re.compile(r"(?:^|(?<=[\r\n]))(data: ?)([^\r\n]*)")

Slot = tuple[Any, Any]
"""A list or dict, and an index into it."""


def _spellings(secret: str) -> Iterator[str]:
    yield from (secret, quote(secret, safe=""), html.escape(secret))
    yield json.dumps(secret)[1:-1].replace("/", "\\/")
    for start in range(3) if len(secret) >= TELLING_LENGTH else ():
        part = secret.encode(errors="replace")[start:]
        yield base64.b64encode(part[: len(part) // 3 * 3]).decode()


class Redactor:
    def __init__(self, secrets: Iterable[str], request: object = None) -> None:
        """A short secret that also occurs in `request` is an ordinary word, and is not hidden."""
        own = [secret for secret in secrets if len(secret) >= SHORTEST]
        asked = json.dumps(request) if any(len(each) < TELLING_LENGTH for each in own) else ""
        parts = {
            spelling[start : start + TELLING_LENGTH].translate(_LOWER_CASE)
            for secret in own
            if len(secret) >= TELLING_LENGTH or secret.lower() not in asked.lower()
            for spelling in _spellings(secret)
            for start in range(max(len(spelling) - TELLING_LENGTH, 0) + 1)
        }
        self._parts = [part for part in parts if part not in API_WORDS]

    def text(self, text: str) -> str:
        return self._pieces([text])[0]

    def value(self, value: Any) -> Any:
        """Return a JSON value with its secrets hidden, without modifying the original."""
        if not self._parts:
            return value
        copy = [json.loads(json.dumps(value))]
        self._hide_in(copy)
        return copy[0]

    def body(self, body: str) -> str:
        """Hide secrets in a JSON, event-stream or text body. A body with none is unchanged."""
        if not self._parts:
            return body
        try:
            whole = [json.loads(body)]
            return json.dumps(whole[0]) if self._hide_in(whole) else body
        except (ValueError, RecursionError):
            # `parts` cycles through: text between events, the `data:` prefix, the event's data.
            parts = _EVENT_DATA.split(body)
        events = {at: event for at in range(2, len(parts), 3) if (event := _event(parts[at]))}
        changed = self._hide_in(list(events.values()))
        for at, part in enumerate(parts):
            if at not in events:
                parts[at] = self.text(part)
            elif changed:
                parts[at] = json.dumps(events[at])
        return "".join(parts)

    def _hide_in(self, values: list[Any]) -> bool:
        """Hide secrets in place, and return whether anything changed.

        A stream splits a secret across events, so the strings of each field are searched joined.
        """
        fields: dict[tuple[str, ...], list[Slot]] = defaultdict(list)
        objects: list[dict[str, Any]] = []
        _collect(values, (), fields, objects)
        changed = False
        for slots in fields.values():
            pieces = [holder[index] for holder, index in slots]
            for (holder, index), hidden in zip(slots, self._pieces(pieces), strict=True):
                changed |= hidden != holder[index]
                holder[index] = hidden
        for name in {name for each in objects for name in each}:
            if len(name) >= TELLING_LENGTH and (hidden := self.text(name)) != name:
                changed = True
                for each in (each for each in objects if name in each):
                    each[hidden] = each.pop(name)
        for each in objects if changed else ():
            if "logprob" in each:
                each.pop("bytes", None)  # the same token again, as numbers
        return changed

    def _pieces(self, pieces: list[str]) -> list[str]:
        text, secret = "".join(pieces).translate(_LOWER_CASE), set[int]()
        for part in (part for part in self._parts if part in text):
            for found in re.finditer(re.escape(part), text):
                secret.update(range(*found.span()))
        if not secret:
            return pieces
        hidden, start = [], 0
        for piece in pieces:
            kept = (
                character if at not in secret else HIDDEN * (at - 1 not in secret)
                for at, character in enumerate(piece, start)
            )
            hidden.append("".join(kept))
            start += len(piece)
        return hidden


def _event(data: str) -> dict[str, Any] | None:
    try:
        event = json.loads(data)
    except (ValueError, RecursionError):
        return None
    return event if isinstance(event, dict) else None


def _collect(
    holder: Any,
    path: tuple[str, ...],
    fields: dict[tuple[str, ...], list[Slot]],
    objects: list[dict[str, Any]],
) -> None:
    if isinstance(holder, dict):
        objects.append(holder)
    for index, item in holder.items() if isinstance(holder, dict) else enumerate(holder):
        below = (*path, index) if isinstance(index, str) else path
        if isinstance(item, str):
            fields[below].append((holder, index))
        elif isinstance(item, dict | list):
            _collect(item, below, fields, objects)
