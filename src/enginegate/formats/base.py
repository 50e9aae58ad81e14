"""How a model family spells its reasoning, its text and its tool calls."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import Any, ClassVar

from pydantic_core import core_schema

from enginegate.formats import folder
from enginegate.formats.notation import JSON, Notation, is_verbatim, json_type, spell_json, types_in
from enginegate.model.cases import Call, Want, named

__all__ = [
    "IDENTIFIER",
    "NO_GAP",
    "Format",
    "Gap",
    "Markup",
    "Thinking",
    "Turns",
    "call_id",
    "is_verbatim",
    "spell_json",
]

IDENTIFIER = r"[^\W\d]\w*"


def call_id(index: int) -> str:
    """Nine letters and digits, as Mistral's templates demand."""
    return f"call{index:05}"


class Gap(str):
    """Whitespace that a model writes by habit, and leaves out where the mask refuses it."""

    __slots__ = ()

    @classmethod
    def __get_pydantic_core_schema__(cls, *_: Any) -> core_schema.CoreSchema:
        return core_schema.no_info_after_validator_function(cls, core_schema.str_schema())


class DoubtfulGap(Gap):
    """A gap that the engine is known to refuse. The echo model cannot adapt, and leaves it out."""

    __slots__ = ()


NO_GAP = Gap("")


@dataclass(frozen=True, kw_only=True)
class Markup:
    """`call` has `$name`, `$arguments`, `$index` and `$id`; `argument` has `$key`, `$value`
    and `$type`."""

    call: str
    argument: str | None = None
    """None: the arguments are one JSON object."""
    opening: str = ""
    """Written once before all the calls of a reply, as `closing` is after them."""
    closing: str = ""
    before: Gap = NO_GAP
    """Whitespace before `opening`."""
    after_text: Gap = NO_GAP
    """More whitespace there, if the reply has text."""
    between: Gap = NO_GAP
    """Whitespace between two calls."""
    first_index: int = 0
    """The `$index` of the first call."""
    after: Gap = NO_GAP
    """Whitespace after `closing`."""
    separator: str = ""
    """Text between two calls."""
    argument_separator: str = ""
    notation: Notation = JSON
    """How the arguments are written, or with `argument` their values."""
    raw_strings: bool = True
    """With `argument`: a string is written as it is, with no quotes."""
    cdata: bool = False
    """A raw string with `<`, `&` or a newline is written as a CDATA section."""
    literals: dict[str, str] = field(default_factory=dict)
    """Other words for `true`, `false` and `null`, where they are a whole `$value`."""
    types: dict[str, str] = field(default_factory=dict)
    """The `$type` of each JSON type. By default it says whether the value is a string."""
    item: str | None = None
    """If set, nested values are written with `argument` too, and this is the key in a list."""
    names: str | None = None
    """A regular expression for the tool names that can be written, if not all can."""
    keys: str | None = None
    """The same for the keys of arguments."""
    unknown_types: tuple[str, ...] = ()
    """JSON types whose spelling is not known. A call that has one is not judged."""

    def type_word(self, value: Any) -> str:
        return self.types.get(json_type(value), "true" if isinstance(value, str) else "false")

    def spell_value(self, value: Any) -> str:
        if isinstance(value, str) and self.raw_strings:
            return f"<![CDATA[{value}]]>" if self.cdata and re.search("[<&\n]", value) else value
        if self.item and isinstance(value, list):
            return "".join(self.spell_argument(self.item, each) for each in value)
        if self.item and isinstance(value, dict):
            return self.spell_arguments(value)
        return self.literals.get(text := self.notation.spell(value), text)

    def spell_argument(self, key: str, value: Any, type_word: str | None = None) -> str:
        return Template(self.argument or "").substitute(
            key=key, value=self.spell_value(value), type=type_word or self.type_word(value)
        )

    def spell_arguments(self, arguments: Any, each: Callable[[str, Any], str] | None = None) -> str:
        if self.argument is None or is_verbatim(arguments):
            return self.notation.spell(arguments)
        spell = each or self.spell_argument
        return self.argument_separator.join(spell(key, value) for key, value in arguments.items())

    def spell_calls(
        self, calls: Sequence[Call], each: Callable[[Any], str] | None = None
    ) -> list[str]:
        parts = [self.opening]
        for index, call in enumerate(calls):
            spelled = Template(self.call).substitute(
                name=call.name,
                index=index + self.first_index,
                id=call_id(index),
                arguments=(each or self.spell_arguments)(call.arguments),
            )
            parts += [self.between, self.separator + spelled] if index else [spelled]
        return [*parts, self.closing]


@dataclass(frozen=True, kw_only=True)
class Thinking:
    parser: str
    """The value of `--reasoning-parser`."""
    opening: str = "<think>"
    closing: str = "</think>"
    opened_by_prompt: bool = True
    """The chat template writes `opening`, and the model does not."""
    before_closing: str = ""
    """What the model writes between its reasoning and `closing`."""
    after: Gap = NO_GAP
    """Whitespace after `closing`."""
    prompt_when_off: str = ""
    """What the chat template ends with when thinking is off."""
    may_be_empty: bool = True
    """False if the model omits the reasoning markers when it has no reasoning."""
    always: bool = False
    """A request cannot turn the reasoning off."""
    when_on: dict[str, str] = field(default_factory=dict)
    """`chat_template_kwargs` that turn it on, beside `thinking` and `enable_thinking`."""
    when_off: dict[str, str] = field(default_factory=dict)
    tokens: tuple[str, ...] = ()
    """Other tokens that the parser looks for."""


@dataclass(frozen=True, kw_only=True)
class Turns:
    """The markup around each turn of a conversation. `$role` stands for the speaker."""

    opening: str
    closing: str
    stop: str
    """The token with which the model ends its turn."""


@dataclass(frozen=True, kw_only=True)
class Format:
    name: str
    """The engine's name for the tool parser, unless `parser` or `--parser` gives another."""
    parser: str | None = None
    markup: Markup
    turns: Turns
    markers: tuple[str, ...]
    """Added tokens that decoding keeps, such as `<tool_call>`."""
    special: tuple[str, ...]
    """Special tokens, which decoding drops unless a parser asks for them."""
    closers: tuple[str, ...] = ()
    """Closing markup, innermost first, for ending a call after the mask has changed its text."""
    endings: tuple[str, ...] = ()
    """Tokens other than `turns.stop` that end a reply."""
    thinking: Thinking | None = None
    """None if the model does not reason."""
    needs_reasoning_parser: bool = False
    """Even a reply without reasoning has markup that only the reasoning parser can read."""
    one_call: bool = False
    """A reply holds at most one call."""
    text_beside_calls: bool = True
    """A reply may hold both text and calls."""
    text_after_calls: bool = True
    """Text may follow the last call."""
    wrapper_is_optional: bool = False
    """The model is known to leave out `markup.opening` and `markup.closing` at times."""
    answer: str = "$text"
    """The markup of a reply that has only text."""
    preamble: str = "$text"
    """The markup of text before calls."""
    config: dict[str, Any] = field(default_factory=dict)
    """Keys of `config.json` that the engine reads to treat the model as one of this family."""
    tokenizer_mode: str | None = None
    """The value of `--tokenizer-mode`, if the engine writes the prompt without a template."""
    tokenizer_config: dict[str, Any] = field(default_factory=dict)
    """Keys of `tokenizer_config.json` that the template or the parser reads."""
    fixed_keys: ClassVar[tuple[str, ...]] = ()
    """The keys that a subclass's methods do not read, and so a format file cannot change."""

    @property
    def tool_parser(self) -> str:
        return self.parser or self.name

    @property
    def json_arguments(self) -> bool:
        return self.markup.argument is None

    @property
    def typed_arguments(self) -> bool:
        """Whether the markup distinguishes the string "7" from the number 7."""
        return "$type" in (self.markup.argument or "$type") or not self.markup.raw_strings

    def thinking_switch(self, *, on: bool) -> dict[str, Any]:
        """The `chat_template_kwargs` that turn reasoning on or off. Mistral takes none."""
        thinking = self.thinking
        if not thinking or self.tokenizer_mode == "mistral" or (thinking.always and not on):
            return {}
        own = thinking.when_on if on else thinking.when_off
        return {"thinking": on, "enable_thinking": on, **own}

    def can_spell(self, arguments: Any) -> bool:
        """Whether the format can express `arguments`. Tag markup cannot escape its own tags."""
        if self.json_arguments or not self.markup.raw_strings:
            return True
        return not any(closer in spell_json(arguments) for closer in (*self.closers, *self.markers))

    def why_unspellable(self, call: Call, parameters: Any = None) -> str | None:
        """Return what the markup has no way to write, of a call to a tool with this schema."""
        markup, arguments = self.markup, call.arguments
        if markup.names and not re.fullmatch(markup.names, call.name):
            return "such a name of a tool"
        if not isinstance(arguments, dict) or is_verbatim(arguments):
            return None
        if markup.keys and not all(re.fullmatch(markup.keys, key) for key in arguments):
            return "such a key"
        if markup.unknown_types and (found := types_in(arguments) & {*markup.unknown_types}):
            return f"a value of the type {min(found)}, which its example does not show"
        if markup.cdata and any("]]>" in v for v in arguments.values() if isinstance(v, str)):
            return "the end of a CDATA section"
        if markup.item and not _declared(arguments, parameters):
            return "a null, or a nested value whose type is not declared"
        return None

    def write_tokenizer(self, target: Path) -> folder.Tokens:
        stop, config = self.turns.stop, self.tokenizer_config
        return folder.write_tokenizer(target, stop, self.markers, self.special, config)

    def environment(self, model: Path) -> dict[str, str]:
        return {}

    def spell_arguments(self, arguments: Any) -> str:
        return self.markup.spell_arguments(arguments, self.spell_argument)

    def spell_argument(self, key: str, value: Any) -> str:
        return self.markup.spell_argument(key, value, self.type_word(value))

    def type_word(self, value: Any) -> str:
        return self.markup.type_word(value)

    def spell_calls(self, calls: Sequence[Call]) -> list[str]:
        return self.markup.spell_calls(calls, self.spell_arguments)

    def spell_reasoning(self, want: Want) -> list[str]:
        if self.thinking is None or want.reasoning is None:
            return []
        thinking = self.thinking
        parts = ["" if thinking.opened_by_prompt else thinking.opening, want.reasoning]
        if want.close_reasoning:
            parts += [thinking.before_closing + thinking.closing, thinking.after]
        return parts

    def spell_answer(self, want: Want) -> list[str]:
        if not want.calls:
            return [Template(self.answer).substitute(text=want.text)]
        text = Template(self.preamble).substitute(text=want.text) if want.text else ""
        gap = self.markup.after_text if want.text else NO_GAP
        return [text, gap, self.markup.before, *self.spell_calls(want.calls), self.markup.after]

    def spellings(self, want: Want, tool_choice: Any = None) -> list[list[str]]:
        """Return the ways to write a want, best first, each as a list of text parts.

        An engine with no grammar for the markup forces `required` and named calls into plain JSON.
        A real model complies, so the scripted model needs that spelling too.
        """
        reasoning = self.spell_reasoning(want)
        if want.raw is not None:
            return [[*reasoning, want.raw]]
        ways = [[*reasoning, *self.spell_answer(want)]]
        if want.calls and tool_choice == "required":
            listed = [{"name": call.name, "parameters": call.arguments} for call in want.calls]
            ways.append([*reasoning, spell_json(listed)])
        elif want.calls and tool_choice == named(want.calls[0].name):
            ways.append([*reasoning, spell_json(want.calls[0].arguments)])
        elif not want.calls and self.answer != "$text":  # a response format may forbid the markup
            ways.append([*reasoning, want.text])
        if (
            len(ways) > 1
            and want.calls
            and self.json_arguments
            and self.markup.opening.endswith("[")
        ):
            # For a model that lists its calls, an engine may force the model's own keys.
            listed = [{"name": call.name, "arguments": call.arguments} for call in want.calls]
            ways.append([*reasoning, spell_json(listed)])
        return ways

    def spell(self, want: Want) -> str:
        return "".join(self.spellings(want)[0])


def _declared(value: Any, schema: Any) -> bool:
    """Whether a schema settles the type of each part of a value that is written as bare text."""
    own = schema if isinstance(schema, dict) else {}
    if own.keys() & {"$ref", "anyOf", "oneOf", "allOf"} or isinstance(value, str):
        return True
    if value is None or "type" not in own:
        return False
    if isinstance(value, dict):
        properties, others = own.get("properties", {}), own.get("additionalProperties")
        return all(_declared(item, properties.get(key, others)) for key, item in value.items())
    return not isinstance(value, list) or all(_declared(item, own.get("items")) for item in value)
