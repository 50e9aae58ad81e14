"""Other ways to declare tools than a list of functions, as coding agents use them.

Engines differ in which of these they take, and in what they call such a tool in the prompt. So a
reply to them has no single right value.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from enginegate.model.apis import messages, responses
from enginegate.model.cases import Api, Json, Tool

from . import fields
from .choices import Chooser

KINDS = ("custom", "namespaced", "search")
"""Kinds of tool that only the Responses API has."""
WAYS = {
    "responses": ("deferred", "searched", "added"),
    "messages": ("deferred", "searched", "added", "removed"),
}
ALSO_LISTED = ("same", "sibling")
"""What the request may list beside a tool that is loaded late."""
NAMESPACE, SEARCH = "files", "tool_search"
PREFIX = f"{NAMESPACE}__"
ASKING: Json = {"role": "user", "content": "Find a tool."}
SEARCH_TOOL: Json = {"type": SEARCH, "execution": "client"}


class Declared(NamedTuple):
    request: Json
    turns: Sequence[Json] = ()
    """These go before the user's first turn."""


def declared(
    choose: Chooser, api: Api, tools: Sequence[Tool], kinds: Mapping[str, str], choice: object
) -> Declared | None:
    """Return None for a plain list of functions. `kinds` holds those of other tools, by name."""
    if api == "chat" or not tools:
        return None
    way = choose.pick("declared", WAYS[api], 0.08)
    others = fields.for_api("rare-tools", api)
    other = choose.pick("rare-tool", others, 0.02)
    if not (way or kinds or other):
        return None
    if api == "messages":
        found = _on_messages(choose, tools, way)
    else:
        found = _on_responses(choose, [_spelled(e, kinds.get(e.name)) for e in tools], way)
    found.request["tools"] = [*found.request["tools"], *others.get(other, ())]
    if isinstance(choice, dict) and (kind := kinds.get(name := choice["function"]["name"])):
        local = kind == "namespaced" and choose.flag("tool_choice.local-name", 0.5)
        found.request["tool_choice"] = {
            "type": "custom" if kind == "custom" else "function",
            "name": name.removeprefix(PREFIX) if local else name,
        }
    return found


def _spelled(tool: Tool, kind: str | None) -> Json:
    function = responses.tool_json(tool)
    if kind == "namespaced":
        inner = function | {"name": tool.name.removeprefix(PREFIX)}
        return {"type": "namespace", "name": NAMESPACE, "description": "Files.", "tools": [inner]}
    if kind == "custom":
        return {"type": "custom", "name": tool.name}
    return SEARCH_TOOL | {"parameters": tool.parameters} if kind else function


def _deferred(tool: Json) -> Json:
    if tool["type"] == "namespace":
        return tool | {"tools": list(map(_deferred, tool["tools"]))}
    return tool | {"defer_loading": True}


def _on_responses(choose: Chooser, tools: list[Json], way: str) -> Declared:
    if not way:
        return Declared({"tools": tools})
    searches = [each for each in tools if each["type"] == SEARCH]
    late = [each for each in tools if each not in searches]
    listed = list(map(_deferred, late)) if way == "deferred" else []
    if way != "deferred" and (also := choose.pick("also-listed", ALSO_LISTED, 0.5)):
        sibling = _spelled(Tool(name="list_all", parameters={"type": "object"}), "namespaced")
        listed = late if also == "same" else [sibling]
    if way == "added":
        added = {"type": "additional_tools", "role": "developer", "tools": late}
        return Declared({"tools": [*listed, *searches]}, [added])
    id = {} if choose.flag("search-without-id", 0.3) else {"call_id": "search_1"}
    turns = [
        ASKING,
        {"type": "tool_search_call", "arguments": {"query": "weather"}} | id,
        {"type": "tool_search_output", "tools": late} | id,
    ]
    searches = [] if choose.flag("no-search-tool", 0.2) else searches or [SEARCH_TOOL]
    return Declared({"tools": [*listed, *searches]}, turns)


def _on_messages(choose: Chooser, tools: Sequence[Tool], way: str) -> Declared:
    spelled = list(map(messages.tool_json, tools))
    if not way:
        return Declared({"tools": spelled})
    first, rest = spelled[0], spelled[1:]
    reference = {"type": "tool_reference", "name": first["name"]}
    if way == "searched":
        found: list[Json] = [{"type": "tool_reference", "tool_name": first["name"]}]
        found += [{"type": "text", "text": "Found."}] * choose.flag("text-with-reference", 0.5)
        call = {"type": "tool_use", "id": "search_1", "name": SEARCH, "input": {"query": "weather"}}
        result = {"type": "tool_result", "tool_use_id": "search_1", "content": found}
        turns = [{"role": "assistant", "content": [call]}, {"role": "user", "content": [result]}]
        return Declared({"tools": [first | {"defer_loading": True}, *rest]}, [ASKING, *turns])
    listed, kind, tool = {
        "deferred": ([first | {"defer_loading": True}, *rest], "tool_addition", reference),
        "added": (rest, "tool_addition", {"type": "tool_definition", "definition": first}),
        "removed": (spelled, "tool_removal", reference),
    }[way]
    change = {"role": "system", "content": [{"type": kind, "tool": tool}]}
    return Declared({"tools": listed}, [ASKING, change])
