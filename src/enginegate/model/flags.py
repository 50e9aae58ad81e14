"""A user's `vllm serve` flags, and which of them a scripted engine cannot exercise."""

import re
from collections.abc import Iterator, Sequence

# These are about hardware, weights or the network. With them the server would not start here,
# or would not be ours to reach.
NOT_EXERCISED = re.compile(
    r"--(host|port|uds|api-key|hf-token|ssl-.*|root-path|headless|grpc|api-server-count"
    r"|model|served-model-name|revision|download-dir|load-format|quantization|dtype|kv-cache-dtype"
    r"|(tensor|pipeline|data|decode-context|prefill-context)-parallel-.*|enable-expert-parallel"
    r"|distributed-executor-backend|nnodes|node-rank|master-(addr|port)|worker-cls"
    r"|gpu-memory-utilization|cpu-offload-gb|compilation-config|attention-backend"
    r"|kv-transfer-config|enable-lora|lora-modules)|-(tp|pp|dp|dcp|q|cc|O\d?)"
)


def grouped(args: Sequence[str]) -> Iterator[list[str]]:
    """Each flag with its values."""
    group: list[str] = []
    for word in args:
        if re.match(r"--?[A-Za-z]", word) and group:
            yield group
            group = []
        group.append(word)
    if group:
        yield group


def name(group: Sequence[str]) -> str:
    """vLLM takes `--a_b` for `--a-b`, and `--a.b=c` for a key of `--a`."""
    return re.split(r"[=.]", group[0])[0].replace("_", "-")


def value(args: Sequence[str], flag: str) -> str | None:
    found = None
    for group in grouped(args):
        if name(group) == flag:
            found = group[0].partition("=")[2] or " ".join(group[1:])
    return found


def exercised(args: Sequence[str]) -> list[str]:
    kept = (group for group in grouped(args) if not NOT_EXERCISED.fullmatch(name(group)))
    return [word for group in kept for word in group]


def not_exercised(args: Sequence[str]) -> list[str]:
    return [name(group) for group in grouped(args) if NOT_EXERCISED.fullmatch(name(group))]
