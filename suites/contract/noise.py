"""What differs between two runs of one engine, or says nothing about a deployment."""

import re
from typing import Any

RANDOM = re.compile(
    r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}|[0-9a-f]{12,}|(?<=[-_])[0-9a-f]{8,}"
)
TIMESTAMP = re.compile(r"(^|\.)(created|\w+_at)$")
# Reply fields of which only the type is compared: wording, versions and timings.
TYPE_ONLY = re.compile(
    r"^message$|(^|\.)(error\.message|detail|\w*version|\w+_(ms|seconds|per_second))$"
)
# In a live server's error, the fields on which clients branch. Others may be ids or wording.
ERROR_KIND = re.compile(r"(^|\.)(type|code|param|object)$")
# Objects of timings and bookkeeping, in which even the keys vary from run to run.
OPAQUE = re.compile(r"(^|\.)meta_info$")
# Objects whose keys are tokens, and not field names.
KEYED_BY_TOKEN = re.compile(r"(logprobs\.top_logprobs|prompt_logprobs)\[\]$")
# With a real model, these follow its words or the server's cache, and are not compared.
VARYING = re.compile(
    r"\.(delta|content|reasoning|text|output|\w*_reason|\w*stop\w*|tool_calls|completed_at)\b"
    r"|_details|cache"
)
# Of these it is compared only that they are there.
ALWAYS_THERE = re.compile(r"(\.message\.content|\]\.text|^\.content|^\.output)$")
HEADERS = re.compile(r"date|server|content-length|connection|transfer-encoding|keep-alive")
# The engine's own bookkeeping among the sampling parameters. The constraint is compared apart.
SAMPLING = re.compile(
    r"skip_clone|output_kind|flat_logprobs|output_text_buffer_length|structured_outputs"
    r"(\.(_backend_was_auto|json|json_object|regex|choice|grammar|structural_tag))?"
)
# Settings that only a GPU uses, that our worker decides, or that are new in each process.
CONFIG = re.compile(
    r"(compilation|kernel|device|attention|mamba|profiler)_config\.|\.hf_(text_)?config\.|(^|\.)_"
    r"|instance_id|port$|num_[cg]pu_blocks$|kv_cache_(size_tokens|max_concurrency|layout)"
)
# Metrics of the process and the HTTP server, whose label values and counts follow the traffic.
PROCESS_METRICS = re.compile(r"(http|process|python)_")
# Counts of engine steps depend on timing.
STEP_METRICS = re.compile(r"(iteration|step).*_count")
# SGLang updates most metrics on a timer, or every so many steps. These follow requests alone.
_OF_REQUESTS = (
    r"(num_requests|(prompt|generation|cached)_tokens)_total|\w+_tokens_histogram"
    r"|(e2e_request_latency|time_to_first_token)_seconds_count|context_len|page_size"
)
TIMED_VALUES = re.compile(rf"sglang:(?!{_OF_REQUESTS})")
# These are not there at all until their timer has fired.
TIMED_METRICS = re.compile(r"sglang:(scheduler_(idle|stage|process)|process)_")
STEP_TOKENS = "vllm:iteration_tokens_total_sum"
MOST_STEPS_PAST_A_STOP = 16


def step_tokens(added: dict[str, float]) -> float:
    """The engine runs on until the front end has seen a stop string. Leave those tokens out."""
    prompt, cached, generated = (
        added.get(f"vllm:{name}_total", 0)
        for name in ("prompt_tokens", "prompt_tokens_cached", "generation_tokens")
    )
    needed, counted = prompt - cached + generated, added[STEP_TOKENS]
    return needed if needed < counted <= needed + MOST_STEPS_PAST_A_STOP else counted


def of_text(path: str, text: str) -> str:
    """Hide what depends on the machine or the release, in a field that is otherwise compared."""
    if path.endswith("system_fingerprint"):
        return re.sub(r"\d.*", "*", text)
    return "/*" if path.endswith("root") and text.startswith("/") else RANDOM.sub("*", text)


def sampling_value(name: str, value: Any) -> Any:
    if name == "top_k" and value == -1:
        return 0  # both turn it off
    if name == "stop_token_ids" and isinstance(value, list):
        return sorted(value)
    return dict(sorted(value.items())) if isinstance(value, dict) else value


def type_of(value: Any) -> str:
    names = {bool: "a boolean", int: "an integer", float: "a number", str: "a string"}
    return names.get(type(value), "null")


def timestamp(value: float) -> str:
    """Keep a time's type and its unit, which shows in its length."""
    return f"{type_of(value)} of {len(str(int(value)))} digits"
