"""Small parts from which suites build their cases."""

import json
from typing import Any

from enginegate.model.cases import Call, Case, Expect, Json, Tool, Want


def closed_object(**properties: Any) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


SET_UNIT = Tool(
    name="set_unit", parameters=closed_object(unit={"type": "string", "enum": ["c", "f"]})
)
SAVE = Tool(name="save", parameters=closed_object(text={"type": "string"}))
STEADY: Json = {"temperature": 0, "max_tokens": 64}
"""Request settings that get a short, repeatable reply from a real model."""
ANSWER = '{"answer": "warm"}'


def strict(tool: Tool) -> Tool:
    return tool.model_copy(update={"strict": True})


def unit(value: str) -> Call:
    return Call(name=SET_UNIT.name, arguments={"unit": value})


def save(text: str) -> Call:
    return Call(name=SAVE.name, arguments={"text": text})


def counting(length: int) -> str:
    """Return text in which no part repeats, so that a lost or doubled piece shows."""
    return " ".join(map(str, range(length)))[: length - 1] + "."


def response_format(**properties: Any) -> dict[str, Any]:
    schema = closed_object(**(properties or {"answer": {"type": "string"}}))
    return {
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": "reply", "schema": schema},
        }
    }


def round_trip(id: str, *calls: Call, text: str = "", **fields: Any) -> Case:
    """Build a case in which the model emits these calls and they must come back unchanged."""
    expect = Expect(calls=calls, content=text, finish_reason="tool_calls" if calls else "stop")
    defaults: dict[str, Any] = {
        "tools": (SET_UNIT, SAVE),
        "wants": (Want(text=text, calls=calls),),
        "expect": expect,
    }
    return Case(id=id, **defaults | fields)


def kelvin_then_c(id: str, *, reasoning: str | None = None, **fields: Any) -> Case:
    """Build a case where the model tries `kelvin` against a strict enum and must return `c`."""
    wants = tuple(Want(reasoning=reasoning, calls=(unit(value),)) for value in ("kelvin", "c"))
    expect = Expect(calls=(unit("c"),), content="", reasoning=reasoning)
    defaults: dict[str, Any] = {"tools": (strict(SET_UNIT),), "wants": wants, "expect": expect}
    return Case(id=id, **defaults | fields)


def conversation(tool: str, value: str) -> tuple[Json, ...]:
    """Return a chat with two example calls, which even a very small model imitates."""
    ask = {"role": "user", "content": f"Set the unit to {value}."}
    function = {"name": tool, "arguments": json.dumps({"unit": value})}
    turns: list[Json] = []
    for call_id in ("Ab3dE6gH1", "Ab3dE6gH2"):
        call = {"id": call_id, "type": "function", "function": function}
        turns += [
            ask,
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": call_id, "content": "Busy. Call it again."},
            {"role": "assistant", "content": "It was busy."},
        ]
    return (*turns, ask)
