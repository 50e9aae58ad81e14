"""The user's own tools, as their clients send them.

A file, or each file of a folder, holds JSON, JSON Lines or YAML: OpenAI, Anthropic or MCP tools,
logged requests, or groups in the layout of the JSON Schema Test Suite.
"""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from enginegate.config import logged_request
from enginegate.config.logged_request import SCHEMA_KEYS as SCHEMA_KEYS
from enginegate.config.logged_request import Read, Untested
from enginegate.model.cases import Api, Tool
from enginegate.model.request_shape import RequestShape
from enginegate.model.used_tool import UsedTool
from enginegate.parsing import json_text
from enginegate.parsing.document import Document
from enginegate.parsing.text import read_text
from enginegate.util.errors import UsageError
from enginegate.util.hashing import digest

SUFFIXES = (".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".snap", ".gz")
WRAPPERS = ("result", "body", "request")
OF_A_REQUEST = {"tools", "messages", "input", "prompt"}
MOST_TOOLS = 5000


class Clients(NamedTuple):
    """The fields have the names that they have in a plan."""

    tools: tuple[UsedTool, ...]
    untested_tools: dict[str, str]
    shapes: tuple[RequestShape, ...]


def read_tools(*paths: Path) -> tuple[UsedTool, ...]:
    return read_clients(*paths).tools


def read_clients(*paths: Path) -> Clients:
    distinct: dict[str, UsedTool] = {}
    untested: dict[str, str] = {}
    shapes: Counter[RequestShape] = Counter()
    for path in paths:
        files = (
            sorted(p for p in path.rglob("*") if p.suffix in SUFFIXES) if path.is_dir() else [path]
        )
        each = None
        for each in (e for file in files for where, v in _values(file) for e in _read(v, where)):
            if isinstance(each, UsedTool):
                distinct[digest(each.model_dump())] = each
            elif isinstance(each, Untested):
                untested[each.name] = each.reason
            else:
                shapes[each] += 1
        if each is None:
            raise UsageError(f"{path}: holds no tools. Give a tool list, or requests with `tools`.")
    if len(distinct) > MOST_TOOLS:
        raise UsageError(f"{paths[-1]}: there are over {MOST_TOOLS:,} distinct tools. Give fewer.")
    labelled: dict[str, UsedTool] = {}
    for used in distinct.values():
        name = re.sub(r"[/\s]", "_", used.label or used.tool.name)
        labels = (f"{name}~{n}" if n > 1 else name for n in range(1, MOST_TOOLS + 1))
        label = next(each for each in labels if each not in labelled)
        labelled[label] = used.model_copy(update={"label": label})
    tested = {used.label or used.tool.name for used in distinct.values()}
    return Clients(
        tuple(labelled.values()),
        {name: reason for name, reason in untested.items() if name not in tested},
        tuple(shape.model_copy(update={"count": count}) for shape, count in shapes.items()),
    )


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


def _read(value: Any, where: str, api: Api | None = None) -> Iterator[Read]:
    if isinstance(value, dict):
        api = logged_request.logged_api(value) or api
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _read(item, f"{where}: item {index + 1}")
    elif not isinstance(value, dict):
        raise UsageError(f"{where}: is not a tool or a request. Each must be a JSON object.")
    elif inner := _request_inside(value):
        yield from _read(inner, where, api)
    elif value.keys() & OF_A_REQUEST and value.get("type") != "namespace":
        yield from logged_request.request(value, where, api)
    elif "schema" in value and "tests" in value:
        yield from _test_group(value, where)
    elif wrapper := next((key for key in WRAPPERS if isinstance(value.get(key), dict)), None):
        yield from _read(value[wrapper], where, api)
    else:
        for each in logged_request.tools(value, where):
            yield each
            if isinstance(each, UsedTool):
                yield RequestShape.of_tools([each.tool])


def _request_inside(record: dict[str, Any]) -> dict[str, Any] | None:
    """A log's record may repeat the messages, and keep the tools one level down or as text."""
    for key, inner in record.items() if "tools" not in record else ():
        if key in WRAPPERS and isinstance(inner, str):
            with contextlib.suppress(ValueError, RecursionError):
                inner = json.loads(inner)
        if isinstance(inner, dict) and key in WRAPPERS and inner.keys() & OF_A_REQUEST:
            return inner
        has_tools = isinstance(inner, dict) and isinstance(inner.get("tools"), list)
        if has_tools and record.keys() & OF_A_REQUEST and key != "metadata":
            return dict(record | inner)
    return None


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
