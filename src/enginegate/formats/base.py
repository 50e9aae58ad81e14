"""How a model family spells its reasoning, its text and its tool calls."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from string import Template
from typing import Any

from enginegate.formats import folder
from enginegate.model.cases import VERBATIM, Call, Want, named


class Gap(str):
    """Whitespace that a model writes by habit, and leaves out where the mask refuses it."""

    __slots__ = ()


NO_GAP = Gap("")


@dataclass(frozen=True, kw_only=True)
class Markup:
    """Templates with `$name`, `$index` and `$arguments`; and `$key`, `$value` and `$type`."""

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
    """The engine's name for the tool parser, unless the user gives `--parser`."""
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
    sibling_markups: dict[str, Markup] = field(default_factory=dict)
    """The markup of other models that the engine serves with the same parser, by their name."""
    config: dict[str, Any] = field(default_factory=dict)
    """Keys of `config.json` that the engine reads to treat the model as one of this family."""
    tokenizer_mode: str | None = None
    """The value of `--tokenizer-mode`, if the engine writes the prompt without a template."""

    @property
    def json_arguments(self) -> bool:
        return self.markup.argument is None

    @property
    def typed_arguments(self) -> bool:
        """Whether the markup distinguishes the string "7" from the number 7."""
        return "$type" in (self.markup.argument or "$type")

    def thinking_switch(self, *, on: bool) -> dict[str, bool]:
        """The `chat_template_kwargs` that turn reasoning on or off. Mistral takes none."""
        switched = self.thinking and self.tokenizer_mode != "mistral"
        return dict.fromkeys(("thinking", "enable_thinking") if switched else (), on)

    def can_spell(self, arguments: Any) -> bool:
        """Whether the format can express `arguments`. Tag markup cannot escape its own tags."""
        if self.json_arguments:
            return True
        return not any(closer in spell_json(arguments) for closer in (*self.closers, *self.markers))

    def write_tokenizer(self, target: Path) -> folder.Tokens:
        return folder.write_tokenizer(target, self.turns.stop, self.markers, self.special)

    def environment(self, model: Path) -> dict[str, str]:
        return {}

    def spell_arguments(self, arguments: Any) -> str:
        if self.markup.argument is None or is_verbatim(arguments):
            return spell_json(arguments)
        return "".join(self.spell_argument(key, value) for key, value in arguments.items())

    def spell_argument(self, key: str, value: Any) -> str:
        text = value if isinstance(value, str) else spell_json(value)
        template = Template(self.markup.argument or "")
        return template.substitute(key=key, value=text, type=self.type_word(value))

    def type_word(self, value: Any) -> str:
        return "true" if isinstance(value, str) else "false"

    def spell_calls(self, calls: Sequence[Call]) -> list[str]:
        parts = [self.markup.opening]
        for index, call in enumerate(calls):
            spelled = Template(self.markup.call).substitute(
                name=call.name,
                index=index + self.markup.first_index,
                arguments=self.spell_arguments(call.arguments),
            )
            parts += [self.markup.between, spelled] if index else [spelled]
        return [*parts, self.markup.closing]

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
            return [want.text]
        gap = self.markup.after_text if want.text else NO_GAP
        return [want.text, gap, self.markup.before, *self.spell_calls(want.calls)]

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
        return ways

    def spell(self, want: Want) -> str:
        return "".join(self.spellings(want)[0])


def is_verbatim(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == [VERBATIM]


def spell_json(value: Any) -> str:
    """Serialise JSON as chat templates do, leaving `$verbatim` parts as they are."""
    if is_verbatim(value):
        return str(value[VERBATIM])
    if isinstance(value, dict):
        pairs = (f"{spell_json(key)}: {spell_json(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(spell_json, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
