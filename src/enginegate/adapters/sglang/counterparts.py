"""vLLM's flags that SGLang spells in another way. A flag with the same name needs no entry."""

from enginegate.adapters.sglang.facts import LAUNCH
from enginegate.adapters.translation import Counterpart

STRUCTURED, SPECULATIVE = "--structured-outputs-config", "--speculative-config"
_BACKENDS = {"auto": "xgrammar", "xgrammar": "xgrammar", "guidance": "llguidance"}
METHODS = {
    **dict.fromkeys(("ngram", "ngram_gpu"), "NGRAM"),
    **{name: name.upper() for name in ("eagle", "eagle3", "dflash")},
    "mtp": "NEXTN",
    "draft_model": "STANDALONE",
}
_RENAMED = {
    "--model": "--model-path",
    "--tokenizer": "--tokenizer-path",
    "--hf-overrides": "--json-model-override-args",
    "--seed": "--random-seed",
    "--max-model-len": "--context-length",
    "--max-num-seqs": "--max-running-requests",
    "--max-num-batched-tokens": "--chunked-prefill-size",
    "--block-size": "--page-size",
    "--gpu-memory-utilization": "--mem-fraction-static",
    "--tensor-parallel-size": "--tp-size",
    "--pipeline-parallel-size": "--pp-size",
    "--data-parallel-size": "--dp-size",
    "--enforce-eager": "--disable-cuda-graph",
    "--no-enable-prefix-caching": "--disable-radix-cache",
    "--no-async-scheduling": "--disable-overlap-schedule",
    "--enable-log-requests": "--log-requests",
    "--enable-prompt-tokens-details": "--enable-cache-report",
    "--enable-force-include-usage": "--stream-response-default-include-usage",
    "--override-generation-config": "--preferred-sampling-params",
    "--root-path": "--fastapi-root-path",
}
_SHORT = {"-tp": "--tp-size", "-pp": "--pp-size", "-dp": "--dp-size", "-q": "--quantization"}
# What SGLang does with no flag.
_BY_DEFAULT = (
    "--enable-auto-tool-choice",
    "--enable-prefix-caching",
    "--enable-chunked-prefill",
    "--async-scheduling",
    "--enable-server-load-tracking",
)
COUNTERPARTS = (
    *(Counterpart(vllm, own) for vllm, own in (_RENAMED | _SHORT).items()),
    Counterpart("--tensor-parallel-size", "--tp"),
    Counterpart("--data-parallel-size", "--dp"),
    *(Counterpart(flag, None) for flag in _BY_DEFAULT),
    Counterpart(None, "--enable-metrics"),
    Counterpart("--generation-config", "--sampling-defaults", {"auto": "model", "vllm": "openai"}),
    Counterpart("--kv-cache-dtype", "--kv-cache-dtype", {"fp8": "fp8_e4m3"}),
    Counterpart("--scheduling-policy", "--enable-priority-scheduling", {"priority": True}),
    Counterpart(STRUCTURED, "--grammar-backend", _BACKENDS | {"outlines": "outlines"}, "backend"),
    Counterpart(
        STRUCTURED,
        "--constrained-json-disable-any-whitespace",
        {True: True},
        "disable_any_whitespace",
    ),
    Counterpart(SPECULATIVE, "--speculative-algorithm", METHODS, "method"),
    Counterpart(
        SPECULATIVE, "--speculative-num-draft-tokens", key="num_speculative_tokens", offset=1
    ),
    Counterpart(SPECULATIVE, "--speculative-draft-model-path", key="model"),
    Counterpart("--reasoning-parser", "--reasoning-parser", LAUNCH.renamed_reasoning_parsers),
)
# What serves the purpose of a case, and would be bad advice for a deployment.
FOR_CASES = (
    # A case with few blocks wants preemption, which SGLang avoids by reserving room for replies.
    Counterpart(
        "--num-gpu-blocks-override",
        "--max-total-tokens",
        factor=16,
        beside=("--schedule-conservativeness", "0"),
    ),
    Counterpart("--enable-request-id-headers", None),
)
