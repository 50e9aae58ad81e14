"""What enginegate knows about each engine. Where an engine runs is the job of `engines`."""

from enginegate.adapters.base import EngineAdapter
from enginegate.adapters.vllm import VllmAdapter
from enginegate.model.cell import DEFAULT_RECIPE, Cell, Engine

ADAPTERS: dict[str, EngineAdapter] = {each.launch.name: each for each in [VllmAdapter()]}
DEFAULT = ADAPTERS[DEFAULT_RECIPE]


def of(engine: Engine) -> EngineAdapter:
    """Return the engine's adapter, or the default one if it has only a launch recipe."""
    return ADAPTERS.get(engine.recipe, DEFAULT)


def server_env(cell: Cell) -> dict[str, str]:
    """Return the cell's variables without the API key, which would lock us out."""
    key = of(cell.engine).startup.api_key_variable
    return {name: value for name, value in cell.env.items() if name != key}
