"""The user's own tools, as their clients send them.

A file, or each file of a folder, holds JSON, JSON Lines or YAML: OpenAI, Anthropic or MCP tools,
logged requests, or groups in the layout of the JSON Schema Test Suite.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from enginegate.model.cases import Tool
from enginegate.model.used_tool import UsedTool
from enginegate.parsing import json_text
from enginegate.parsing.document import Document
from enginegate.parsing.text import read_text
from enginegate.schemas.oracle import schema_fault
from enginegate.util.errors import UsageError
from enginegate.util.hashing import digest

SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".snap", ".gz")
SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
WRAPPERS = ("result", "body", "request")
MOST_TOOLS = 5000


def read_tools(*paths: Path) -> tuple[UsedTool, ...]:
    distinct: dict[str, UsedTool] = {}
    for path in paths:
        files = (
            sorted(p for p in path.rglob("*") if p.suffix in SUFFIXES) if path.is_dir() else [path]
        )
        found = [
            used
            for file in files
            for where, value in _values(file)
            for used in _tools(value, where)
        ]
        if not found:
            raise UsageError(f"{path}: holds no tools. Give a tool list, or requests with `tools`.")
        distinct |= {digest(used.model_dump()): used for used in found}
    if len(distinct) > MOST_TOOLS:
        raise UsageError(f"{paths[-1]}: there are over {MOST_TOOLS:,} distinct tools. Give fewer.")
    labelled: dict[str, UsedTool] = {}
    for used in distinct.values():
        name = re.sub(r"[/\s]", "_", used.label or used.tool.name)
        labels = (f"{name}~{n}" if n > 1 else name for n in range(1, MOST_TOOLS + 1))
        label = next(each for each in labels if each not in labelled)
        labelled[label] = used.model_copy(update={"label": label})
    return tuple(labelled.values())


def _values(path: Path) -> Iterator[tuple[str, Any]]:
    """Yield each top-level value of a file, with its location."""
    text = "" if path.suffix == ".gz" else read_text(path)
    if path.suffix in (".yaml", ".yml") or not json_text.looks_like_json(text):
        yield f"{path}:1", Document.read(path).data
        return
    for value in json_text.in_text(path, text) if text else json_text.stream(path):
        if value.fault:
            raise UsageError(f"{value.where}: {value.fault}")
        yield value.where, value.data


def _tools(value: Any, where: str) -> Iterator[UsedTool]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _tools(item, f"{where}: item {index + 1}")
    elif not isinstance(value, dict):
        raise UsageError(f"{where}: is not a tool or a request. Each must be a JSON object.")
    elif "tools" in value or "messages" in value or "input" in value:
        yield from _request(value, where)
    elif "schema" in value and "tests" in value:
        yield from _test_group(value, where)
    elif wrapper := next((key for key in WRAPPERS if isinstance(value.get(key), dict)), None):
        yield from _tools(value[wrapper], where)
    elif tool := _tool(value, where):
        yield UsedTool(tool=tool)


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


def _request(body: dict[str, Any], where: str) -> Iterator[UsedTool]:
    listed = body.get("tools") or []
    if not isinstance(listed, list):
        raise UsageError(f"{where}: `tools` must be a list.")
    read = (_tool(each, f"{where}: tool {n + 1}") for n, each in enumerate(listed))
    tools = [tool for tool in read if tool]
    choice: Any = body.get("tool_choice")
    name = None
    if isinstance(choice, dict):
        function = choice.get("function", choice)
        name = function.get("name") if isinstance(function, dict) else None
        choice = "named" if name else choice.get("mode") or choice.get("type")
    choice = "required" if choice == "any" else choice
    if choice not in (None, "none", "auto", "required", "named"):
        raise UsageError(f"{where}: tool_choice {choice!r} is not none, auto, required or a tool.")
    for tool in tools if choice != "none" else ():
        if name in (None, tool.name):
            beside = not tool.strict and any(other.strict for other in tools)
            yield UsedTool(tool=tool, tool_choice=choice, beside_strict=beside)


def _test_group(group: dict[str, Any], where: str) -> Iterator[UsedTool]:
    """Turn a JSON Schema Test Suite group into a strict tool with its schema as one argument."""
    parameters: dict[str, Any] = {
        "type": "object",
        "properties": {"value": _rebased(group["schema"])},
        "required": ["value"],
        "additionalProperties": False,
    }
    try:
        examples = tuple(({"value": test["data"]}, bool(test["valid"])) for test in group["tests"])
    except (KeyError, TypeError):
        raise UsageError(f"{where}: each of `tests` needs `data` and `valid`.") from None
    tool = Tool(name="submit", parameters=parameters, strict=True)
    label = str(group.get("description", "schema"))
    yield UsedTool(label=label, tool=tool, tool_choice="required", examples=examples)


def _rebased(schema: Any) -> Any:
    if isinstance(schema, list):
        return list(map(_rebased, schema))
    if not isinstance(schema, dict):
        return schema
    moved = {
        key: value if key in ("enum", "const") else _rebased(value)
        for key, value in schema.items()
        if key != "$schema"
    }
    if isinstance(reference := moved.get("$ref"), str) and re.match(r"#(/|$)", reference):
        moved["$ref"] = "#/properties/value" + reference[1:]
    return moved
