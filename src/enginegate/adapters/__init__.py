"""What enginegate knows about each engine. Where an engine runs is the job of `engines`."""

from collections.abc import Sequence

from enginegate.adapters import translation
from enginegate.adapters.base import EngineAdapter
from enginegate.adapters.sglang import SglangAdapter
from enginegate.adapters.vllm import VllmAdapter
from enginegate.model import flags
from enginegate.model.cell import DEFAULT_RECIPE, Cell, Deployment, Engine

_ALL: tuple[EngineAdapter, ...] = (VllmAdapter(), SglangAdapter())
ADAPTERS = {each.launch.name: each for each in _ALL}
DEFAULT = ADAPTERS[DEFAULT_RECIPE]


def of(engine: Engine) -> EngineAdapter:
    """Return the engine's adapter, or the default one if it has only a launch recipe."""
    return ADAPTERS.get(engine.recipe, DEFAULT)


def guessed(args: Sequence[str], image: str = "") -> EngineAdapter:
    """Return the engine that flags with no command are for: by the image, or by its own flags."""
    names = {flags.name(group) for group in flags.grouped(args)}
    for adapter in (each for each in _ALL if each is not DEFAULT):
        own = {each.other for each in adapter.counterparts if each.other != each.default}
        if adapter.project.package in image or (
            names & own and DEFAULT.project.package not in image
        ):
            return adapter
    return DEFAULT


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


def users_args(deployment: Deployment) -> list[str]:
    """Return the user's whole command line, not yet translated.

    In a move, the parser of a deployment's file is left out: its format gives this engine's.
    """
    unused = [word for origin in deployment.origins for word in origin.unused_args]
    if source := deployment.engine.flags_from:
        unused = flags.without(unused, [str(ADAPTERS[source].launch.parser_flag)])
    return [*unused, *(word for axis in deployment.axes for word in axis.args)]


def translated(cell: Cell) -> Cell:
    """Return the cell in its engine's own names. Cases are written with the default engine's."""
    engine, own = cell.engine, of(cell.engine)
    of_case = translation.from_default(cell.server.args, own.case_counterparts)
    deployment = cell.deployment.with_args(lambda args: own_flags(engine, args))
    model = deployment.model
    if engine.flags_from and model.parser:
        usual = ADAPTERS[engine.flags_from].launch.format_of(model.parser)
        model = model.model_copy(update={"parser": own.launch.parsers.get(usual, usual)})
    return Cell(
        Deployment(
            deployment.engine.model_copy(update={"flags_from": None}), model, deployment.flags
        ),
        cell.server.model_copy(update={"args": tuple(of_case)}),
    )
