"""Resolving the files that a user's model entry names."""

from pathlib import Path

from enginegate.engines import tokenizer
from enginegate.model.cell import Model
from enginegate.util.errors import UsageError
from enginegate.util.files import user_path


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
    for key in ("chat_template", "parser_plugin"):
        if written := getattr(model, key):
            path = user_path(base, written)
            if not path.is_file():
                raise UsageError(f"{path}: there is no such file, for the {key.replace('_', ' ')}.")
            found[key] = str(path.absolute())
    return model.model_copy(update=found)
