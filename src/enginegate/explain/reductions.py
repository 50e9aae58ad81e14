"""Cases that are one step smaller than a given one."""

import copy
from collections.abc import Iterator
from typing import Any

from enginegate.model.cases import Call, Case, Server, Tool

Steps = tuple[str | None, ...]
"""A path into a call's arguments. Each step is a key, or None for every item of an array."""


def smaller(case: Case) -> Iterator[Case]:
    """Yield each case that is one reduction smaller, largest reductions first."""
    called = {call.name for want in case.wants for call in want.calls}
    for index, tool in enumerate(case.tools):
        if tool.name not in called:
            yield case.but(tools=_without(case.tools, index))
    for index in range(len(case.messages) if len(case.messages) > 1 else 0):
        yield case.but(messages=_without(case.messages, index))
    for index, tool in enumerate(case.tools):
        if tool.description:
            yield _with_tool(case, index, tool.model_copy(update={"description": None}))
        for schema, place, dropped in _smaller_schemas(tool.parameters or {}, ()):
            lean = _with_tool(case, index, tool.model_copy(update={"parameters": schema}))
            yield (
                _without_argument(lean, tool.name, (*place, dropped))
                if dropped is not None
                else lean
            )
    for key in case.request:
        yield case.but(request={name: v for name, v in case.request.items() if name != key})
    yield from _plainer(case)


def _plainer(case: Case) -> Iterator[Case]:
    server = case.server
    if case.stream:
        yield case.but(stream=False)
    if case.token_bytes:
        yield case.but(token_bytes=None)
    if case.api != ("chat",):
        yield case.but(api=("chat",))
    if server.drafts:
        plain = Server(
            reasoning=server.reasoning, args=server.args, env=server.env, name=server.name
        )
        yield case.but(server=plain, drafts=None)
    if server.reasoning:
        yield case.but(
            server=server.model_copy(update={"reasoning": False}),
            wants=tuple(want.model_copy(update={"reasoning": None}) for want in case.wants),
            expect=case.expect.model_copy(update={"reasoning": None}),
        )


def _without(items: tuple[Any, ...], index: int) -> tuple[Any, ...]:
    return items[:index] + items[index + 1 :]


def _with_tool(case: Case, index: int, tool: Tool) -> Case:
    return case.but(tools=(*case.tools[:index], tool, *case.tools[index + 1 :]))


def _smaller_schemas(schema: Any, place: Steps) -> Iterator[tuple[Any, Steps, str | None]]:
    """Yield each smaller schema, with the path and name of the removed property, if any."""
    if not isinstance(schema, dict):
        return
    properties = schema.get("properties", {})
    for name in properties:
        lean = schema | {"properties": {k: v for k, v in properties.items() if k != name}}
        if "required" in schema:
            lean["required"] = [each for each in schema["required"] if each != name]
        yield lean, place, name
    for name, part in properties.items():
        for lean, where, dropped in _smaller_schemas(part, (*place, name)):
            yield schema | {"properties": properties | {name: lean}}, where, dropped
    for lean, where, dropped in _smaller_schemas(schema.get("items"), (*place, None)):
        yield schema | {"items": lean}, where, dropped
    for name in schema.get("$defs", {}):
        yield (
            schema | {"$defs": {k: v for k, v in schema["$defs"].items() if k != name}},
            place,
            None,
        )
    for keyword in schema:
        if keyword not in ("type", "properties", "items"):
            yield {key: value for key, value in schema.items() if key != keyword}, place, None


def _without_argument(case: Case, tool: str, steps: Steps) -> Case:
    def drop(value: Any, rest: Steps) -> None:
        if isinstance(value, list) and rest[0] is None:
            for item in value:
                drop(item, rest[1:])
        elif isinstance(value, dict) and rest[0] in value:
            value.pop(rest[0]) if len(rest) == 1 else drop(value[rest[0]], rest[1:])

    def lean(calls: tuple[Call, ...]) -> tuple[Call, ...]:
        copies = copy.deepcopy(calls)
        for call in copies:
            if call.name == tool:
                drop(call.arguments, steps)
        return copies

    wants = tuple(want.model_copy(update={"calls": lean(want.calls)}) for want in case.wants)
    expected = case.expect.calls and lean(case.expect.calls)
    return case.but(wants=wants, expect=case.expect.model_copy(update={"calls": expected}))
