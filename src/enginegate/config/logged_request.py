"""One logged request of any API: its tools, and its shape."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from enginegate.model.apis import APIS
from enginegate.model.cases import Api, Json, Tool
from enginegate.model.request_shape import RequestShape, fields_of
from enginegate.model.squares import TOOL_CHOICES, ToolChoice
from enginegate.model.used_tool import UsedTool
from enginegate.parsing.config_model import as_list
from enginegate.schemas.oracle import schema_fault
from enginegate.util.errors import UsageError

SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
NO_SCHEMA = "These tools have no JSON Schema, since they are custom or a provider's own."
AS_FUNCTIONS = "These are sent in `functions`, which `tools` has replaced."
NEVER_CALLED = "No logged request lets the model call these tools."
_OF_MESSAGES = {"system", "stop_sequences", "anthropic_version", "output_config"}
_BLOCKS_OF_MESSAGES = ("tool_use", "tool_result", "thinking")


class Untested(NamedTuple):
    name: str
    reason: str


Read = UsedTool | Untested | RequestShape


def tools(written: Any, where: str, prefix: str = "") -> Iterator[UsedTool | Untested]:
    """Read one entry of `tools`, which may be a namespace of several."""
    if isinstance(written, dict) and written.get("type") == "namespace":
        for number, each in enumerate(as_list(written.get("tools")), start=1):
            yield from tools(each, f"{where}.{number}", f"{prefix}{written.get('name')}.")
    elif tool := _tool(written, where):
        yield UsedTool(label=prefix and prefix + tool.name, tool=tool)
    else:
        named = written.get("custom") if isinstance(written.get("custom"), dict) else written
        yield Untested(f"{prefix}{named.get('name') or written['type']}", NO_SCHEMA)


def _tool(written: Any, where: str) -> Tool | None:
    """Parse one tool. Return None for a provider's built-in tool, which has no schema."""
    function = written.get("function", written) if isinstance(written, dict) else None
    if isinstance(function, dict):
        schema = next((function[key] for key in SCHEMA_KEYS if key in function), None)
        if schema is None and written.get("type", "function") != "function":
            return None
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise UsageError(f"{where}: a tool needs a `name`, and a request needs `tools`.")
    name = function["name"]
    misplaced = (k for k, v in function.items() if isinstance(v, dict) and "properties" in v)
    if schema is None and (key := next((k for k in misplaced if "output" not in str(k)), None)):
        raise UsageError(f"{where}: {name!r} has a schema under `{key}`. Name that `parameters`.")
    # As a client would send it: YAML's numbers and dates become text where JSON needs that.
    schema = json.loads(json.dumps(schema, default=str))
    fault = schema_fault(schema) if isinstance(schema, dict) else schema and "it is not an object"
    if fault:
        raise UsageError(f"{where}: the parameters of {name!r} are not a JSON Schema: {fault}.")
    strict = function.get("strict", written.get("strict"))
    if not isinstance(strict, bool | None):
        raise UsageError(f"{where}: `strict` of {name!r} must be true or false, without quotes.")
    # The description has no part in a grammar, and may be private.
    return Tool(name=name, parameters=schema or None, strict=strict)


def _api(body: Json, listed: list[Any]) -> Api | None:
    """A short Messages request with no tools is also a valid chat request, and is unknown."""
    if "input" in body:
        return "responses"
    messages = [each for each in as_list(body.get("messages")) if isinstance(each, dict)]
    blocks = (block for each in messages for block in as_list(each.get("content")))
    if (
        body.keys() & _OF_MESSAGES
        or any(isinstance(each, dict) and "input_schema" in each for each in listed)
        or any(
            isinstance(each, dict) and each.get("type") in _BLOCKS_OF_MESSAGES for each in blocks
        )
    ):
        return "messages"
    return "chat" if listed or "max_tokens" not in body else None


def _choice(written: Any, where: str) -> tuple[ToolChoice | None, str | None]:
    choice: Any = written
    name = None
    if isinstance(written, dict):
        inner = written.get("function") or written.get("allowed_tools") or written.get("custom")
        inner = inner if isinstance(inner, dict) else written
        name = inner.get("name")
        choice = "named" if name else inner.get("mode") or written.get("type")
    choice = "required" if choice == "any" else choice
    if choice not in (None, *TOOL_CHOICES):
        if isinstance(written, dict) and isinstance(choice, str) and choice != "function":
            return "named", choice  # a provider's own tool, by its type
        raise UsageError(f"{where}: tool_choice {choice!r} is not none, auto, required or a tool.")
    return choice, name


def logged_api(record: Json) -> Api | None:
    """Return the API whose route a log's record names."""
    routes = [str(record.get(key)).partition("?")[0] for key in ("path", "url", "endpoint")]
    return next((name for name, api in APIS.items() for r in routes if r.endswith(api.PATH)), None)


def request(body: Json, where: str, logged: Api | None = None) -> Iterator[Read]:
    conversation = [*as_list(body.get("messages")), *as_list(body.get("input"))]
    listed = []
    for holder in (body, *(each for each in conversation if isinstance(each, dict))):
        if not isinstance(own := holder.get("tools") or [], list):
            raise UsageError(f"{where}: `tools` must be a list.")
        listed += own
    read = [e for n, each in enumerate(listed, start=1) for e in tools(each, f"{where}: tool {n}")]
    used = [each for each in read if isinstance(each, UsedTool)]
    yield from (each for each in read if isinstance(each, Untested))
    for each in as_list(body.get("functions")):
        yield Untested(str(each.get("name") if isinstance(each, dict) else each), AS_FUNCTIONS)
    if not body.keys() - {"tools", "nextCursor", "_meta"}:  # a list of tools, such as MCP's
        yield from (found for each in used for found in (each, RequestShape.of_tools([each.tool])))
        return
    (choice, name), api = _choice(body.get("tool_choice"), where), _api(body, listed) or logged
    for each in used:
        if choice == "none" or name not in (None, each.tool.name, each.label):
            yield Untested(each.label or each.tool.name, NEVER_CALLED)
        else:
            beside = not each.tool.strict and any(other.tool.strict for other in used)
            sent = {"tool_choice": choice, "beside_strict": beside, "api": api or "chat"}
            yield each.model_copy(update=sent)
    own_shape = RequestShape.of_tools([each.tool for each in used])
    yield own_shape.model_copy(
        update={
            "api": "completions" if "prompt" in body and not conversation else api,
            "stream": bool(body.get("stream")),
            "tool_choice": choice,
            "stricts": own_shape.stricts or ("unset",) * bool(listed),
            "fields": tuple(sorted(fields_of(body))),
        }
    )
