"""SGLang's names: of packages, files, flags, variables and metrics."""

import re

from packaging.version import Version

from enginegate.adapters.base import CommandLine, LaunchRecipe, Metrics, Project, Startup
from enginegate.inside import INSIDE

PROJECT = Project(
    title="SGLang",
    package="sglang",
    prefix="sglang:",
    root="python",
    oldest=Version("0.5.20"),
    image="lmsysorg/sglang",
    # The same as vLLM's, so that uv shares its files.
    torch="torch==2.13.0",
    built_for_torch=("torchvision==0.28.0",),
    undeclared=("dill", "triton"),
    optional=("sgl-deepseek-recipe",),
    gpu_only=re.compile(
        r"torch(vision|audio|codec|-memory-saver)?$|cuda-|nvidia-|nvshmem|flashinfer|flash-attn"
        r"|humming|quack|sgl-(deep-|fa3|flash-mla|kernel)|sglang-kernel|tilelang|tokenspeed"
        # These need no GPU, and a server does not import them.
        r"|(kernels|timm|datasets|modelscope|outlines|py-spy|build|blobfile|tml-renderers"
        r"|smg-grpc-servicer)$"
    ),
    reported=("sglang", "xgrammar", "transformers", "torch"),
    locked=("xgrammar", "llguidance", "transformers"),
    version_file="sglang/_version.py",
    requirements_file="pyproject.toml",
    binaries=(),  # its Rust extensions run on a CPU, and the radix cache is one of them
    generated=re.compile(r"sglang/_version\.py|.*\.so$"),
    compiled=re.compile(r"(sgl-kernel|rust)/"),
    gpu_side=re.compile(
        r"(sgl-kernel|rust)/|sglang/(kernels|jit_kernel|srt/(models|model_loader|distributed"
        r"|compilation|platforms|hardware_backend|speculative/cpp_ngram"
        r"|layers(?!/(sampler|logits_processor)\.py)))[/.]"
    ),
    fuzzed={
        "parsers": r"sglang/srt/(function_call|parser)/",
        "APIs": r"sglang/srt/entrypoints/(anthropic/|openai/(protocol|chat_|responses_|sse_"
        r"|serving_(base|chat|responses)|usage_|utils))",
        "prompts and sampling": r"sglang/srt/(sampling/sampling_p"
        r"|managers/((de)?tokenizer_manager\.|incremental_))",
        "scheduler and grammars": r"sglang/srt/(constrained/"
        r"|managers/(scheduler\.|scheduler_(components|output)|schedule_|req\.))",
    },
)
LAUNCH = LaunchRecipe(
    name="sglang",
    program=("python3", "-m", "sglang.launch_server"),
    model_flag="--model-path",
    parser_flag="--tool-call-parser",
    parsers={
        # SGLang's own `hermes` refuses the newline that Hermes and Qwen models write.
        "hermes": "qwen",
        "qwen3_json": "qwen",
        "qwen3_xml": "qwen3_coder",
        "glm45": "glm",
        "deepseek_v3": "deepseekv3",
        "deepseek_v31": "deepseekv31",
        "deepseek_v32": "deepseekv32",
        "deepseek_v4": "deepseekv4",
        "deepseek_v41": "deepseekv41",
        "llama3_json": "llama3",
        "llama4_json": "llama3",
        "llama4_pythonic": "pythonic",
        "minimax_m2": "minimax-m2",
        "minimax_m3": "minimax-m3",
        "openai": "gpt-oss",
        "apertus": "apertus2509",
        "internlm": "interns1",
        "hy_v3": "hunyuan",
    },
    former_parsers={"qwen25": "hermes"},
    reasoning_flag="--reasoning-parser",
    renamed_reasoning_parsers={
        "deepseek_r1": "deepseek-r1",
        "deepseek_v3": "deepseek-v3",
        "deepseek_v4": "deepseek-v4",
        "deepseek_v41": "deepseek-v41",
        "minimax_m2": "minimax",
        "minimax_m2_append_think": "minimax-append-think",
        "minimax_m3": "minimax-m3",
        "openai_gptoss": "gpt-oss",
        "nemotron_v3": "nemotron_3",
        "hy_v3": "hunyuan",
    },
    template_suffix=".jinja",
    within={"--enable-dp-attention": "--dp-size"},
    parallelism=(
        ("--tp-size", "--tp", "--tensor-parallel-size"),
        ("--pp-size", "--pipeline-parallel-size"),
        ("--dp-size", "--dp", "--data-parallel-size"),
    ),
)
_ADDRESS = r"host|port|(admin-)?api-key|model|model-path|served-model-name|download-dir"
COMMAND_LINE = CommandLine(
    program=re.compile(r"(.*/)?sglang|sglang\.launch_server"),
    variable_prefix="SGLANG_",
    speculation="--speculative-algorithm",
    drafting=re.compile(r"--speculative-algo(rithm)?"),
    context_length="--context-length",
    hardware=re.compile(
        rf"--({_ADDRESS}|ssl-.*|fastapi-root-path|(smg-)?grpc-.*|use-ray|tokenizer-worker-num"
        r"|revision|load-format|quantization|dtype|kv-cache-dtype|device|base-gpu-id"
        r"|(tp|pp|dp|ep|dcp|attn-cp)(-size)?|(tensor|pipeline|data|expert)-parallel-size"
        r"|enable-dp-.*|nnodes|node-rank|dist-.*|nccl-.*|mem-fraction-static|cpu-offload-gb"
        r"|(.*-)?attention-backend|sampling-backend|(.*-)?cuda-graph.*|(.*-)?torch-compile.*"
        r"|disaggregation-.*|enable-lora|lora-paths|enable-hierarchical-cache|hicache-.*)"
    ),
    of_real_models=re.compile(
        r"--(no-)?(chat-template|completion-template|tokenizer-.*|config|speculative-.*"
        r"|context-length|json-model-override-args|model-(impl|loader-.*|type)|tool-server"
        r"|page-size|max-total-tokens|quantization-.*|disable-custom-all-reduce|.*-(dir|folder)"
        r"|(.*-)?(mm|multimodal|mamba|loras?|moe|eplb|deepep|ep|dp|cp|numa|nccl|offload|flashinfer"
        r"|otlp|trace|experts?|gpu|kv|swa|nsa|dsa|fusion|batch-overlap|symm|saver|deterministic"
        r"|(?<!grammar-)backend)(-.*)?)"
    ),
    identity=re.compile(rf"--({_ADDRESS})"),
    machine_variables=re.compile(
        r"SGLANG_(HOST_IP|PORT|PLUGINS|PLATFORM|USE_(MODELSCOPE|CPU_ENGINE|AITER)|EXTERNAL_.*"
        r"|ENABLE_HEALTH_ENDPOINT_GENERATION|SET_CPU_AFFINITY|(DISTRIBUTED|DISAGGREGATION)_.*"
        r"|.*_(ROOT|PATH|DIR|KEY|TOKEN))"
    ),
    config_file="--config",
    not_for_echo=re.compile(
        rf"--({_ADDRESS}|ssl-.*|fastapi-root-path|revision|tokenizer-path|load-format|quantization"
        r"|kv-cache-dtype|context-length|enable-lora|lora-paths|ep(-size)?|speculative-.*"
        r"|json-model-override-args)"
    ),
    file_flags=(
        "--chat-template",
        "--tokenizer-path",
        "--speculative-draft-model-path",
        "--config",
    ),
    tokenizer_flag="--tokenizer-path",
    select_format=("--tool-call-parser", "--reasoning-parser", "--tokenizer-mode"),
)
# What our worker needs.
ON_A_CPU: dict[str, str | None] = {
    "--device": "cpu",
    "--load-format": "dummy",
    "--attention-backend": "torch_native",
    # Its tables for these two would otherwise take most of the machine's memory.
    "--max-total-tokens": str(1 << 19),
    "--max-running-requests": "64",
    "--sleep-on-idle": None,
    "--skip-server-warmup": None,
}
STARTUP = Startup(
    variables={
        "SGLANG_PLATFORM": "enginegate",
        "SGLANG_EXTERNAL_MODEL_PACKAGE": f"{INSIDE}.sglang.models",
        # Otherwise it looks for its own address on the network, and listens there.
        "SGLANG_HOST_IP": "127.0.0.1",
        "GLOO_SOCKET_IFNAME": "lo",
        # Otherwise each `/health` is a request to the model, and shows in the metrics.
        "SGLANG_ENABLE_HEALTH_ENDPOINT_GENERATION": "0",
        # Otherwise a crashed server stays up for 5 s, to collect them.
        "SGLANG_PYSPY_DUMP_BEFORE_CRASH": "0",
        "SGLANG_CUDA_COREDUMP_BEFORE_CRASH": "0",
        # `torch.compile` needs a C++ compiler on a CPU.
        "TORCHDYNAMO_DISABLE": "1",
    },
    served_variables={"SGLANG_ENABLE_HEALTH_ENDPOINT_GENERATION": "0"},
    cache_variable="SGLANG_CACHE_DIR",
    api_key_variable="SGLANG_API_KEY",
    entry_points=f"[sglang.srt.platforms]\nenginegate = {INSIDE}.sglang:platform_plugin\n",
    worker_flags=(*ON_A_CPU, "--json-model-override-args"),
    drafters={"ngram": None, "ngram_gpu": None, "eagle": {}},
    log_noise=re.compile(r"^.* (Prefill|Decode) batch.*\n", re.MULTILINE),
    secondary_errors=re.compile(r"scheduler (is dead|died)|EOFError|validation error"),
    our_fault=re.compile(
        r"sgl_kernel|No module named '(flashinfer|flash_attn|deep_gemm|tilelang|cuda|cutlass)"
        r"|active drivers|NVIDIA driver|not compiled with CUDA|No CUDA GPUs|torch_native"
        r"|attention backend, but got|Scripted(Cpu|Corpus|DraftWorker)"
        r"|'(LlamaForCausalLM|types\.SimpleNamespace)' object"
    ),
    out_of_memory=re.compile(r"out of memory|OutOfMemoryError|Not enough memory"),
    unsupported_flag=re.compile(r"(?!)"),
)
# SGLang has no counters of drafts. `SglangAdapter.counters` works these two out from others.
METRICS = Metrics(
    drafts_proposed="sglang:drafts_proposed",
    drafts_accepted="sglang:drafts_accepted",
    preemptions="sglang:num_retracted_requests_total",
    prefix_cache_hits="sglang:cached_tokens_total",
)
