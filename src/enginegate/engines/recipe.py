"""The model files and the command line of a server with our own worker."""

from dataclasses import dataclass

from enginegate import adapters, formats
from enginegate.adapters.base import ModelFiles
from enginegate.engines import weights
from enginegate.engines.model_folder import (
    adjusted,
    drafter,
    own_model,
    real_model_type,
    template_file,
    users_model,
)
from enginegate.inside import WEIGHTS_VARIABLE
from enginegate.model import flags
from enginegate.model.cell import Cell

SERVED_NAME = "scripted"


@dataclass(frozen=True)
class Recipe:
    args: list[str]
    env: dict[str, str]
    """Variables that only this server needs, and that the engine does not read at import."""
    thinks: bool
    """The model must close its reasoning before it answers."""


def recipe(cell: Cell) -> Recipe:
    adapter, model, format = adapters.of(cell.engine), cell.model, formats.of(cell.model)
    folder = users_model(model, format) if model.tokenizer else own_model(format)
    adds_bos = cell.server.adds_bos and not model.tokenizer
    if cell.server.generation_config or adds_bos:
        folder = adjusted(folder, cell.server.generation_config, adds_bos=adds_bos)
    env = format.environment(own_model(format))
    template = model.chat_template
    if model.weights:
        folder = weights.fetch(model.weights)
        template = template or weights.template_with_tools(folder, format)
        env[WEIGHTS_VARIABLE] = "1"
    config = adapter.startup.drafters.get(cell.server.method) if cell.server.drafts else None
    files = ModelFiles(
        folder=folder,
        served_name=SERVED_NAME,
        template=template,
        model_type=real_model_type(model),
        drafter=None if config is None else drafter(folder, config),
    )
    return Recipe(server_args(cell, files), env, adapter.thinks(cell))


def server_args(cell: Cell, files: ModelFiles) -> list[str]:
    adapter = adapters.of(cell.engine)
    args, launch = adapter.server_args(adapters.translated(cell), files), adapter.launch
    if launch.template_suffix and (template := flags.value(args, launch.template_flag)):
        own = template_file(template, launch.template_suffix)
        return [*flags.without(args, [launch.template_flag]), launch.template_flag, own]
    return args
