"""Names of release 0.1.0 that have no direct successor. The vLLM adapter replaced most."""

import re
import shutil
from types import SimpleNamespace
from typing import Any

from enginegate.released.attributes import _lazy


def square_cases(*arguments: Any, **options: Any) -> Any:
    if "ways" in options:
        options["violations"] = options.pop("ways")
    return _lazy("suites.enforcement.violations.square_cases")(*arguments, **options)


def proven(result: Any, observation: Any, counters: Any) -> Any:
    context = SimpleNamespace(
        deployment=SimpleNamespace(evidence="scripted"),
        metrics=_lazy("adapters.DEFAULT").metrics,
        counted=lambda server, name: counters.get(server.label, {}).get(name, 0),
    )
    return _lazy("checks.drafts.proven")(result, observation, context)


def alignment(observation: Any) -> str:
    return str(_lazy("checks.drafts.alignment")(observation) or "")


def overhead_differences() -> Any:
    return (cost[:3] for cost in _lazy("suites.overhead.probes.costs")())


def __getattr__(name: str) -> Any:
    adapter = _lazy("adapters.DEFAULT")
    project, line = adapter.project, adapter.command_line
    names = {
        "NOT_EXERCISED": line.hardware,
        "exercised": line.exercised,
        "not_exercised": line.not_exercised,
        "lacking": adapter.lacking,
        "VLLM": adapter.launch,
        "SGLANG": _lazy("adapters.ADAPTERS")["sglang"].launch,
        "OLDEST": project.oldest,
        "TORCH": project.torch,
        "GPU_ONLY": project.gpu_only,
        "GENERATED": project.generated,
        "COMPILED": project.compiled,
        "BEYOND_OUR_WORKER": project.gpu_side,
        "BINARIES": shutil.ignore_patterns(*project.binaries),
        "NOT_SOURCE": shutil.ignore_patterns(*project.binaries, "*.pyc", "__pycache__"),
        "ALIASES": {"qwen3_xml": "qwen3_coder", "glm45": "glm47", "llama4_json": "llama3_json"},
        "NEED_FILES": line.file_flags,
        "FIXED": line.select_format,
        "DRAFT_METHODS": tuple(adapter.startup.drafters),
        "ALIGNMENT": re.compile(r"\S+ was (draft \d+ of \d+|the token after the accepted drafts)"),
        "PROPOSED": adapter.metrics.drafts_proposed,
        "ACCEPTED": adapter.metrics.drafts_accepted,
    }
    if name not in names:
        raise AttributeError(name)
    return names[name]
