"""A process that has imported vLLM, and forks the release's own `vllm serve` on request.

Importing is most of a server's start, so this is paid once for all cells of an engine. Requests
and answers are JSON lines on two named pipes. vLLM reads some variables at import,
so one launcher serves one set of variables.
"""

import contextlib
import gc
import importlib
import json
import os
import shutil
import signal
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn

from . import compat, coverage, pacing
from .describe import describe
from .parent_watchdog import exit_with_parent

# Only a saving: the server imports whatever is missing here by itself.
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


def main(scratch: str) -> None:
    # Without O_NONBLOCK this would wait for ever for a harness that has already gone.
    harness = os.open(Path(scratch, "requests"), os.O_RDONLY | os.O_NONBLOCK)
    answers = os.fdopen(os.open(Path(scratch, "answers"), os.O_WRONLY | os.O_NONBLOCK), "w", 1)
    for descriptor in (harness, answers.fileno()):
        os.set_blocking(descriptor, True)
    exit_with_parent(harness, scratch)
    coverage.install(Path(scratch))

    pacing.wait_for_turns()
    gc.disable()
    for module in PRELOADED:
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    importlib.import_module(f"{__package__}.scripted")
    pacing.install()
    print(json.dumps(describe()), file=answers)
    gc.freeze()  # so that a collection in a server does not copy every page
    gc.set_threshold(100_000)
    gc.enable()

    for line in os.fdopen(harness, closefd=False):
        request = json.loads(line)
        if "poll" in request:
            # It is reaped only when stopped, so that its id cannot be another's meanwhile.
            ended = os.waitid(os.P_PID, request["poll"], os.WEXITED | os.WNOHANG | os.WNOWAIT)
            print(json.dumps({"running": ended is None}), file=answers)
        elif "stop" in request:
            for kill in (os.kill, os.killpg):  # it may not lead its own group yet
                with contextlib.suppress(ProcessLookupError):
                    kill(request["stop"], signal.SIGKILL)
            os.waitpid(request["stop"], 0)
            print("{}", file=answers)
        elif pid := os.fork():
            print(json.dumps({"pid": pid}), file=answers)
        else:
            answers.close()
            _serve(request, harness)
    shutil.rmtree(scratch, ignore_errors=True)


def _serve(request: dict[str, Any], harness: int) -> NoReturn:
    status = 1
    try:
        os.setsid()
        exit_with_parent(harness)
        os.register_at_fork(after_in_child=lambda: exit_with_parent(harness))
        log = os.open(request["log"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(log, 1)
        os.dup2(log, 2)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.environ.update(request["env"])
        sys.argv = request["argv"]
        compat.find("main", "vllm.entrypoints.cli.main")()
        status = 0
    except SystemExit as leaving:
        status = leaving.code if isinstance(leaving.code, int) else 1
        if isinstance(leaving.code, str):
            print(leaving.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


if __name__ == "__main__":
    main(sys.argv[1])
