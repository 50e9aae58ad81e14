"""What enginegate knows about each engine. Where an engine runs is the job of `engines`."""

from enginegate.adapters.base import EngineAdapter
from enginegate.adapters.vllm import VllmAdapter
from enginegate.model.cell import DEFAULT_RECIPE, Cell, Engine

ADAPTERS: dict[str, EngineAdapter] = {each.launch.name: each for each in [VllmAdapter()]}
DEFAULT = ADAPTERS[DEFAULT_RECIPE]


def of(engine: Engine) -> EngineAdapter:
    """An engine that has only a launch recipe is treated as the default one is."""
    return ADAPTERS.get(engine.recipe, DEFAULT)


def server_env(cell: Cell) -> dict[str, str]:
    """The user's variables, less the API key: a server that we start must let us in."""
    key = of(cell.engine).startup.api_key_variable
    return {name: value for name, value in cell.env.items() if name != key}
