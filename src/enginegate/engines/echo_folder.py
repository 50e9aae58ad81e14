"""The echo model's folder in the cache, and the command with which an image serves it."""

from pathlib import Path

from enginegate import adapters, formats
from enginegate.adapters import launch_recipes
from enginegate.adapters.base import ModelFiles
from enginegate.engines.model_folder import adjusted
from enginegate.engines.recipe import server_args
from enginegate.model.cell import Cell, Model
from enginegate.parsing.text import read_text
from enginegate.util.files import build_once, cache, harness_digest
from enginegate.util.hashing import digest

SERVED_NAME = "echo"


def folder(model: Model, *, drafter: bool = False) -> Path:
    from enginegate.echo import checkpoint  # numpy is slow to import

    format = formats.of(model)
    template = read_text(Path(model.chat_template)) if model.chat_template else None
    return build_once(
        cache("models", f"echo-{digest(repr(format), template, drafter, harness_digest())}"),
        lambda target: checkpoint.write(target, format, template, drafter=drafter),
    )


def command(cell: Cell) -> list[str]:
    from enginegate.echo import checkpoint

    own, server = folder(cell.model), cell.server
    if not cell.deployment.configurable:
        recipe = launch_recipes.recipes()[cell.engine.recipe]
        return launch_recipes.command(cell, str(own / checkpoint.GGUF if recipe.gguf else own))
    if server.generation_config or server.adds_bos:
        own = adjusted(own, server.generation_config, adds_bos=server.adds_bos)
    drafts = server.drafts and server.method == "draft_model"
    files = ModelFiles(
        folder=own,
        served_name=SERVED_NAME,
        template=None,
        model_type=None,
        drafter=folder(cell.model, drafter=True) if drafts else None,
    )
    program = adapters.of(cell.engine).launch.program
    return [*program, *server_args(cell, files), *launch_recipes.LISTEN]
