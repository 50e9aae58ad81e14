"""Small parts from which suites build their cases."""

from typing import Any

from enginegate.model.cases import Call, Case, Expect, Tool, Want
from enginegate.model.squares import closed_object

SET_UNIT = Tool(
    name="set_unit", parameters=closed_object(unit={"type": "string", "enum": ["c", "f"]})
)
SAVE = Tool(name="save", parameters=closed_object(text={"type": "string"}))
ANSWER = '{"answer": "warm"}'


def strict(tool: Tool) -> Tool:
    return tool.model_copy(update={"strict": True})


def unit(value: str) -> Call:
    return Call(name=SET_UNIT.name, arguments={"unit": value})


def save(text: str) -> Call:
    return Call(name=SAVE.name, arguments={"text": text})


def counting(length: int) -> str:
    """Text in which no part repeats, so that a lost or doubled piece shows."""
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
    """The model says these calls, and exactly they must come back."""
    expect = Expect(calls=calls, content=text, finish_reason="tool_calls" if calls else "stop")
    defaults: dict[str, Any] = {
        "tools": (SET_UNIT, SAVE),
        "wants": (Want(text=text, calls=calls),),
        "expect": expect,
    }
    return Case(id=id, **defaults | fields)


def kelvin_then_c(id: str, *, reasoning: str | None = None, **fields: Any) -> Case:
    """The model tries a value outside a strict tool's enum, and must end with a valid one."""
    wants = tuple(Want(reasoning=reasoning, calls=(unit(value),)) for value in ("kelvin", "c"))
    expect = Expect(calls=(unit("c"),), content="", reasoning=reasoning)
    defaults: dict[str, Any] = {"tools": (strict(SET_UNIT),), "wants": wants, "expect": expect}
    return Case(id=id, **defaults | fields)
