"""Wire formats, named after vLLM's tool parsers.

Those that run by default have a module each, and the others are in `fixtures/formats.yaml`.
Another package adds one with an entry point in the group `enginegate.formats`.
"""

import dataclasses
import functools
import json
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, model_validator

from enginegate.formats import (
    data,
    deepseek,
    gemma,
    glm,
    harmony,
    kimi,
    llama,
    minimax,
    mistral,
    qwen,
)
from enginegate.formats.base import Format, Thinking
from enginegate.model.cases import Json
from enginegate.model.cell import Model
from enginegate.parsing.config_model import must_be_one_of
from enginegate.parsing.document import Document
from enginegate.util import extensions
from enginegate.util.errors import UsageError, suggest
from enginegate.util.files import bundled

__all__ = ["ALL", "Format", "as_data", "defaults", "get", "names", "of", "read"]

ALL = "all"
"""What `--format` takes for every format."""
BUILT_IN = (
    qwen.HERMES,
    kimi.K2,
    qwen.CODER,
    glm.GLM47,
    deepseek.V4,
    kimi.K3,
    deepseek.V31,
    deepseek.V32,
    deepseek.V41,
    llama.LLAMA3_JSON,
    minimax.M2,
    mistral.MISTRAL,
    gemma.GEMMA4,
    harmony.OPENAI,
)


@functools.cache
def _defaults() -> dict[str, Format]:
    added = [format for _, format in extensions.load("enginegate.formats", Format)]
    return {format.name: format for format in (*BUILT_IN, *added)}


@functools.cache
def _bundled(file: str) -> dict[str, Json]:
    return dict(yaml.load((bundled("fixtures") / file).read_bytes(), yaml.CSafeLoader))


def defaults() -> list[str]:
    """The formats that run if none is named."""
    return list(_defaults())


def names() -> list[str]:
    return list(dict.fromkeys([*_defaults(), *_bundled("formats.yaml")]))


def get(name: str) -> Format:
    if name in _defaults():
        return _defaults()[name]
    if name not in names():
        raise UsageError(
            f"Unknown format {name!r}. {suggest(name, names())} For another model, give its "
            "--chat-template and --parser in place of --format."
        )
    return _of_the_file(name)


@functools.cache
def _of_the_file(name: str) -> Format:
    return data.load({"name": name, "parser": None} | _bundled("formats.yaml")[name], _registered)


def _registered(name: str, key: str) -> Format:
    """A bundled format comes first, so that another package cannot change those built on it."""
    built_in = {each.name: each for each in BUILT_IN}
    must_be_one_of(str(name), names(), "format", key)
    return built_in.get(name) or (_of_the_file if name in _bundled("formats.yaml") else get)(name)


class _File(BaseModel):
    format: Any

    @model_validator(mode="before")
    @classmethod
    def _load(cls, written: Any) -> Json:
        return {"format": data.load(written, _registered)}


def read(path: Path) -> Format:
    format: Format = Document.read(path).validate(_File).format
    return format


def as_data(format: Format) -> Json:
    alike = (name for name in defaults() if type(get(name)) is type(format) is not Format)
    return data.dump(format, next(alike, None))


def of(model: Model) -> Format:
    """Return a model's format, with the reasoning parser that was chosen for it."""
    if not (model.format_data or model.reasoning_parser):
        return get(model.format)
    return _customised(model.format, json.dumps(model.format_data), model.reasoning_parser)


@functools.cache
def _customised(name: str, stored: str, reasoning_parser: str | None) -> Format:
    own = json.loads(stored)
    format = data.load(own, _registered) if own else get(name)
    if reasoning_parser is None or (format.thinking and format.thinking.parser == reasoning_parser):
        return format
    # The user's own markers stand. A bundled format takes those of the parser's own models.
    known = None if own and format.thinking else reasoning_parsers().get(reasoning_parser)
    if known and not format.needs_reasoning_parser:
        tokens = known.tokens
        new = (
            each for each in dict.fromkeys(tokens) if each not in (*format.markers, *format.special)
        )
        return dataclasses.replace(format, thinking=known, markers=(*format.markers, *new))
    if format.thinking is None:
        raise UsageError(
            f"The markup of the reasoning parser {reasoning_parser!r} is unknown in the format "
            f"{name}. {suggest(reasoning_parser, reasoning_parsers())} Or give --format a file "
            "with `thinking`."
        )
    thinking = dataclasses.replace(format.thinking, parser=reasoning_parser)
    return dataclasses.replace(format, thinking=thinking)


@functools.cache
def reasoning_parsers() -> dict[str, Thinking]:
    """Return the markup of each reasoning parser that can be put beside any tool parser."""
    found: dict[str, Thinking] = {}
    for format in map(get, names()):
        if format.thinking and not format.needs_reasoning_parser:
            own, every = format.thinking, (*format.markers, *format.special)
            tokens = (*own.tokens, *(each for each in every if each in own.opening + own.closing))
            found.setdefault(own.parser, dataclasses.replace(own, tokens=tokens))
    for name, keys in _bundled("reasoning-parsers.yaml").items():
        usual = {"parser": name, "tokens": ("<think>", "</think>")}
        found[name] = data.THINKING.validate_python(usual | keys)
    return found
