"""A user's own format: read from a file, or derived from their model's chat template."""

import dataclasses
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pydantic import Field, field_validator

from enginegate import formats
from enginegate.formats import Format, data, deriving
from enginegate.model.cases import Call
from enginegate.model.cell import Model
from enginegate.parsing.config_model import ConfigModel
from enginegate.parsing.document import Document
from enginegate.parsing.text import read_text, text_if_present
from enginegate.util.errors import UsageError

# As transformers chooses for a request with tools, best first.
TEMPLATE_FILES = ("additional_chat_templates/tool_use.jinja", "chat_template.jinja")

EXAMPLE_SHAPE = "The file is YAML, with `reply:` and `calls: [{name: ..., arguments: {...}}]`."


class Derived(NamedTuple):
    format: Format
    notes: list[str]


class _Example(ConfigModel):
    reply: str
    calls: tuple[Call, ...] = Field(min_length=1)

    @field_validator("calls")
    @classmethod
    def _parse_arguments(cls, calls: tuple[Call, ...]) -> tuple[Call, ...]:
        """The API gives arguments as a string of JSON."""
        parsed = (json.loads(a) if isinstance(a := c.arguments, str) else a for c in calls)
        return tuple(Call(name=c.name, arguments=a) for c, a in zip(calls, parsed, strict=True))


class _Examples(ConfigModel):
    examples: tuple[_Example, ...] = Field(min_length=1)


def is_file(written: str) -> bool:
    return "/" in written or written.endswith((".yaml", ".yml", ".json"))


class _Dumper(yaml.SafeDumper):
    def text(self, value: str) -> yaml.Node:
        """Whitespace matters in markup, so it is written where it can be seen."""
        return self.represent_scalar("tag:yaml.org,2002:str", value, '"' if "\n" in value else None)


_Dumper.add_representer(str, _Dumper.text)


def as_yaml(format_data: Mapping[str, Any]) -> str:
    return yaml.dump(format_data, Dumper=_Dumper, allow_unicode=True, sort_keys=False, width=1000)


def _json_object(path: Path) -> dict[str, Any]:
    try:
        found = json.loads(text_if_present(path) or "{}")
    except json.JSONDecodeError as error:
        raise UsageError(
            f"{path}:{error.lineno}: is not JSON: {error.msg}. Fetch it again."
        ) from None
    if not isinstance(found, dict):
        raise UsageError(f"{path}:1: must hold a JSON object.")
    return found


def template_of(model: Model) -> deriving.Template:
    folder = Path(model.tokenizer) if model.tokenizer else None
    config = _json_object(folder / "tokenizer_config.json") if folder else {}
    tokens = {
        key: str(token.get("content") if isinstance(token, dict) else token)
        for key in ("bos_token", "eos_token")
        if (token := config.get(key))
    }
    files = [folder / name for name in TEMPLATE_FILES] if folder else []
    for path in [Path(model.chat_template)] if model.chat_template else filter(Path.is_file, files):
        return deriving.Template(read_text(path), str(path), tokens)
    assert folder
    for name in ("tokenizer_config.json", "chat_template.json"):
        own = _json_object(folder / name).get("chat_template")
        if isinstance(own, list):
            named = {
                each.get("name"): each.get("template") for each in own if isinstance(each, dict)
            }
            own = named.get("tool_use") or named.get("default")
        if isinstance(own, str):
            return deriving.Template(own, f"{folder / name}: chat_template", tokens)
    raise deriving.NoCallsShown(
        f"{folder}: has no chat template. Give --chat-template FILE, or --format."
    )


def _examples(path: Path) -> list[deriving.ExampleReply]:
    try:
        document = Document.read(path)
        if isinstance(document.data, dict) and "examples" in document.data:
            listed = document.validate(_Examples).examples
        else:
            listed = (document.validate(_Example),)
    except UsageError as error:
        raise UsageError(f"{error} {EXAMPLE_SHAPE}") from None
    return [deriving.ExampleReply(each.reply, each.calls) for each in listed]


def template_matches_format(model: Model) -> bool:
    """Whether the model's chat template spells calls as its format does. Raises if unknown."""
    own = deriving.derive(model.format, template_of(model))
    return deriving.spell_alike(own, formats.get(model.format))


def derive(model: Model) -> Derived:
    """The markup comes from the template. The parser's formats only add what it does not show."""
    assert model.parser
    if not data.NAME.fullmatch(model.parser):
        raise UsageError(f"{model.parser!r} is not the name of a tool parser. Correct --parser.")
    examples = _examples(Path(model.example_reply)) if model.example_reply else []
    template = template_of(model)
    format = deriving.derive(model.parser, template, examples, str(model.example_reply))
    siblings = [
        each for each in map(formats.get, formats.names()) if each.tool_parser == model.parser
    ]
    notes = []
    if not examples and (plain := _without_ids(format)) and _alike(plain, siblings):
        format = plain
        notes.append("The id in its history is left out, since the server gives a call its id.")
    if known := _alike(format, siblings):
        if known.needs_reasoning_parser:  # a template shows too little of its channels
            return Derived(known, [])
        format = _filled_in(format, known, from_examples=bool(examples))
        # A parser can tell a model's generation by its tokens, as Mistral's does by [ARGS].
        foreign = {
            token
            for each in siblings
            for token in data.markers_in(each.markup.call)
            if token not in template.text + known.markup.call
        }
        format = _for_parser(format, known, foreign)
    elif known := next(iter(siblings), None):
        format = _for_parser(format, known, set())
        cure = "" if examples else " If only its history differs, give --example-reply FILE."
        notes.append(f"Its calls differ from those of the format {known.name}.{cure}")
    return Derived(_with_reasoning_parser(format, known, model), notes)


def _alike(format: Format, others: list[Format]) -> Format | None:
    return next((each for each in others if deriving.spell_alike(format, each)), None)


def _without_ids(format: Format) -> Format | None:
    call, count = re.subn(rf"(?:{data.MARKER.pattern})\$id\b", "", format.markup.call)
    markup = dataclasses.replace(format.markup, call=call)
    return dataclasses.replace(format, markup=markup) if count else None


def _filled_in(format: Format, known: Format, *, from_examples: bool) -> Format:
    """Take what was not shown from a format that writes all that was shown in the same way."""
    keys = ["text_after_calls", "wrapper_is_optional"]
    if from_examples and type(known) is Format:
        keys += ["markup", "closers", "one_call", "text_beside_calls", "preamble"]
    return dataclasses.replace(format, **{key: getattr(known, key) for key in keys})


def _for_parser(format: Format, known: Format, left_out: set[str]) -> Format:
    """Add the tokens and the config that the parser needs in order to start."""
    special = (*format.special, *(each for each in known.special if each not in left_out))
    markers = (*format.markers, *(each for each in known.markers if each not in left_out))
    return dataclasses.replace(
        format,
        markers=tuple(dict.fromkeys(each for each in markers if each not in special)),
        special=tuple(dict.fromkeys(special)),
        config=known.config,
    )


def _with_reasoning_parser(format: Format, known: Format | None, model: Model) -> Format:
    """Use the parser that was named, or else the family's if it has the same markers."""
    own, usual = format.thinking, known and known.thinking
    if own is None:
        return format
    if model.reasoning_parser:
        usual = formats.reasoning_parsers().get(model.reasoning_parser)
    elif not (usual and usual.closing == own.closing):
        return format
    needs = {key: getattr(usual, key) for key in ("when_on", "when_off", "tokens") if usual}
    parser = model.reasoning_parser or (usual.parser if usual else "")
    return dataclasses.replace(format, thinking=dataclasses.replace(own, parser=parser, **needs))
