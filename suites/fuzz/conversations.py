"""Conversations as agents send them: system prompts, earlier calls and their results."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from enginegate.formats import Format
from enginegate.formats.base import call_id
from enginegate.model.cases import Api, Json

from . import fields, values
from .choices import Chooser, Role

ARGUMENTS = {
    "none": "{}",
    "nested": json.dumps({"b": [1, {"c": None}], "a": True, "n": -1.5}),
    "escapes": json.dumps({"city": 'Zürich "old"\n'}),
    "compact": '{"city":"Oslo","count":0}',
    "empty-string": "",
}
# The last two are numbered from 0 in each turn, as some models and clients do.
IDS = {"long": "call_{overall:024}", "numbered": "call_{own}", "named": "functions.{tool}:{own}"}


class ConversationMaker:
    def __init__(self, choose: Chooser, format: Format, api: Api, tool: str, *, rare: bool) -> None:
        self.choose, self.format, self.api, self.tool, self.rare = choose, format, api, tool, rare
        self.fields: Json = {}
        """What the request needs for this conversation."""
        self.is_unusual = False
        """The conversation may change what a right reply holds."""
        self._calls = self._turns = 0

    def messages(self, opening: Sequence[Json]) -> tuple[Json, ...]:
        choose, turns = self.choose, []
        for slot in choose.slots("system", (0.25, 0.05), Role.TOPIC):
            developer = self.api != "messages" and choose.flag(f"{slot}.developer", 0.2)
            role = "developer" if developer else "system"
            turns.append(self._turn(role, f"{slot}.system-text", "Be brief"))
        turns += [*opening, self._turn("user", "user-text", "Go ahead")]
        for slot in choose.slots("turn", (0.3, 0.15, 0.05), Role.TOPIC):
            turns += self._exchange(slot)
        if more := self._rare("rare-turn", 0.05):
            turns += more
        if self.rare and choose.flag("rare-prefill", 0.03):
            turns.append(self._turn("assistant", "rare-prefill.prefill-text", "Well"))
            if self.api == "chat":
                self.fields = {"continue_final_message": True, "add_generation_prompt": False}
            self.is_unusual = True
        return tuple(turns)

    def _rare(self, path: str, chance: float) -> Any:
        """Return an entry of the section of `fuzz.yaml` that the path's last part names."""
        options = fields.for_api(path.rpartition(".")[2] + "s", self.api) if self.rare else {}
        return options.get(self.choose.pick(path, options, chance))

    def _turn(self, role: str, path: str, plain: str) -> Json:
        """Each turn has its own text, so that one that is lost, repeated or moved shows."""
        choose, self._turns = self.choose, self._turns + 1
        content: Any = f"{plain}." if self._turns == 1 else f"{plain} ({self._turns})."
        if choose.flag(path, 0.3, Role.DETAIL):
            name = path.rpartition(".")[2]
            content = values.text(choose, f"{path}.{name}", self.format, content)
            if kind := choose.pick(f"{path}.{role}-parts", ("one", "two"), 0.5):
                pieces = [content, "And more."] if kind == "two" else [content]
                # The Responses API has another type for an assistant's parts.
                own = "output_text" if (role, self.api) == ("assistant", "responses") else "text"
                content = [{"type": own, "text": piece} for piece in pieces]
                if self.api == "messages" and choose.flag(f"{path}.cache_control", 0.3):
                    content[-1]["cache_control"] = {"type": "ephemeral"}
        if role != "system" and (part := self._rare(f"{path}.rare-part", 0.015)):
            parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
            content = [*parts, part]
        named = self.api == "chat" and choose.flag(f"{path}-named", 0.03)
        return {"role": role, "content": content} | ({"name": "agent"} if named else {})

    def _call(self, slot: str, number: int) -> Json:
        choose, self._calls = self.choose, self._calls + 1
        # The Messages API takes arguments as an object.
        kinds = [kind for kind, text in ARGUMENTS.items() if text or self.api != "messages"]
        kind = choose.pick(f"{slot}.earlier-arguments", kinds, 0.4)
        arguments = ARGUMENTS[kind] if kind else json.dumps({"city": f"Oslo {self._calls}"})
        tool = "read_file" if choose.flag(f"{slot}.earlier-tool", 0.25) else self.tool
        id = call_id(self._calls)
        if style := choose.pick("call-ids", IDS, 0.5):
            id = IDS[style].format(overall=self._calls, own=number, tool=tool)
        return {"id": id, "type": "function", "function": {"name": tool, "arguments": arguments}}

    def _exchange(self, slot: str) -> Iterator[Json]:
        """Yield an assistant's turn, and what answers it."""
        choose = self.choose
        turn = self._turn("assistant", f"{slot}.assistant-text", "One moment")
        if choose.flag(f"{slot}.earlier-reasoning", 0.35):
            older = self.api == "chat" and choose.flag(f"{slot}.reasoning_content", 0.4)
            turn["reasoning" + "_content" * older] = f"I should look it up ({self._turns})."
        answers = []
        for number, call in enumerate(choose.slots(f"{slot}.earlier-call", (0.6, 0.3), Role.TOPIC)):
            turn.setdefault("tool_calls", []).append(made := self._call(call, number))
            result = self._turn("tool", f"{call}.result-text", "Sunny")
            answers.append(result | {"tool_call_id": made["id"]})
        if answers and (content := choose.pick(f"{slot}.call-content", ("null", "empty"), 0.6)):
            turn["content"] = None if content == "null" else ""
        if len(answers) > 1 and choose.flag(f"{slot}.results-swapped", 0.3):
            answers.reverse()
        if not answers or choose.flag(f"{slot}.user-after-result", 0.3):
            answers.append(self._turn("user", f"{slot}.user-text", "And now"))
        as_returned = self.api == "responses" and choose.flag(f"{slot}.as-returned", 0.4)
        yield from self._as_returned(slot, turn) if as_returned else [turn]
        if self.api == "messages" and not choose.flag(f"{slot}.results-apart", 0.2):
            answers = [self._as_one_turn(slot, answers)] if "tool_calls" in turn else answers
        yield from answers
        if late := choose.pick(f"{slot}.late-turn", ("system", "user"), 0.12):
            yield self._turn(late, f"{slot}.late-text", "Be polite")

    def _as_returned(self, slot: str, turn: Json) -> Iterator[Json]:
        """Yield the output items of the Responses API, which its clients send back as they are."""
        number, done = self._turns, {"status": "completed"}
        if thought := turn.get("reasoning"):
            item: Json = {"type": "reasoning", "id": f"rs_{number}", "summary": []}
            if self.choose.flag(f"{slot}.summary-only", 0.3):
                yield item | {"summary": [{"type": "summary_text", "text": thought}]}
            else:
                yield item | {"content": [{"type": "reasoning_text", "text": thought}]}
        if content := turn["content"]:
            parts = content if isinstance(content, list) else [{"text": content}]
            parts = [{"type": "output_text", "annotations": []} | each for each in parts]
            message = {"type": "message", "id": f"msg_{number}", "role": "assistant"}
            yield message | {"content": parts} | done
        for call in turn.get("tool_calls", ()):
            ids = {"id": f"fc_{call['id']}", "call_id": call["id"]}
            yield {"type": "function_call"} | ids | call["function"] | done

    def _as_one_turn(self, slot: str, answers: Sequence[Json]) -> Json:
        """The Messages API has all results, and any text after them, in one turn of the user."""
        blocks: list[Json] = []
        for each in answers:
            content = each["content"]
            if each["role"] == "tool":
                id = each["tool_call_id"]
                blocks.append({"type": "tool_result", "tool_use_id": id, "content": content})
            elif isinstance(content, list):
                blocks += content
            else:
                blocks.append({"type": "text", "text": content})
        if self.choose.flag(f"{slot}.is_error", 0.15):
            blocks[0]["is_error"] = True
        return {"role": "user", "content": blocks}
