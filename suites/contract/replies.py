"""A raw reply as facts: the value of each field, by its path."""

import contextlib
import functools
import itertools
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from enginegate.model.exchange import Exchange
from enginegate.model.records import without_dates
from enginegate.model.reply import Reply, events
from enginegate.util.hashing import digest

from . import noise
from .table import Facts

IN_EVENT = " > "
"""Stands between the type of an event and the path of a field in it."""
LONGEST = 160
TOO_LONG = "maximum context length"
LAST_IDS = 12
PROMPT_IDS = re.compile(r"^tokens$|prompt_token_ids$")
CHOICE = re.compile(r"^choices\[(\d+)\]")
DEEPEST = 12
_ENCODER = json.JSONEncoder(ensure_ascii=False)
DELTA_TEXT = re.compile(
    r"(delta(\.(content|reasoning|reasoning_content|text|thinking))?|\]\.text)$"
)
FAILURES = ("error", "response.failed")
# For each API: the list that every reply has, and the events that close a stream.
SHAPES = {
    "chat": ("choices", {"[DONE]"}),
    "completions": ("choices", {"[DONE]"}),
    "responses": ("output", {"response.completed", "response.incomplete"}),
    "messages": ("content", {"message_stop"}),
}
GENERATED_TEXT = re.compile(r"[. ](content|text|delta|reasoning|reasoning_content|thinking)$")


class Shown(str):
    """A description of a value, which is not put in quotes."""

    __slots__ = ()


def _is_stream(exchange: Exchange) -> bool:
    return "event-stream" in exchange.headers.get("content-type", "")


@functools.lru_cache(maxsize=4)
def _events(body: str) -> list[Any]:
    return list(events(body))


def status(exchange: Exchange) -> str:
    """Return the HTTP status, or that of a stream's error event, or 0 if the reply broke off."""
    if exchange.broken:
        return "0"
    with contextlib.suppress(ValueError, RecursionError):
        for event in (
            _events(exchange.body) if _is_stream(exchange) and "error" in exchange.body else ()
        ):
            if isinstance(event, dict) and (event.get("error") or event.get("type") in FAILURES):
                failed = Reply()
                failed.fail(event.get("error") or event)
                return f"{failed.status} in a stream"
        if exchange.status == 200 and '"failed"' in exchange.body:
            body = json.loads(exchange.body)
            if isinstance(body, dict) and body.get("status") == "failed":
                return "500 in the body"
    return str(exchange.status)


def flaw(exchange: Exchange, api: str, *, stream: bool) -> str | None:
    """Return the kind of fault, if a reply with HTTP 200 is not one of this API's at all."""
    key, closing = SHAPES[api]
    try:
        if stream or _is_stream(exchange):
            kinds = {kind for event in _events(exchange.body) for kind in _kinds(event)}
            return None if kinds & closing else "stream-unfinished"
        return None if isinstance(json.loads(exchange.body)[key], list) else "malformed-reply"
    except (ValueError, LookupError, TypeError, RecursionError):
        return "malformed-reply"


def facts(exchange: Exchange, *, values: bool) -> Facts:
    """Without `values`, only names and types are kept, as for a real model."""
    found, streamed = {}, _is_stream(exchange)
    for name, value in exchange.headers.items():
        if not noise.HEADERS.fullmatch(name) and (values or name == "content-type"):
            found[f"header {name}"] = noise.RANDOM.sub("*", value) or "set"
    try:
        fields = _of_stream(exchange.body, found, values) if streamed else _of_body(exchange.body)
    except (ValueError, RecursionError):
        return found | {"reply body": "not JSON"}
    if "stream" in status(exchange):  # what comes before an error event is of no use to a client
        errors = {path: seen for path, seen in fields.items() if "error" in path}
        return {
            f"reply {path}": _summary(path, _typed(seen), False) for path, seen in errors.items()
        }
    found |= _shared_ids(fields) if values else {}
    # Clients look for these words to tell that a conversation has become too long.
    if any(TOO_LONG in str(each) for each in fields.get("error.message", ())):
        found["wording"] = TOO_LONG
    for path, seen in fields.items():
        if values or (exchange.status != 200 and noise.ERROR_KIND.search(path)):
            found[f"reply {path}"] = _summary(path, _typed(seen), streamed)
        elif exchange.status != 200:
            found[f"reply {path}"] = ", ".join(sorted(set(map(_type, seen))))
        else:
            found |= _of_a_real_model(path, seen, streamed)
    if not values and exchange.status == 200 and _has_generated_text(exchange):
        found["generated"] = "some text"
    return found


def _has_generated_text(exchange: Exchange) -> bool:
    bodies = _events(exchange.body) if _is_stream(exchange) else [json.loads(exchange.body or "0")]
    return any(
        type(value) is str and value and GENERATED_TEXT.search(f" {path}")
        for body in bodies
        for path, value in _walk(body, "")
    )


def _shared_ids(fields: dict[str, list[Any]]) -> Facts:
    """Say of each id field whether it repeats an id that came earlier in the reply."""
    found: Facts = {}
    known: set[str] = set()
    # Choices interleave by chance, so they are read in the order of their index.
    for path, seen in sorted(fields.items(), key=lambda field: CHOICE.findall(field[0])):
        if path.endswith(("id", "_id")) and (ids := {each for each in seen if type(each) is str}):
            found[f"id {path}"] = "an earlier id" if ids <= known else "a new id"
            known |= ids
    return found


def _of_a_real_model(path: str, seen: list[Any], streamed: bool) -> Facts:
    """Keep what does not depend on the model's words, nor on what the server has cached."""
    own = "." + path.rpartition(IN_EVENT)[2]
    name, types = own.rpartition(".")[2], set(map(_type, seen))
    if name in ("reasoning", "reasoning_content") and path.startswith("choices"):
        return {"reasoning-field": name} if any(seen) else {}
    if re.search(r"(choices\[0\]\.finish|^\.stop|^\.delta\.stop)_reason$", own):
        return {f"reply {path}": ", ".join(sorted(types - {"null"} or types))}
    if noise.ALWAYS_THERE.search(own):
        return {} if streamed else {f"reply {path}": "present"}
    return {} if noise.VARYING.search(own) else {f"reply {path}": ", ".join(sorted(types))}


def _of_body(body: str) -> dict[str, list[Any]]:
    fields = defaultdict(list)
    for path, value in _walk(json.loads(body), "") if body else ():
        fields[path or "body"].append(value)
    return fields


def _of_stream(body: str, found: Facts, values: bool) -> dict[str, list[Any]]:
    """Return the fields of all events, and put what holds of the whole stream in `found`."""
    every = _events(body)
    fields, order = defaultdict(list), [kind for event in every for kind in _kinds(event)]
    objects = [event for event in every if isinstance(event, dict)]
    for event in objects:
        prefix = _kinds(event)[0] + IN_EVENT if "type" in event else ""
        # With a real model, which other events are sent depends on what it says.
        if values or re.match(r"$|message_|response\.created", prefix):
            for path, value in _walk(event, ""):
                if path not in ("", "sequence_number"):
                    fields[prefix + path].append(value)
    for key in ("id", "object", "created", "model"):
        fields[key] += [Shown("left out")] * any(key not in each for each in objects if fields[key])
    if values:
        found["events"] = ", ".join(kind for kind, _ in itertools.groupby(order))
        found["deltas"] = str(len(order))
    elif order:  # these two end a Responses stream, as the model stops or is cut off
        found["reply last event"] = order[-1].replace("response.incomplete", "response.completed")
    if numbers := [event["sequence_number"] for event in objects if "sequence_number" in event]:
        counted = numbers == list(range(len(objects)))
        found["reply sequence_number"] = "a count from 0" if counted else "other numbers"
    if ids := {str(event["id"]) for event in objects if "id" in event}:
        found["reply id of each chunk"] = "the same" if len(ids) == 1 else "another"
    if names := re.findall(r"(?m)^event: ?(.*?)\r?$", body):
        typed = names == [event.get("type") for event in objects]
        found["reply event line"] = "each event's type" if typed else "something else"
    return {path: seen for path, seen in fields.items() if seen}


def _kinds(event: Any) -> list[str]:
    """Name an event by its type, or a chunk by what it holds, however that is split up."""
    if not isinstance(event, dict):
        return [str(event)]
    if "type" in event:
        parts = (event.get(key) for key in ("item", "part", "content_block", "delta"))
        inner = next(filter(None, map(_label, parts)), "")
        return [f"{event['type']} of {inner}" if inner else str(event["type"])]
    if not (isinstance(choices := event.get("choices"), list) and choices):
        return [next((key for key in ("error", "usage") if event.get(key)), "empty")]
    # Choices interleave by chance, so only the first is followed.
    first = [each for each in choices if isinstance(each, dict) and not each.get("index")]
    deltas = [each["delta"] for each in first if isinstance(each.get("delta"), dict)]
    shown = ("role", "reasoning", "reasoning_content", "content", "text", "finish_reason")
    return [key for part in (*deltas, *first) for key in shown if part.get(key)]


def _walk(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if path.count(".") + path.count("[") > DEEPEST:
        return
    if isinstance(value, dict):
        yield path, Shown("an object")
        by_token = noise.KEYED_BY_TOKEN.search(path)
        prefix = f"{path}." if path else ""
        for key, item in () if noise.OPAQUE.search(path) else value.items():
            if by_token:
                yield f"{path}.key", key
            own = prefix + ("*" if by_token else key)
            if isinstance(item, dict | list):
                yield from _walk(item, own)
            else:
                yield own, item
    elif isinstance(value, list) and value and PROMPT_IDS.search(path):
        # A long prompt may hold today's date.
        yield path, Shown("a list")
        yield f"{path}.count", len(value)
        yield from ((f"{path}[]", each) for each in value[-LAST_IDS:])
    elif isinstance(value, list) and path.endswith("prompt_logprobs"):
        yield path, Shown("a list")
        yield f"{path}.count", len(value)
        for item in (*value[:1], *value[-1:]):
            yield from _walk(item, f"{path}[]")
    elif isinstance(value, list):
        labels = [_label(item) for item in value]
        kinds = " and ".join(label for label, _ in itertools.groupby(labels) if label)
        yield path, Shown(f"a list of {kinds}" if kinds else "a list" if value else "an empty list")
        for label, item in zip(labels, value, strict=True):
            yield from _walk(item, f"{path}[{label}]")
    else:
        yield path, value


def _label(item: Any) -> str:
    """Tell the items of a list apart by type or index, so that a new item shifts no other."""
    label = item.get("type", item.get("index", "")) if isinstance(item, dict) else ""
    return str(min(label, 7) if isinstance(label, int) else label)[:40]


def _type(value: Any) -> str:
    if isinstance(value, Shown):
        return "a list" if "list" in value else value
    return noise.type_of(value).replace("an integer", "a number")


def as_json(value: Any) -> str:
    return (
        _scalar(value)
        if value is None or type(value) in (bool, int, str)
        else _ENCODER.encode(value)
    )


@functools.lru_cache(maxsize=4096, typed=True)
def _scalar(value: Any) -> str:
    return _ENCODER.encode(value)


@functools.lru_cache(maxsize=16384)
def _summary(path: str, seen: tuple[tuple[type, Any], ...], streamed: bool) -> str:
    """Describe a field's values in a way that does not depend on how a stream was split up.

    Each value comes with its type, so that the cache tells 1 from 1.0 and from true.
    """
    values = [value for _, value in seen]
    if noise.TYPE_ONLY.search(path.rpartition(IN_EVENT)[2]):
        return ", ".join(sorted(set(map(_type, values))))
    if noise.TIMESTAMP.search(path):
        values = [Shown(noise.timestamp(v)) if type(v) in (int, float) else v for v in values]
    if streamed:
        values = _joined(path, values)
    shown = (
        each
        if isinstance(each, Shown)
        else as_json(noise.of_text(path, each) if type(each) is str else each)
        for each in values
    )
    text = without_dates(", ".join(each for each, _ in itertools.groupby(shown)))
    return text if len(text) <= LONGEST else f"{text[:LONGEST]}... (digest {digest(text)})"


def _joined(path: str, values: list[Any]) -> list[Any]:
    texts = [each for each in values if type(each) is str]
    if DELTA_TEXT.search(path) and any(texts):
        return ["".join(texts)]
    if path == "choices":  # which choices share a chunk is a matter of chance
        return sorted({Shown(each if "empty" in str(each) else _type(each)) for each in values})
    values = [each for each in values if each is not None] or values
    counts = all(type(each) is int for each in values) and "usage" in path
    return [min(values), max(values)] if counts else values


def _typed(values: list[Any]) -> tuple[tuple[type, Any], ...]:
    return tuple(zip(map(type, values), values, strict=True))
