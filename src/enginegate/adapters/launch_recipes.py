"""How each kind of engine is launched with a real model, apart from where it runs.

Another package adds one with an entry point in the group `enginegate.recipes`.
"""

import functools
import math

from enginegate import adapters, formats
from enginegate.adapters.base import LaunchRecipe
from enginegate.model import flags
from enginegate.model.cell import Cell
from enginegate.util import extensions

PORT = 8000
"""The port that a server listens on inside its container."""
OURS = ("--host", "--port", "--api-key")


SGLANG = LaunchRecipe(
    name="sglang",
    program=("python3", "-m", "sglang.launch_server"),
    model_flag="--model-path",
    parser_flag="--tool-call-parser",
    parsers={
        "hermes": "qwen",
        "deepseek_v31": "deepseekv31",
        "deepseek_v32": "deepseekv32",
        "llama3_json": "llama3",
        "openai": "gpt-oss",
    },
    parallelism=(
        ("--tp-size", "--tp", "--tensor-parallel-size"),
        ("--pp-size", "--pipeline-parallel-size"),
        ("--dp-size", "--dp", "--data-parallel-size"),
    ),
)
TENSORRT_LLM = LaunchRecipe(
    name="tensorrt-llm",
    program=("trtllm-serve",),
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
)


@functools.cache
def recipes() -> dict[str, LaunchRecipe]:
    adapted = (adapter.launch for adapter in adapters.ADAPTERS.values())
    added = [recipe for _, recipe in extensions.load("enginegate.recipes", LaunchRecipe)]
    return {recipe.name: recipe for recipe in (*adapted, SGLANG, TENSORRT_LLM, LLAMA_CPP, *added)}


def command(cell: Cell) -> list[str]:
    recipe, model = recipes()[cell.engine.recipe], cell.model
    assert model.weights
    flag = (
        recipe.model_flag if model.weights.startswith("/") else recipe.hub_flag or recipe.model_flag
    )
    ours = {recipe.template_flag: model.chat_template}
    if recipe.parser_flag:
        ours[recipe.parser_flag] = model.parser or recipe.parsers.get(model.format, model.format)
    if recipe.reasoning_flag and cell.server.reasoning:
        thinking = formats.get(model.format).thinking
        ours[recipe.reasoning_flag] = thinking.parser if thinking else None
    if recipe.plugin_flag:
        ours[recipe.plugin_flag] = model.parser_plugin
    given = [
        word
        for group in flags.grouped(cell.args)
        if flags.name(group) not in OURS
        for word in group
    ]
    words = [*recipe.program, *filter(None, [flag]), model.weights, *recipe.always]
    for name, value in ours.items():
        if value and flags.value(given, flags.name([name])) is None:
            words += [name, value]
    if model.trust_remote_code:
        words.append("--trust-remote-code")
    return [*words, *given, "--host", "0.0.0.0", "--port", str(PORT)]


def gpu_count(cell: Cell) -> int:
    if cell.evidence != "served" or cell.engine.source.kind != "docker":
        return 0
    if cell.engine.gpus is not None:
        return cell.engine.gpus
    groups = recipes()[cell.engine.recipe].parallelism
    sizes = (
        next(filter(None, (flags.value(cell.args, f) for f in group)), "1") for group in groups
    )
    return math.prod(int(size) if size.isdigit() else 1 for size in sizes)
