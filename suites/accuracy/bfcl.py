"""The files of the Berkeley Function Calling Leaderboard."""

import re
from pathlib import Path
from typing import Any

from enginegate.model.cases import Json
from enginegate.parsing import json_text
from enginegate.util.errors import UsageError

ANSWERS = "possible_answer"
# BFCL's schemas use the type names of Python, Java and JavaScript.
TYPES = {
    "object": ("dict", "hashmap", "hashtable"),
    "array": ("tuple", "list", "arraylist", "queue", "stack"),
    "number": ("float", "double"),
    "integer": ("long", "short", "byte", "bigint"),
    "boolean": ("bool",),
    "string": ("any", "char", ""),
}
_JSON_TYPE = {theirs: ours for ours, names in TYPES.items() for theirs in names}


def _name(function: str) -> str:
    return re.sub(r"[^\w-]", "_", function)


def _schema(written: Any) -> Any:
    if not isinstance(written, dict):
        return written
    schema = dict(written)
    if isinstance(kind := schema.get("type"), str):
        schema["type"] = _JSON_TYPE.get(kind.lower(), kind.lower())
    if isinstance(schema.get("properties"), dict):
        schema["properties"] = {key: _schema(each) for key, each in schema["properties"].items()}
    for key in {"items", "additionalProperties"} & set(schema):
        schema[key] = _schema(schema[key])
    return schema


def body(question: Json) -> Json:
    """Convert a BFCL question to a chat request. Raises ValueError unless it is single-turn."""
    turns, functions = question["question"], question.get("function")
    if not isinstance(turns, list) or not turns or not isinstance(functions, list):
        raise ValueError("a BFCL question needs the lists `question` and `function`.")
    if isinstance(turns[0], list) and len(turns) > 1:
        raise ValueError(
            "BFCL's multi-turn questions need its own executor. Use single-turn files."
        )
    if not all(isinstance(f, dict) and isinstance(f.get("name"), str) for f in functions):
        raise ValueError("each function needs a `name`.")
    tools = [
        {
            "type": "function",
            "function": each
            | {"name": _name(each["name"]), "parameters": _schema(each.get("parameters", {}))},
        }
        for each in functions
    ]
    messages = turns[0] if isinstance(turns[0], list) else turns
    return {"messages": messages, "temperature": 0} | ({"tools": tools} if tools else {})


def answers(questions: Path) -> dict[str, list[Json]]:
    """Read the answers by question id, from the file of the same name in `possible_answer/`."""
    name = questions.name.removesuffix(".gz")
    places = (questions.parent / ANSWERS / each for each in (name, f"{name}.gz"))
    path = next((each for each in places if each.exists()), None)
    found = {}
    for value in json_text.stream(path) if path else ():
        try:
            found[str(value.data["id"])] = [
                {_name(function): dict(parameters) for function, parameters in call.items()}
                for call in value.data["ground_truth"]
            ]
        except (LookupError, TypeError, AttributeError, ValueError):
            reason = value.fault or "an answer needs `id`, and a list of calls as `ground_truth`."
            raise UsageError(f"{value.where}: {reason}") from None
    return found
