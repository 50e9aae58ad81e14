"""What the launcher needs of vLLM."""

import contextlib
import importlib
import pickle
from collections.abc import Callable
from typing import Any

from ..in_child import in_child
from . import command_line, compat, pacing
from .describe import describe

# This only saves time: a server imports whatever is missing here by itself.
PRELOADED = (
    "vllm.entrypoints.cli.serve",
    "vllm.entrypoints.cli.benchmark.main",
    "vllm.entrypoints.cli.launch",
    "vllm.entrypoints.cli.openai",
    "vllm.entrypoints.cli.run_batch",
    "vllm.v1.engine.async_llm",
    "vllm.v1.engine.core",
    "vllm.v1.core.sched.async_scheduler",
    "vllm.v1.executor.uniproc_executor",
    "vllm.model_executor.model_loader",
    "vllm.model_executor.layers.quantization",
    "vllm.model_executor.layers.quantization.online.base",
    "vllm.entrypoints.openai.chat_completion.api_router",
    "vllm.entrypoints.openai.responses.api_router",
    "vllm.entrypoints.anthropic.api_router",
    "vllm.entrypoints.launchers.run_batch",
    "vllm.entrypoints.serve.tokenize.api_router",
    "vllm.parser.engine.registered_adapters",
    "vllm.v1.structured_output.backend_lm_format_enforcer",
    "vllm.v1.structured_output.backend_outlines",
    "vllm.model_executor.models.config",
    "anyio._backends._asyncio",
    "transformers.models.llama.configuration_llama",
    "model_hosting_container_standards.sagemaker",
    "transformers.generation.configuration_utils",
    "uvicorn.protocols.http.auto",
    "uvicorn.protocols.websockets.auto",
    "xgrammar",
)


def preload() -> dict[str, Any]:
    """Import the engine, and return its capabilities."""
    for module in PRELOADED:
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    importlib.import_module(f"{__package__}.scripted")
    pacing.install()
    _inspect_models_in_a_fork()
    return describe()


def _inspect_models_in_a_fork() -> None:
    """On its first start, vLLM imports itself again in a new process to inspect a model class."""
    registry: Any = importlib.import_module("vllm.model_executor.models.registry")
    if in_a_new_process := getattr(registry, "_run_in_subprocess", None):

        def in_a_fork(function: Callable[[], Any]) -> Any:
            result = in_child(lambda: pickle.dumps(function()).hex())()
            return pickle.loads(bytes.fromhex(result)) if result else in_a_new_process(function)

        registry._run_in_subprocess = in_a_fork


def parse(**request: Any) -> Any:
    """Parsing imports and caches things, which later servers must not inherit."""
    return in_child(lambda: command_line.parse(**request))()


def serve() -> None:
    """Run the release's own command line, from `sys.argv`."""
    compat.find("main", "vllm.entrypoints.cli.main")()
