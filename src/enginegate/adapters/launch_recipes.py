"""How each kind of engine is launched with a real model, apart from where it runs.

Another package adds one with an entry point in the group `enginegate.recipes`.
"""

import functools
import math

from enginegate import adapters
from enginegate.adapters.base import LaunchRecipe
from enginegate.model import flags
from enginegate.model.cell import Cell
from enginegate.util import extensions

PORT = 8000
"""The port that a server listens on inside its container."""
OURS = ("--host", "--port", "--api-key")
LISTEN = ("--host", "0.0.0.0", "--port", str(PORT))


TENSORRT_LLM = LaunchRecipe(
    name="tensorrt-llm",
    # Its image sets the library path in a login shell.
    program=("bash", "--login", "-c", 'exec "$0" "$@"', "trtllm-serve"),
    reasoning_flag="--reasoning_parser",
    trust_flag="--trust_remote_code",
    parser_flag="--tool_parser",
    parsers={"hermes": "qwen3"},
    template_flag="--chat_template",
    parallelism=(("--tp-size", "--tensor-parallel-size"), ("--pp-size",)),
)
LLAMA_CPP = LaunchRecipe(
    name="llama.cpp",
    # The path in llama.cpp's official images. It picks its parser from the chat template.
    program=("/app/llama-server",),
    model_flag="--model",
    hub_flag="--hf-repo",
    always=("--jinja",),
    template_flag="--chat-template-file",
    trust_flag=None,
    gguf=True,
)


@functools.cache
def recipes() -> dict[str, LaunchRecipe]:
    adapted = (adapter.launch for adapter in adapters.ADAPTERS.values())
    added = [recipe for _, recipe in extensions.load("enginegate.recipes", LaunchRecipe)]
    return {recipe.name: recipe for recipe in (*adapted, TENSORRT_LLM, LLAMA_CPP, *added)}


def command(cell: Cell, weights: str | None = None) -> list[str]:
    """`weights` replaces those of the cell's model."""
    cell = adapters.translated(cell)
    recipe, model = recipes()[cell.engine.recipe], cell.model
    weights = weights or model.weights
    assert weights
    flag = recipe.model_flag if weights.startswith("/") else recipe.hub_flag or recipe.model_flag
    ours = {recipe.template_flag: model.chat_template}
    if recipe.parser_flag:
        ours[recipe.parser_flag] = recipe.parser_of(model)
    if recipe.reasoning_flag and cell.server.reasoning:
        ours[recipe.reasoning_flag] = recipe.reasoning_parser_of(model)
    if recipe.plugin_flag:
        ours[recipe.plugin_flag] = model.parser_plugin
    given = [
        word
        for group in flags.grouped(cell.args)
        if flags.name(group) not in OURS
        for word in group
    ]
    words = [*recipe.program, *filter(None, [flag]), weights, *recipe.always]
    for name, value in ours.items():
        if value and flags.value(given, flags.name([name])) is None:
            words += [name, value]
    if model.trust_remote_code and recipe.trust_flag:
        words.append(recipe.trust_flag)
    return [*words, *given, *LISTEN]


def gpu_count(cell: Cell) -> int:
    if cell.deployment.own_worker or cell.engine.source.kind != "docker":
        return 0
    if cell.engine.gpus is not None:
        return cell.engine.gpus
    recipe, cell = recipes()[cell.engine.recipe], adapters.translated(cell)
    given = {flags.name(group) for group in flags.grouped(cell.args)}
    inner = [first for switch, first in recipe.within.items() if switch in given]
    groups = (group for group in recipe.parallelism if group[0] not in inner)
    sizes = (
        next(filter(None, (flags.value(cell.args, f) for f in group)), "1") for group in groups
    )
    return math.prod(int(size) if size.isdigit() else 1 for size in sizes)
