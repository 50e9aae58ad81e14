"""What a user's clients send, without the text of their requests."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from enginegate.model.cases import Json, Tool
from enginegate.model.squares import Square, Strict, ToolChoice

# What nearly any conversation has: the keys of a turn, and the types of turns and their parts.
USUAL_IN_A_TURN = {
    *("role", "content", "type", "id", "status", "tool_calls", "tool_call_id", "call_id"),
    *("arguments", "output", "message", "function_call", "function_call_output"),
    *("text", "input_text", "output_text", "tool_use", "tool_result"),
}


class RequestShape(BaseModel):
    """Logged requests that are alike, or tools from a plain list. None stands for unknown."""

    model_config = ConfigDict(frozen=True)

    count: int = 1
    api: str | None = None
    stream: bool | None = None
    tool_choice: ToolChoice | None = None
    stricts: tuple[Strict, ...] = ()
    """Empty for a request with no tools."""
    fields: tuple[str, ...] | None = None
    """What `fields_of` finds in it."""
    keywords: tuple[str, ...] = ()
    """The JSON Schema keywords of its tools."""
    may_be_constrained: bool = True
    """False once a run has shown that no engine gives such requests a tool grammar."""

    @classmethod
    def of_tools(cls, sent: Sequence[Tool]) -> Self:
        names: dict[bool | None, Strict] = {None: "unset", False: "false", True: "true"}
        stricts = {names[tool.strict] for tool in sent}
        if "true" in stricts and len(stricts) > 1:
            stricts = stricts - {"unset"} | {"mixed"}
        keywords = {keyword for tool in sent for keyword in _keywords(tool.parameters)}
        return cls(stricts=tuple(sorted(stricts)), keywords=tuple(sorted(keywords)))

    @property
    def logged(self) -> bool:
        return self.fields is not None

    @property
    def squares(self) -> set[Square]:
        return {Square(self.tool_choice or "auto", strict) for strict in self.stricts}

    def may_use(self, *apis: str) -> bool:
        """Whether these requests may go to any of the given APIs."""
        if self.api is not None:
            return self.api in apis
        # A logged request is in doubt only if it has `messages`. A list of tools fits all three.
        possible = {"chat", "messages"} if self.logged else {"chat", "messages", "responses"}
        return not possible.isdisjoint(apis)

    def may_send(self, *names: str) -> bool:
        return self.fields is None or any(name in self.fields for name in names)


def fields_of(body: Json) -> set[str]:
    """Name the fields of a request, and what is unusual in its conversation."""
    found = {str(key) + "=null" * (value is None) for key, value in body.items()}
    turns = _objects(body.get("messages")) + _objects(body.get("input"))
    if "x-anthropic-billing-header" in f"{body.get('system')}{turns[:2]}":
        found.add("turn.billing-header")
    for index, turn in enumerate(turns):
        names = {str(key) for key in turn} | {
            str(each.get("type", "text")) for each in (turn, *_objects(turn.get("content")))
        }
        role = turn.get("role")
        if role in ("system", "developer") and (index or found & {"system", "instructions"}):
            names.add("late-system")
        if role == "developer" or (role == "assistant" and index == len(turns) - 1):
            names.add(role)
        found |= {f"turn.{name}" for name in names - USUAL_IN_A_TURN}
    return found


def _objects(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _keywords(schema: Any) -> Iterator[str]:
    if isinstance(schema, list):
        yield from (keyword for each in schema for keyword in _keywords(each))
    for key, value in schema.items() if isinstance(schema, dict) else ():
        yield key
        if key in ("properties", "patternProperties", "$defs", "definitions"):
            yield from _keywords(list(value.values()) if isinstance(value, dict) else None)
        elif key not in ("enum", "const", "default", "examples"):
            yield from _keywords(value)
