"""What the launcher needs of SGLang."""

import contextlib
import importlib
import multiprocessing
import os
import sys
import tempfile
from typing import Any

from sglang.srt.plugins import load_plugins

from ..compat import find
from ..in_child import in_child
from . import describe, hooks

OURS = ("kernels", "scripted", "speculation", "front_end")
# This only saves time: a server imports whatever is missing here by itself.
PRELOADED = (
    "sglang.launch_server",
    "sglang.srt.entrypoints.http_server",
    "sglang.srt.entrypoints.openai.serving_responses",
    "sglang.srt.arg_groups.pipeline",
    "sglang.srt.constrained.xgrammar_backend",
    "sglang.srt.layers.attention.hybrid_linear_attn_backend",
    "sglang.srt.model_executor.model_runner",
    "sglang.srt.models.registry",
    "anyio._backends._asyncio",
    "uvicorn.protocols.http.auto",
)


def preload() -> dict[str, Any]:
    """Import the engine, and return its capabilities."""
    for name in OURS:
        importlib.import_module(f"{__package__}.{name}")
    for module in PRELOADED:
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    hooks.apply()
    load_plugins()
    return describe.describe()


def parse(**request: Any) -> Any:
    return in_child(lambda: describe.parse(**request))()


def serve() -> None:
    """Run the server as `python -m sglang.launch_server` does, from `sys.argv`."""
    # By default SGLang spawns its children, and each would import it again.
    multiprocessing.set_start_method("fork", force=True)
    vars(multiprocessing)["set_start_method"] = lambda *args, **options: None
    # Without a file to meet in, torch listens on every interface.
    os.environ["SGLANG_DISTRIBUTED_INIT_METHOD_OVERRIDE"] = f"file://{tempfile.mkdtemp()}/store"
    words = sys.argv[sys.argv.index("sglang.launch_server") + 1 :]
    settings = find("prepare_server_args", "sglang.srt.server_args")(words)
    if not settings.schedule_conservativeness:
        _reserve_no_room_for_replies()
    find("run_server", "sglang.launch_server")(settings)


def _reserve_no_room_for_replies() -> None:
    """SGLang still admits a request only if its whole reply fits, and so rarely preempts one.

    This is SGLANG_CLIP_MAX_NEW_TOKENS_ESTIMATION, which is read at import.
    """
    for name, module in list(sys.modules.items()):
        if name.startswith("sglang.") and "CLIP_MAX_NEW_TOKENS" in vars(module):
            vars(module)["CLIP_MAX_NEW_TOKENS"] = 16
    os.environ["SGLANG_CLIP_MAX_NEW_TOKENS_ESTIMATION"] = "16"
