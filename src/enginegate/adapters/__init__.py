"""What enginegate knows about each engine. Where an engine runs is the job of `engines`."""

import dataclasses
from collections.abc import Sequence

from enginegate.adapters import translation
from enginegate.adapters.base import EngineAdapter
from enginegate.adapters.sglang import SglangAdapter
from enginegate.adapters.vllm import VllmAdapter
from enginegate.model.cell import DEFAULT_RECIPE, Cell, Engine

_ALL: tuple[EngineAdapter, ...] = (VllmAdapter(), SglangAdapter())
ADAPTERS = {each.launch.name: each for each in _ALL}
DEFAULT = ADAPTERS[DEFAULT_RECIPE]


def of(engine: Engine) -> EngineAdapter:
    """Return the engine's adapter, or the default one if it has only a launch recipe."""
    return ADAPTERS.get(engine.recipe, DEFAULT)


def server_env(cell: Cell) -> dict[str, str]:
    """Return the cell's variables without the API key, which would lock us out."""
    key = of(cell.engine).startup.api_key_variable
    return {name: value for name, value in cell.env.items() if name != key}


def own_flags(engine: Engine, args: Sequence[str]) -> list[str]:
    """Return the user's flags as this engine spells them, if they were written for another."""
    if engine.flags_from is None:
        return list(args)
    usual = translation.to_default(args, ADAPTERS[engine.flags_from].counterparts)
    return translation.from_default(usual, of(engine).counterparts)


def translated(cell: Cell) -> Cell:
    """Return the cell with its engine's own flags. Cases are written with the default engine's."""
    engine, server = cell.engine, cell.server
    of_case = translation.from_default(server.args, of(engine).counterparts)
    deployment = cell.deployment.with_args(lambda args: own_flags(engine, args))
    moved = deployment.engine.model_copy(update={"flags_from": None})
    return Cell(
        dataclasses.replace(deployment, engine=moved),
        server.model_copy(update={"args": tuple(of_case)}),
    )
