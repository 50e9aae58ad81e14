"""One row for each request that was sent, appended to a file as it arrives."""

import functools
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

from pydantic import model_validator

from enginegate.model import apis
from enginegate.model.apis import chat
from enginegate.model.cases import Case, Json, Tool
from enginegate.model.exchange import Exchange
from enginegate.model.records import Observation, Record
from enginegate.model.reply import Reply
from enginegate.model.traffic import Arm
from enginegate.released import stored


def key_of(body: Json) -> str:
    """Return the key that pairs a request across runs. Requests that share it are repeats."""
    asked = (body["messages"], body.get("tools") or [], body.get("tool_choice") or "auto")
    return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()[:16]


class Row(Record):
    id: str
    number: int
    repeat: int = 0
    arm: Arm = "sent"
    key: str
    place: int
    """The rank of `key` among all `places` sorted keys, which is the order of sending."""
    places: int
    tries: int = 1
    """How many rows this key has in each arm, once all are in."""
    request: Json
    answer: list[Json] | None = None

    status: int = 0
    error: str | None = None
    timed_out: bool = False
    connection_lost: bool = False
    response: Json | None = None
    """A stream is folded into a `chat.completion`."""
    flaws: dict[str, str] = {}
    retries: int = 0
    milliseconds: int = 0
    at: str = ""

    _migrate = model_validator(mode="before")(stored.row)

    def line(self) -> str:
        return json.dumps({name: getattr(self, name) for name in Row.model_fields})

    @functools.cached_property
    def reply(self) -> Reply:
        if self.response is None:
            return Reply(status=self.status, error=self.error, flaws=self.flaws)
        reply = apis.shaped(chat.read, self.response)
        reply.flaws |= self.flaws
        return reply

    @property
    def functions(self) -> dict[str, Json]:
        listed = [tool["function"] for tool in self.request.get("tools") or ()]
        return {function["name"]: function for function in reversed(listed)}

    @property
    def tool_choice(self) -> str:
        choice = self.request.get("tool_choice") or "auto"
        if isinstance(choice, dict):
            allowed = choice.get("allowed_tools") or {}
            return "named" if "function" in choice else str(allowed.get("mode", "auto"))
        return str(choice)

    def observation(self) -> Observation:
        """Convert the row to an `Observation`, which reports can show."""
        tools = [
            Tool(name=name, strict=each.get("strict") if each.get("strict") in (0, 1) else None)
            for name, each in reversed(self.functions.items())
        ]
        choice = {"tool_choice": self.request.get("tool_choice") or "auto"}
        exchange = Exchange(status=200, body=json.dumps(self.response))
        if self.response is None:
            reason = self.error or str(self.flaws)
            exchange = Exchange(
                status=self.status, body=reason, broken=None if self.status else reason
            )
        case = Case(id=self.id, tools=tuple(tools), request=choice, stream=False)
        return Observation(case=case, request=self.request, exchange=exchange)


def read_rows(path: Path) -> Iterator[Row]:
    """Yield a file's rows. Damaged or partial lines are skipped, and so count as not sent."""
    if path.exists():
        with path.open("rb") as file:
            yield from filter(None, map(parse, file))


def parse(line: bytes | str) -> Row | None:
    try:
        return Row.model_validate(json.loads(line))
    except (ValueError, RecursionError):
        return None
