"""Resolving the files that a user's model entry names, and its format."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from enginegate import formats
from enginegate.config import own_format
from enginegate.engines import tokenizer
from enginegate.formats import deriving
from enginegate.model.cell import UNKNOWN_FORMAT, Model
from enginegate.util import progress
from enginegate.util.errors import UsageError
from enginegate.util.files import user_path

DERIVED = ""
"""In place of a format's name: derive it from the chat template."""


def with_files(model: Model, base: Path) -> Model:
    """Return the model with absolute paths, fetching its tokenizer if that is a hub id."""
    if model.echo and model.tokenizer:
        raise UsageError("The echo model has its own tokenizer. Give only a chat template.")
    found = {}
    if model.weights and (model.weights[0] in "./~" or (base / model.weights).exists()):
        path = user_path(base, model.weights)
        if not path.exists():
            raise UsageError(f"{path}: there are no such weights.")
        found["weights"] = str(path.absolute())
    if model.tokenizer:
        found["tokenizer"] = tokenizer.resolve(
            model.tokenizer, base, with_code=model.trust_remote_code
        )
    for key in ("chat_template", "parser_plugin", "example_reply"):
        if written := getattr(model, key):
            path = user_path(base, written)
            if not path.is_file():
                raise UsageError(f"{path}: there is no such file, for the {key.replace('_', ' ')}.")
            found[key] = str(path.absolute())
    return _with_format(model.model_copy(update=found), base)


def one_model(format: str | None, described: Mapping[str, Any]) -> Model:
    return with_files(Model(label="", format=format or DERIVED, **described), Path())


def can_derive(described: Mapping[str, Any]) -> bool:
    return bool(
        described.get("parser") and (described.get("tokenizer") or described.get("chat_template"))
    )


def _with_format(model: Model, base: Path) -> Model:
    """Read or derive a format of the user's own. It also gives a model with no label its label."""
    found: dict[str, Any] = {}
    notes: list[str] = []
    if derived := model.format == DERIVED:
        if not can_derive(dict(model)):
            raise UsageError("Give a --format, or --parser with --chat-template or --tokenizer.")
        format, notes = own_format.derive(model)
        found = {"format": format.name, "format_data": formats.as_data(format)}
    elif model.example_reply:
        raise UsageError("An example reply is for deriving a format. Leave out --format.")
    elif own_format.is_file(model.format):
        format = formats.read(path := user_path(base, model.format))
        found = {"format": format.name, "format_data": formats.as_data(format)}
        found["format_file"] = str(path.absolute())
    if model.reasoning_parser and model.reasoning is None:
        found["reasoning"] = True
    model = model.model_copy(update=found)
    if model.format != UNKNOWN_FORMAT:
        thinking = formats.of(model).thinking
        if model.reasoning and thinking and not thinking.parser:
            raise UsageError(
                "The parser of this model's reasoning is unknown. Give --reasoning-parser."
            )
    if derived:
        notes = [f"The format is derived. {note}" for note in (*notes, *_untested(model))]
    return with_notes(model.model_copy(update={"label": model.label or model.format}), notes)


def with_notes(model: Model, notes: Sequence[str]) -> Model:
    """Print notes about the model's format, and keep them for the report."""
    for note in notes:
        progress.say(note)
    return model.model_copy(update={"format_notes": (*model.format_notes, *notes)})


def _untested(model: Model) -> Iterator[str]:
    format = formats.of(model)
    if lacking := deriving.untested(format):
        yield f"These were not shown, and so are not tested: {', '.join(lacking)}."
    if format.thinking and not format.thinking.parser and model.reasoning is None:
        yield "It has reasoning, which is tested only with --reasoning-parser."
