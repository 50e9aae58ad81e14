"""A user's own format: read from a file, or derived from their model's chat template."""

import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import Field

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


class _Example(ConfigModel):
    reply: str
    calls: tuple[Call, ...] = Field(min_length=1)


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
    raise UsageError(f"{folder}: has no chat template. Give --chat-template FILE, or --format.")


def _examples(path: Path) -> list[deriving.ExampleReply]:
    document = Document.read(path)
    if isinstance(document.data, dict) and "examples" in document.data:
        listed = document.validate(_Examples).examples
    else:
        listed = (document.validate(_Example),)
    return [deriving.ExampleReply(each.reply, each.calls) for each in listed]


def derive(model: Model) -> deriving.Derived:
    """The markup comes from the template alone. The parser only adds what it needs to start."""
    assert model.parser
    if not data.NAME.fullmatch(model.parser):
        raise UsageError(f"{model.parser!r} is not the name of a tool parser. Correct --parser.")
    examples = _examples(Path(model.example_reply)) if model.example_reply else []
    format, notes = deriving.derive(
        model.parser, template_of(model), examples, str(model.example_reply)
    )
    siblings = [
        each for each in map(formats.get, formats.names()) if each.tool_parser == model.parser
    ]
    alike = [each for each in siblings if deriving.spell_alike(format, each)]
    if alike and alike[0].needs_reasoning_parser:  # a template shows too little of its channels
        return deriving.Derived(alike[0], [])
    if siblings and not alike:
        notes.append(
            f"It writes calls otherwise than the format {siblings[0].name}. If your model does not "
            "write them as its history does, give --example-reply FILE."
        )
    known = next(iter(alike or siblings), None)
    return deriving.Derived(_with_reasoning_parser(_for_parser(format, known), known, model), notes)


def _for_parser(format: Format, known: Format | None) -> Format:
    if known is None:
        return format
    special = (*format.special, *known.special)
    markers = (each for each in (*format.markers, *known.markers) if each not in special)
    return dataclasses.replace(
        format,
        markers=tuple(dict.fromkeys(markers)),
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
