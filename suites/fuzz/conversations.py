"""Conversations as agents send them: system prompts, earlier calls and their results."""

import json
from collections.abc import Iterator
from typing import Any

from enginegate.formats import Format
from enginegate.formats.base import call_id
from enginegate.model.cases import Api, Json

from . import values
from .choices import Chooser, Role

ARGUMENTS = {
    "": '{"city": "Oslo"}',
    "none": "{}",
    "nested": json.dumps({"b": [1, {"c": None}], "a": True, "n": -1.5}),
    "escapes": json.dumps({"city": 'Zürich "old"\n'}),
    "compact": '{"city":"Oslo","count":0}',
    "empty-string": "",
}


class ConversationMaker:
    def __init__(self, choose: Chooser, format: Format, api: Api, tool: str) -> None:
        self.choose, self.format, self.api, self.tool = choose, format, api, tool
        self._calls = 0

    def messages(self) -> tuple[Json, ...]:
        choose, turns = self.choose, []
        for slot in choose.slots("system", (0.25, 0.05), Role.TOPIC):
            developer = self.api != "messages" and choose.flag(f"{slot}.developer", 0.2)
            role = "developer" if developer else "system"
            turns.append(self._turn(role, f"{slot}.system-text", "Be brief."))
        turns.append(self._turn("user", "user-text", "Go ahead."))
        for slot in choose.slots("turn", (0.3, 0.15, 0.05), Role.TOPIC):
            turns += self._exchange(slot)
        return tuple(turns)

    def _turn(self, role: str, path: str, plain: str) -> Json:
        content: Any = plain
        if self.choose.flag(path, 0.3, Role.DETAIL):
            name = path.rpartition(".")[2]
            content = values.text(self.choose, f"{path}.{name}", self.format, plain)
            if kind := self.choose.pick(f"{path}.{role}-parts", ("one", "two"), 0.5):
                pieces = [content, "And more."][: 1 + (kind == "two")]
                # The Responses API has another type for an assistant's parts.
                own = "output_text" if (role, self.api) == ("assistant", "responses") else "text"
                content = [{"type": own, "text": piece} for piece in pieces]
        named = self.api == "chat" and self.choose.flag(f"{path}-named", 0.03)
        return {"role": role, "content": content} | ({"name": "agent"} if named else {})

    def _exchange(self, slot: str) -> Iterator[Json]:
        """Yield an assistant's turn, and what answers it."""
        choose = self.choose
        turn = self._turn("assistant", f"{slot}.assistant-text", "One moment.")
        if choose.flag(f"{slot}.earlier-reasoning", 0.35):
            turn["reasoning"] = "I should look it up."
        calls = list(choose.slots(f"{slot}.earlier-call", (0.6, 0.25), Role.TOPIC))
        results = []
        for call in calls:
            id, self._calls = call_id(self._calls), self._calls + 1
            # The Messages API takes arguments as an object.
            kinds = [k for k in ARGUMENTS if k and (ARGUMENTS[k] or self.api != "messages")]
            arguments = ARGUMENTS[choose.pick(f"{call}.earlier-arguments", kinds, 0.5)]
            function = {"name": self.tool, "arguments": arguments}
            turn.setdefault("tool_calls", []).append(
                {"id": id, "type": "function", "function": function}
            )
            result = self._turn("tool", f"{call}.result-text", f"Result {self._calls}.")
            results.append(result | {"tool_call_id": id})
        if calls and (content := choose.pick(f"{slot}.call-content", ("null", "empty"), 0.6)):
            turn["content"] = None if content == "null" else ""
        yield turn
        swapped = len(calls) > 1 and choose.flag(f"{slot}.results-swapped", 0.3)
        yield from results[:: -1 if swapped else 1]
        if choose.flag(f"{slot}.late-system", 0.08):
            yield {"role": "system", "content": "Be polite."}
        if not calls or choose.flag(f"{slot}.user-after-result", 0.3):
            yield self._turn("user", f"{slot}.user-text", "And now?")
