"""Wire formats, one module each, named after vLLM's tool parsers.

Another package adds one with an entry point in the group `enginegate.formats`.
"""

import functools

from enginegate.formats import deepseek, gemma, glm, harmony, kimi, llama, minimax, mistral, qwen
from enginegate.formats.base import Format
from enginegate.util import extensions
from enginegate.util.errors import UsageError, suggest

__all__ = ["Format", "get", "names"]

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
def _registry() -> dict[str, Format]:
    added = [format for _, format in extensions.load("enginegate.formats", Format)]
    return {format.name: format for format in (*BUILT_IN, *added)}


def names() -> list[str]:
    return list(_registry())


def get(name: str) -> Format:
    if name not in _registry():
        raise UsageError(f"Unknown format {name!r}. {suggest(name, names())}")
    return _registry()[name]
