"""A common interface to the Chat Completions, Responses and Messages APIs."""

import json
from collections.abc import Callable, Iterable
from typing import Any, Protocol

from enginegate.model.apis import chat, messages, responses
from enginegate.model.cases import Api, Case, Json
from enginegate.model.exchange import Exchange
from enginegate.model.reply import Reply, events


class Dialect(Protocol):
    PATH: str

    def request(self, case: Case, max_tokens: int) -> Json: ...
    def read(self, body: Json) -> Reply: ...
    def read_stream(self, events: Iterable[Any]) -> Reply: ...


APIS: dict[Api, Dialect] = {"chat": chat, "responses": responses, "messages": messages}


def read(api: Api, stream: bool, exchange: Exchange) -> Reply:
    if exchange.broken:
        return Reply(status=0, error=exchange.broken)
    if exchange.status != 200:
        return Reply(status=exchange.status, error=_error_message(exchange.body))
    if stream:
        return shaped(APIS[api].read_stream, events(exchange.body))
    return shaped(lambda body: APIS[api].read(json.loads(body)), exchange.body)


def shaped(reader: Callable[[Any], Reply], body: Any) -> Reply:
    try:
        return _typed(reader(body))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        reason = f"The reply does not have its API's shape ({type(error).__name__}: {error})."
        return Reply(flaws={"malformed-reply": reason})


def _typed(reply: Reply) -> Reply:
    for choice in (reply, *reply.others):
        if not isinstance(choice.finish_reason, str | None):
            raise TypeError("a finish reason must be a string")
        for call in choice.calls:
            if not all(
                isinstance(part, str) for part in (call.id or "", call.name, call.arguments)
            ):
                raise TypeError("a call's id, name and arguments must be strings")
    return reply


def _error_message(body: str) -> str:
    try:
        return str(json.loads(body)["error"]["message"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return body[:500]
