"""Parsers: what the model said must come back exactly, streamed or not, however it is cut up."""

from collections.abc import Iterator
from typing import Any

from enginegate.checks import Check, Context, fixture
from enginegate.checks.builders import SAVE, SET_UNIT, closed_object, round_trip, save, strict, unit
from enginegate.model.about import About
from enginegate.model.cases import Call, Case, Expect, Tool, Want, named

JSON_TYPES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    list: "array",
    dict: "object",
    type(None): "null",
}
TYPES: dict[str, Any] = {
    "numbers": {"least": -7, "ratio": -0.5, "most": 7, "share": 0.5},
    "negative": -7,
    "true": True,
    "null": None,
    "list": [{"on": True, "off": False, "steps": [-1, 2], "name": "a"}],
}
LONG_TEXT = "one two three four five six seven eight nine ten " * 6


def schema_of(value: Any) -> dict[str, Any]:
    if isinstance(value, dict):
        return closed_object(**{key: schema_of(item) for key, item in value.items()})
    if isinstance(value, list):
        return {"type": "array", "items": schema_of(value[0] if value else "")}
    return {"type": JSON_TYPES.get(type(value), "number")}


def granularities(case: Case, context: Context, *, bytewise: bool = False) -> Iterator[Case]:
    """Yield the case unstreamed, and streamed at each token size (one size in a quick run)."""
    yield case.but(stream=False)
    for size in (None, 1, 3) if context.full else (1 if bytewise else None,):
        yield case.but(stream=True, token_bytes=size)


class Values(Check):
    """Each kind of value survives as an argument, with no grammar to help."""

    suite = "formats"
    name = "values"

    def cases(self, context: Context) -> Iterator[Case]:
        kinds: dict[str, list[Any]] = dict(fixture("values.yaml"))
        if context.format.json_arguments and context.format.markers:
            kinds["own-markup"] = [f"write {marker} here" for marker in context.format.markers[:2]]
        if context.full:
            kinds["long"] = [LONG_TEXT * 8]
        for kind, values in kinds.items():
            for number, value in enumerate(values if context.full else values[:1], start=1):
                schema = closed_object(value={"type": JSON_TYPES.get(type(value), "number")})
                case = round_trip(
                    f"{kind}/{number}",
                    Call(name="save", arguments={"value": value}),
                    tools=(Tool(name="save", parameters=schema),),
                    server=context.server,
                    about=About(topic=kind, subject=f"A value ({kind})"),
                )
                yield from granularities(case, context, bytewise=kind in ("scripts", "quotes"))


class Types(Check):
    """A value of each JSON type and sign comes back with its type, alone and nested."""

    suite = "formats"
    name = "types"
    edition = 6

    def cases(self, context: Context) -> Iterator[Case]:
        for kind, value in TYPES.items():
            arguments = {"value": value}
            case = round_trip(
                f"type-{kind}",
                Call(name="save", arguments=arguments),
                tools=(Tool(name="save", parameters=schema_of(arguments)),),
                server=context.server,
                about=About(topic=kind, subject=f"A value ({kind})"),
            )
            yield from granularities(case, context)


class Shapes(Check):
    """One, two and many calls, text around them, and a call that is cut short."""

    suite = "formats"
    name = "shapes"

    def cases(self, context: Context) -> Iterator[Case]:
        for case in self._shapes(context):
            about = About(topic=case.group, subject=f"A reply ({case.group})")
            yield from granularities(case.but(server=context.server, about=about), context)

    def _shapes(self, context: Context) -> Iterator[Case]:
        format = context.format
        yield round_trip("text-only", text="It is <b>warm</b>, {so} [they] say.")
        yield round_trip("one-call", unit("c"))
        yield round_trip("required-call", unit("c"), request={"tool_choice": "required"})
        yield round_trip(
            "named-call",
            save("x"),
            request={"tool_choice": named(SAVE.name)},
            expect=Expect(calls=(save("x"),), content=""),
        )
        yield round_trip(
            "no-arguments",
            Call(name="ping"),
            tools=(Tool(name="ping", parameters={"type": "object", "properties": {}}),),
        )
        yield round_trip(
            "cut-short",
            save(LONG_TEXT),
            request={"max_tokens": 45},
            expect=Expect(finish_reason="length"),
        )
        if not format.one_call:
            yield round_trip("two-calls", unit("c"), save("x"))
            yield round_trip(
                "two-calls/required", unit("c"), unit("c"), request={"tool_choice": "required"}
            )
            yield round_trip(
                "many-calls", *(save(str(n)) for n in range(12 if context.full else 4))
            )
        if format.text_beside_calls:
            yield round_trip("text-before", unit("c"), text="Let me see.")
        if format.text_after_calls:
            spelled = format.spell(Want(calls=(unit("c"),)))
            wants = (context.raw(f"{spelled}\nDone."),)
            yield round_trip("text-after", wants=wants, expect=Expect(calls=(unit("c"),)))
        if format.wrapper_is_optional:
            bare = "".join(format.spell_calls([unit("c")])[1:-1]).strip()
            yield round_trip("without-wrapper", unit("c"), wants=(context.raw(bare),))


class Texts(Check):
    """Arguments as agents write them: code, paths and queries, and many kinds in one call."""

    suite = "formats"
    name = "texts"
    edition = 2

    def cases(self, context: Context) -> Iterator[Case]:
        listed = list(fixture("texts.yaml").items())
        for name, arguments in listed if context.thorough else listed[:2]:
            case = round_trip(
                f"text-{name}",
                Call(name="save", arguments=arguments),
                tools=(Tool(name="save", parameters=schema_of(arguments)),),
                server=context.server,
                about=About(topic=name, subject=f"Arguments ({name})"),
            )
            yield from granularities(case, context)


class UnderAGrammar(Check):
    """The same values and shapes, which a strict tool's grammar must let through."""

    suite = "formats"
    name = "under-a-grammar"
    edition = 2
    first_format_only = True

    def cases(self, context: Context) -> Iterator[Case]:
        free = [case for check in (Values(), Texts(), Shapes()) for case in check.cases(context)]
        if not context.format.one_call:
            request = {"tool_choice": "required"}
            alone = round_trip("one-tool", unit("c"), unit("f"), tools=(SET_UNIT,), request=request)
            about = About(topic="one-tool", subject="A reply (one-tool)")
            free += granularities(alone.but(server=context.server, about=about), context)
        for case in free:
            # A grammar may rightly forbid markup in a value, unusual forms, and unlisted keys.
            odd = case.group in ("own-markup", "without-wrapper", "text-after", "nested")
            if not (odd or case.token_bytes) and (context.full or not case.stream):
                yield case.but(id=f"strict-{case.id}", tools=tuple(map(strict, case.tools)))


test_values = Values()
test_types = Types()
test_texts = Texts()
test_under_a_grammar = UnderAGrammar()
test_shapes = Shapes()
