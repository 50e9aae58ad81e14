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
        own = {each.other for each in adapter.counterparts}
        usual = {each.default for each in adapter.counterparts}
        is_usual = DEFAULT.project.package in image or names & (usual - own)
        if adapter.project.package in image or (names & (own - usual) and not is_usual):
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
    own = translation.from_default(usual, of(engine).counterparts)
    flag = of(engine).launch.parser_flag
    if flag and (parser := flags.value(own, flag)):
        return [*flags.without(own, [flag]), flag, _own_parser(engine, parser)]
    return own


def _own_parser(engine: Engine, parser: str) -> str:
    usual = ADAPTERS[engine.flags_from].launch.format_of(parser) if engine.flags_from else None
    return of(engine).launch.parsers.get(usual, usual) if usual else parser


def translated(cell: Cell) -> Cell:
    """Return the cell in its engine's own names. Cases are written with the default engine's."""
    engine, own = cell.engine, of(cell.engine)
    of_case = translation.from_default(cell.server.args, own.case_counterparts)
    deployment = cell.deployment.with_args(lambda args: own_flags(engine, args))
    model = deployment.model
    if model.parser:
        model = model.model_copy(update={"parser": _own_parser(engine, model.parser)})
    done = deployment.engine.model_copy(update={"flags_from": None})
    server = cell.server.model_copy(update={"args": tuple(of_case)})
    return Cell(Deployment(done, model, deployment.flags), server)
