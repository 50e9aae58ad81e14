"""Faults that need a large request, a late position or an unusual name."""

from collections.abc import Iterator
from typing import Any

from enginegate.checks import Context
from enginegate.checks.builders import SET_UNIT, closed_object, counting, round_trip, unit
from enginegate.checks.enforced import EnforcedCheck, enforced_case
from enginegate.model.about import About
from enginegate.model.cases import Call, Case, Server, Tool, named

UNIT = {"type": "string", "enum": ["c", "f"]}
TOOLS = 130
TOOL_NAMES = {
    "hyphen": "get-unit",
    "dot": "units.get",
    "underscores": "mcp__home__get_unit",
    "capitals": "GetUnitV2",
    "digit-first": "2units",
    "markup-word": "functions",
    "long": "get_" + "unit_" * 11 + "today",
}
KEYS = {
    "hyphen": ["max-age"],
    "dot": ["user.id"],
    "symbols": ["$filter", "@id", "a[0]"],
    "space": ["first name"],
    "accents": ["größe", "名"],
    "capitals": ["userId", "USERID", "_id", "2"],
    "schema-words": ["title", "description", "type", "default", "enum", "properties", "required"],
    "call-words": ["name", "arguments", "parameters", "id", "function", "strict"],
}


def one_tool(id: str, schema: dict[str, Any], wrong: Any, right: Any, **fields: Any) -> Case:
    name = fields.pop("name", "save")
    calls = ([Call(name=name, arguments=arguments)] for arguments in (wrong, right))
    return enforced_case(id, [Tool(name=name, parameters=schema)], *calls, **fields)


def last_key(id: str, keys: list[str], **fields: Any) -> Case:
    right = dict.fromkeys(keys, "c")
    schema = closed_object(**dict.fromkeys(keys, UNIT))
    return one_tool(id, schema, right | {keys[-1]: "kelvin"}, right, **fields)


def among_many(position: int, value: str, label: str) -> Case:
    """Build a case that calls one of many tools. Each has its own enum, to expose mix-ups."""
    values = [value if n == position else f"u{n}" for n in range(TOOLS)]
    tools = [
        Tool(name=f"t{n}", parameters=closed_object(unit={"type": "string", "enum": [each]}))
        for n, each in enumerate(values)
    ]
    wrong, right = ([Call(name=f"t{position}", arguments={"unit": v})] for v in ("k", value))
    return enforced_case(f"many-tools/{label}", tools, wrong, right)


class Sizes(EnforcedCheck):
    """The end of a large schema or reply is still enforced, and the reply comes back intact."""

    suite = "formats"
    name = "sizes"
    first_format_only = True

    def conditions(self, context: Context) -> Iterator[Case]:
        for number, case in enumerate([*self._requests(), *self._replies(context)]):
            yield case.but(stream=None if context.full else bool(number % 2))
            if context.full and case.tool_choice == "required" and case.tools[0].strict:
                yield case.but(id=f"{case.id}/auto", request={}, stream=False)
                yield case.but(api=("responses", "messages"), stream=bool(number % 2))
        if context.full:
            yield long_argument("very-long-argument", 4500).but(stream=False)

    def _requests(self) -> Iterator[Case]:
        for position in (0, TOOLS // 2, TOOLS - 1):
            yield (case := among_many(position, f"u{position}", str(position)))
        yield case.but(id="many-tools/named", request={"tool_choice": named(f"t{TOOLS - 1}")})
        # These differ from the above in one place, which a cache of grammars must notice.
        yield from (among_many(at, "other", f"{at}-changed") for at in (TOOLS // 2, TOOLS - 1))
        invented = case.wants[1].model_copy(update={"calls": (Call(name="other"),)})
        loose = tuple(tool.model_copy(update={"strict": None}) for tool in case.tools)
        yield case.but(id="many-tools/not-strict", tools=loose, wants=(invented, case.wants[1]))

        keys = [f"k{n}" for n in range(70)]
        yield (case := last_key("many-keys/enum", keys))
        lacking = Call(name="save", arguments=dict.fromkeys(keys[:-1], "c"))
        yield enforced_case("many-keys/missing", case.tools, [lacking], case.wants[1].calls)
        optional = {"type": "object", "properties": dict.fromkeys(keys[:40], UNIT)}
        yield one_tool("many-keys/optional", optional, {"k39": "kelvin"}, {"k39": "c"})
        enum = closed_object(unit={"type": "string", "enum": [f"u{n}" for n in range(600)]})
        yield one_tool("large-enum", enum, {"unit": "kelvin"}, {"unit": "u599"})
        nested: tuple[Any, Any, Any] = UNIT, "kelvin", "c"
        for _ in range(13):
            nested = closed_object(a=nested[0]), {"a": nested[1]}, {"a": nested[2]}
        yield one_tool("deep-nesting", *nested)

        usual = [SET_UNIT], [unit("kelvin")], [unit("c")]
        described = closed_object(unit=UNIT | {"description": counting(5000)})
        tool = Tool(name=SET_UNIT.name, description=counting(5000), parameters=described)
        yield enforced_case("long-descriptions", [tool], *usual[1:])
        turns = [{"role": ("user", "assistant")[n % 2], "content": str(n)} for n in range(201)]
        yield enforced_case("long-history", *usual, messages=turns)
        yield enforced_case(
            "long-prompt", *usual, messages=[{"role": "user", "content": counting(34_000)}]
        )

    def _replies(self, context: Context) -> Iterator[Case]:
        schema = closed_object(units={"type": "array", "items": UNIT})
        units = ["c", "f"] * 65
        yield one_tool("long-array", schema, {"units": [*units, "k"]}, {"units": [*units, "c"]})
        yield long_argument("long-argument", 1100)
        if not context.format.one_call:
            calls = [unit("cf"[n % 3 % 2]) for n in range(34 if context.full else 12)]
            yield enforced_case(
                "late-call", [SET_UNIT], [*calls, unit("kelvin")], [*calls, unit("c")]
            )
        usual = [SET_UNIT], [unit("kelvin")], [unit("c")]
        if context.format.text_beside_calls:
            yield enforced_case("long-text", *usual, text=counting(1100), request={})
        if True in context.reasoning_modes:
            server = Server(reasoning=True)
            yield enforced_case("long-reasoning", *usual, reasoning=counting(1100), server=server)


def long_argument(id: str, length: int) -> Case:
    schema, text = closed_object(text={"type": "string"}, unit=UNIT), counting(length)
    return one_tool(id, schema, *({"text": text, "unit": value} for value in ("kelvin", "c")))


class Names(EnforcedCheck):
    """Tools and keys with names of any usual shape come back intact, and are enforced."""

    suite = "formats"
    name = "names"

    def conditions(self, context: Context) -> Iterator[Case]:
        yield last_key("tool-name/and-keys", ["title", "max-age"], name="get-unit")
        if not context.format.one_call:  # a call's number may be part of its name or its id
            calls = [unit("cf"[n % 3 % 2]) for n in range(12)]
            yield round_trip("twelve-calls", *calls, stream=None, about=About(edition=8))
        if not context.thorough:  # each format has its own parser, and some give a dot a meaning
            dotted = last_key("tool-name/dot", ["unit"], name=TOOL_NAMES["dot"])
            yield _with_no_grammar(dotted, About(optional=True, edition=8), context)
            return
        cases = [last_key(f"tool-name/{k}", ["unit"], name=v) for k, v in TOOL_NAMES.items()]
        cases += [last_key(f"key-name/{kind}", keys) for kind, keys in KEYS.items()]
        alike = [SET_UNIT.model_copy(update={"name": name}) for name in ("set", "set_unit_2")]
        cases.append(
            enforced_case("tool-name/alike", [*alike, SET_UNIT], [unit("kelvin")], [unit("c")])
        )
        for case in cases:
            about = About(optional="." in case.tools[0].name)
            yield case.but(stream=None if context.full else False, about=about)
            yield _with_no_grammar(case, about, context)


def _with_no_grammar(case: Case, about: About, context: Context) -> Case:
    return round_trip(
        f"{case.id}/free",
        *case.wants[1].calls,
        tools=tuple(tool.model_copy(update={"strict": None}) for tool in case.tools),
        stream=None if context.full else True,
        api=("chat", "responses", "messages") if context.full else "chat",
        about=about,
    )


test_sizes = Sizes()
test_names = Names()
