"""The tools of a request, what the model says to it, and what must come back."""

import contextlib
import functools
import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from enginegate.checks import conformance
from enginegate.checks.builders import closed_object
from enginegate.formats import Format
from enginegate.formats.notation import JSON, Notation, spell_json
from enginegate.model.cases import VERBATIM, Call, Json, Tool, Want, named
from enginegate.model.used_tool import UsedTool
from enginegate.schemas.instances import Deriver
from enginegate.schemas.oracle import Oracle, Undecidable

from . import declarations, values
from .choices import Chooser, Role
from .values import NONE, Sample, SchemaMaker

NAMES = ("get_weather", "search", "save_note", "run")
UNUSED = Tool(name="get_time", parameters={"type": "object", "properties": {"zone": {}}})
NO_OBJECT = {"prose": "It is warm.", "array": "[1]", "string": '"warm"'}
JSON_STYLES = {
    "compact": Notation(comma=",", colon=":"),
    "indented": Notation(indent=2),
    "ascii": Notation(escapes="ascii"),
}
MANY_TOOLS = 10
# Another tool's name, made from that of a called tool, for engines that match names loosely.
SIMILAR_NAMES: dict[str, Callable[[str], str]] = {
    "start": lambda name: name[: len(name) // 2 + 1],
    "end": lambda name: name[len(name) // 2 :],
    "longer": lambda name: f"my_{name[:40]}_too",
}
SLIPS = ("unknown-tool", "broken-json", "unclosed-call", "quoted-arguments", "semicolon")


@dataclass
class Scene:
    """A request's tools and constraints with the model's reply, while they are being built."""

    tools: list[Tool] = field(default_factory=list)
    kinds: dict[str, str] = field(default_factory=dict)
    """By name, the kind of each tool that is no plain function."""
    request: Json = field(default_factory=dict)
    want: Want = field(default_factory=Want)
    forbidden: Want | None = None
    """A reply that the model tries first, and that a mask may refuse."""
    must_be_refused: bool = False
    expect: Json = field(default_factory=dict)
    """The fields of `Expect` that have one right value."""
    may_be_refused: bool = False
    may_be_rejected: bool = False
    stop: str = ""
    """A stop string that the model says after its last call."""
    is_broken: bool = False
    """A call is malformed. A stream cannot take back its start, so it may differ."""

    def has_no_right_reply(self) -> None:
        self.expect, self.may_be_refused = {}, True


def _unused_name(name: str, tools: Sequence[Tool]) -> str:
    return _unused_name(name + "2", tools) if any(name == each.name for each in tools) else name


def _is_valid(schema: Any, value: Any) -> bool | None:
    with contextlib.suppress(Undecidable):
        return Oracle(schema).valid(value)
    return None


@functools.lru_cache(maxsize=256)
def _instances(schema: str) -> tuple[list[Any], list[Any]]:
    """Return the valid and the invalid arguments of a user's tool."""
    with contextlib.suppress(Undecidable):
        found = Deriver(json.loads(schema)).instances()
        valid = [each.arguments for each in found if not each.breaks]
        return valid, [each.arguments for each in found if each.breaks]
    return [], []


class ReplyMaker:
    def __init__(
        self, choose: Chooser, format: Format, own_tools: Sequence[UsedTool], kinds: Sequence[str]
    ) -> None:
        self.choose, self.format, self.own_tools, self.kinds = choose, format, own_tools, kinds
        self.scene = Scene()

    def make(self) -> Scene:
        choose, scene, format = self.choose, self.scene, self.format
        chances = (0.68,) if format.one_call else (0.62, 0.22, 0.08, 0.03)
        calls: list[tuple[Tool, Sample]] = []
        for slot in choose.slots("call", chances):
            calls.append(self._call(slot, calls))
        scene.tools = list({tool.name: tool for tool, _ in calls}.values())
        if unused := choose.pick("unused-tool", ("first", "last"), 0.3 if calls else 0.5):
            self._unused_tools(0 if unused == "first" else len(scene.tools))
        if calls:
            self._calls(calls)
        elif kind := choose.pick("response-format", ("schema", "object"), 0.35):
            self._structured(kind)
        else:
            self._text()
        return scene

    def _unused_tools(self, place: int) -> None:
        choose, tools = self.choose, self.scene.tools
        changes: Json = {"strict": choose.flag("unused-tool.strict-neighbour", 0.25) or None}
        if other := choose.pick("unused-tool.same-keys", ("integer", "string"), 0.3):
            changes["parameters"] = closed_object(**{key: {"type": other} for key in values.KEYS})
        similar = choose.pick("unused-tool.similar-name", SIMILAR_NAMES if tools else (), 0.5)
        stem = SIMILAR_NAMES[similar](tools[0].name) if similar else UNUSED.name
        for number in range(MANY_TOOLS if choose.flag("unused-tool.many-tools", 0.1) else 1):
            name = _unused_name(stem + "s" * number, tools)
            tools.insert(place, UNUSED.model_copy(update=changes | {"name": name}))

    def _call(self, slot: str, earlier: list[tuple[Tool, Sample]]) -> tuple[Tool, Sample]:
        choose = self.choose
        if earlier and (again := choose.pick(f"{slot}.same-tool", ("again", "identical"), 0.4)):
            tool, value = earlier[0]
            arguments = value.second if again == "again" else value.valid
            return tool, Sample(value.schema, arguments, NONE, NONE, value.ambiguous, value.unusual)
        if (own := self._own_tool(slot)) and all(own[0].name != t.name for t, _ in earlier):
            return own
        name, kinds = NAMES[len(earlier)], values.parts()["names"]
        if kind := choose.pick(f"{slot}.tool-name", kinds, 0.2):
            name = choose.one_of(f"{slot}.tool-name.which", kinds[kind])
        elif re.fullmatch(r"[\w-]{1,40}", word := choose.word(f"{slot}.name-word"), re.ASCII):
            name = f"{word}_it"
        kind = choose.pick(f"{slot}.tool-kind", self.kinds, 0.1)
        name = {"namespaced": declarations.PREFIX + name, "search": declarations.SEARCH}.get(
            kind, name
        )
        name = _unused_name(name, [tool for tool, _ in earlier])
        self.scene.kinds |= {name: kind} if kind else {}
        if kind == "custom":  # the model writes its free text as one argument
            said = {"input": values.text(choose, f"{slot}.input", self.format, "ls -l")}
            schema = closed_object(input={"type": "string"})
            return Tool(name=name, parameters=schema), Sample(schema, said, said)
        value = SchemaMaker(choose, self.format).root(slot)
        chance = 0.5 if value.wrong is NONE else 0.9
        strict = choose.pick(f"{slot}.strict", ("true", "true", "false"), chance, Role.SETTING)
        described = choose.flag(f"{slot}.described", 0.25)
        bare = not value.schema.get("properties", True) and choose.flag(f"{slot}.no-schema", 0.4)
        tool = Tool(
            name=name,
            description='Looks "it" up.\nOnce.' if described else None,
            parameters=None if bare else value.schema,
            strict={"true": True, "false": False}.get(strict),
        )
        return tool, Sample({}, {}, {}) if bare else value

    def _own_tool(self, slot: str) -> tuple[Tool, Sample] | None:
        numbers = [str(number) for number in range(len(self.own_tools))]
        if not (number := self.choose.pick(f"{slot}.your-tool", numbers, 0.4)):
            return None
        tool = self.own_tools[int(number)].tool
        valid, invalid = _instances(json.dumps(schema := tool.parameters or {}))
        if not valid:
            return None
        arguments = self.choose.one_of(f"{slot}.your-tool.which", valid)
        broken = invalid and self.choose.flag(f"{slot}.wrong-value", 0.15)
        wrong = self.choose.one_of(f"{slot}.wrong-value.which", invalid) if broken else NONE
        ambiguous = any(self._is_read_as_valid(schema, each, but=each) for each in valid)
        return tool, Sample(schema, arguments, valid[-1], wrong, ambiguous)

    def _is_read_as_valid(self, schema: Json, arguments: Any, but: Any = NONE) -> bool:
        """Whether the arguments, or others that the format writes alike, may be valid."""
        readings = (arguments, *conformance.readings(arguments, self.format))
        return any(_is_valid(schema, each) is not False for each in readings if each is not but)

    def _words(self, path: str, plain: str) -> str:
        """Return text for the model to say outside its calls."""
        said = values.text(self.choose, path, self.format, plain)
        start = self.format.spell(Want(calls=(Call(name="a"),))).lstrip()
        # Where calls have no marker, text that holds JSON may be a call.
        bare = not start.startswith(tuple(self.format.markers)) and re.search(r"[{\[]", said)
        is_markup = f"{path}-word" in self.choose.chosen and re.search(r"[^\w\s]", said)
        if bare or is_markup or values.holds_markup(said, self.format):
            self.scene.has_no_right_reply()
        return said

    def _text(self) -> None:
        scene = self.scene
        scene.expect = {"calls": (), "finish_reason": "stop"}
        scene.want = Want(text=self._words("text", "It is warm."))
        scene.expect |= {"content": scene.want.text} if scene.expect else {}
        if scene.tools and (choice := self.choose.pick("tool_choice", ("auto", "none"), 0.4)):
            scene.request["tool_choice"] = choice

    def _json_style(self) -> Notation:
        """Models write JSON in several ways, of which a grammar may allow only one."""
        style = self.choose.pick("json-style", JSON_STYLES, 0.15)
        self.scene.may_be_refused |= bool(style)
        return JSON_STYLES.get(style, JSON)

    def _structured(self, kind: str) -> None:
        scene, value = self.scene, SchemaMaker(self.choose, self.format).root("response-format")
        wanted: Json = {"type": "json_object"}
        if kind == "schema":
            described = {"name": "reply", "schema": value.schema}
            strict = {"strict": True} if self.choose.flag("response-format.strict", 0.4) else {}
            wanted = {"type": "json_schema", "json_schema": described | strict}
        scene.request["response_format"] = wanted
        scene.want = Want(text=(said := self._json_style().spell(value.valid)))
        scene.expect = {"calls": (), "content": said, "finish_reason": "stop"}
        scene.may_be_refused |= value.unusual
        scene.may_be_rejected |= bool(scene.tools)
        has_markup = values.holds_markup(said, self.format)
        if scene.tools or has_markup or not _is_valid(value.schema, value.valid):
            scene.has_no_right_reply()
        wrong = value.wrong is not NONE and _is_valid(value.schema, value.wrong) is False
        if wrong and kind == "schema":
            scene.forbidden = Want(text=spell_json(value.wrong))
            scene.must_be_refused = not scene.tools
        elif other := self.choose.pick("response-format.other-reply", NO_OBJECT, 0.3):
            scene.forbidden = Want(text=NO_OBJECT[other])
            scene.must_be_refused = not scene.tools

    def _calls(self, made: list[tuple[Tool, Sample]]) -> None:
        scene, format = self.scene, self.format
        calls = tuple(Call(name=tool.name, arguments=value.valid) for tool, value in made)
        scene.expect = {"calls": calls, "content": "", "finish_reason": "tool_calls"}
        for call, (tool, value) in zip(calls, made, strict=True):
            written = spell_json(value.valid)
            has_markup = values.holds_markup(written, format)
            scene.may_be_refused |= value.unusual or has_markup
            if (
                (value.ambiguous and not format.typed_arguments)
                or (has_markup and not (format.json_arguments and format.markers))
                or values.holds_control_tokens(written, format)
                or format.why_unspellable(call, tool.parameters)
                or not _is_valid(value.schema, value.valid)
            ):
                scene.has_no_right_reply()
        said = ""
        if format.text_beside_calls and self.choose.flag("text-before", 0.3):
            said = self._words("text-before.text", "Let me see.")
            scene.expect |= {"content": said} if scene.expect else {}
        scene.want = Want(text=said, calls=calls)
        if format.json_arguments and (style := self._json_style()) is not JSON:
            styled = (
                Call(name=c.name, arguments={VERBATIM: style.spell(c.arguments)}) for c in calls
            )
            scene.want = Want(text=said, calls=tuple(styled))
        self._wrong_call(made)
        self._tool_choice(calls)
        if kind := self.choose.pick("response-format-beside-calls", ("schema", "object"), 0.08):
            described = {"name": "reply", "schema": closed_object(answer={"type": "string"})}
            wanted = {"type": "json_schema", "json_schema": described}
            scene.request["response_format"] = (
                wanted if kind == "schema" else {"type": "json_object"}
            )
            scene.has_no_right_reply()
            scene.must_be_refused, scene.may_be_rejected = False, True
        if not scene.forbidden:
            self._odd_layout(calls)

    def _wrong_call(self, made: list[tuple[Tool, Sample]]) -> None:
        scene = self.scene
        for index, (tool, value) in enumerate(made):
            if value.wrong is not NONE and not self._is_read_as_valid(value.schema, value.wrong):
                calls, wrong = scene.want.calls, Call(name=tool.name, arguments=value.wrong)
                calls = (*calls[:index], wrong, *calls[index + 1 :])
                scene.forbidden = scene.want.model_copy(update={"calls": calls})
                scene.must_be_refused = bool(tool.strict and scene.expect)
                return

    def _tool_choice(self, calls: tuple[Call, ...]) -> None:
        choose, scene = self.choose, self.scene
        options = ("auto", "required", "required", "named", "none")
        if choice := choose.pick("tool_choice", options, 0.5, Role.SETTING):
            scene.request["tool_choice"] = named(calls[0].name) if choice == "named" else choice
        if parallel := choose.pick("parallel_tool_calls", ("true", "false"), 0.2):
            scene.request["parallel_tool_calls"] = parallel == "true"
        if choice in ("required", "named") and scene.want.text:
            scene.may_be_refused = True
            scene.expect.pop("content", None)
        if choice == "named":  # OpenAI's own API ends a named call with `stop`
            scene.expect.pop("finish_reason", None)
        if choice == "none":
            scene.forbidden, scene.want = scene.want, Want(text="It is warm.")
            scene.expect, scene.must_be_refused = {"calls": ()}, False
        elif choice in ("required", "named") and choose.flag("prose-first", 0.1):
            scene.forbidden = Want(text="It is warm.")
            scene.expect, scene.must_be_refused = {}, True
        elif len(calls) > 1 and (parallel == "false" or choice == "named"):
            scene.forbidden = scene.want
            scene.want = scene.want.model_copy(update={"calls": calls[:1]})
            only_first = scene.expect and parallel == "false"
            scene.expect, scene.must_be_refused = {"calls": calls[:1]} if only_first else {}, False

    def _odd_layout(self, calls: tuple[Call, ...]) -> None:
        """Put text after or between the calls, or let the model slip."""
        choose, scene, format = self.choose, self.scene, self.format
        places = ["after"] * format.text_after_calls
        # A format that wraps or numbers its calls has no way to start a second list of them.
        is_one_list = format.markup.opening or re.search(r"\$\{?(index|id)", format.markup.call)
        places += ["between"] * (format.text_after_calls and len(calls) > 1 and not is_one_list)
        if place := choose.pick("later-text", places, 0.12):
            first = calls[:1] if place == "between" else calls
            raw = format.spell(Want(text=scene.want.text, calls=first))
            raw += "\n" + self._words("later-text.text", "Done.")
            raw += "\n" + format.spell(Want(calls=calls[1:])) if place == "between" else ""
            scene.want, scene.may_be_refused = Want(raw=raw), True
            scene.expect = {"calls": calls} if scene.expect else {}
            if place == "after" and choose.flag("later-text.stop-after-calls", 0.5):
                # The spare words keep the stop string from coming with the end of the reply.
                scene.stop, scene.want = "Observation:", Want(raw=f"{raw}\nObservation: it is warm")
        elif slip := choose.pick("slip", SLIPS, 0.06):
            last = calls[-1]
            if slip == "unknown-tool":
                last = Call(name="not_offered", arguments=last.arguments)
            elif slip == "broken-json":
                last = Call(name=last.name, arguments={VERBATIM: '{"city": "Oslo",'})
            elif slip == "quoted-arguments":
                quoted = spell_json(spell_json(last.arguments))
                last = Call(name=last.name, arguments={VERBATIM: quoted})
            raw = format.spell(Want(text=scene.want.text, calls=(*calls[:-1], last)))
            raw += "; " + format.spell(Want(calls=(last,))) if slip == "semicolon" else ""
            closers = (raw.rfind(each) for each in format.closers if slip == "unclosed-call")
            end = max(closers, default=-1)
            scene.forbidden = Want(raw=raw[:end] if end > 0 else raw)
            scene.expect, scene.is_broken = {}, True

    def reasoning(self) -> Json:
        """Return the fields of a want that say how the model reasons."""
        choose, scene, thinking = self.choose, self.scene, self.format.thinking
        assert thinking
        said = self._words("reasoning", "I should look it up.")
        if not (said.strip() or thinking.may_be_empty):
            said = "ok"
        scene.expect |= {"reasoning": said} if "content" in scene.expect else {}
        if choose.flag("reasoning-unclosed", 0.06):
            scene.has_no_right_reply()
            scene.must_be_refused = False
            return {"reasoning": said, "close_reasoning": False}
        if scene.may_be_refused and not scene.expect:
            scene.must_be_refused = False  # the reasoning may not end where the model ends it
        return {"reasoning": said}
