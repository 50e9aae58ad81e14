"""vLLM's names: of packages, files, flags, variables and metrics."""

import re

from packaging.version import Version

from enginegate.adapters.base import CommandLine, LaunchRecipe, Metrics, Project, Startup
from enginegate.inside import INSIDE

PROJECT = Project(
    title="vLLM",
    package="vllm",
    oldest=Version("0.23.0"),
    image="vllm/vllm-openai",
    # No kernel is ever loaded, so one torch serves every release, and uv shares its files.
    torch="torch==2.13.0",
    gpu_only=re.compile(
        r"torch(vision|audio|codec)?$|triton|flashinfer|tilelang|nvidia-|nvtx|pynvvideocodec"
        r"|fastsafetensors|instanttensor|quack|tokenspeed|humming|xformers"
    ),
    reported=("vllm", "xgrammar", "transformers", "torch"),
    locked=("xgrammar", "llguidance", "transformers"),
    version_file="vllm/_version.py",
    requirements_file="requirements/common.txt",
    binaries=("*.so", "*.cubin", "vllm-rs"),
    generated=re.compile(r"vllm/(_version\.py|vllm_flash_attn/|third_party/|grpc/\w+_pb2)"),
    compiled=re.compile(r"(csrc|cmake|rust)/|CMakeLists\.txt"),
    # `structured_output/utils` applies the mask.
    gpu_side=re.compile(
        r"(csrc|cmake|rust)/|CMakeLists|vllm/(model_executor|models|attention|kernels|compilation"
        r"|distributed|platforms|_custom_ops|v1/(worker|sample|spec_decode|attention"
        r"|structured_output/utils))[/.]"
    ),
    fuzzed={
        "parsers": r"vllm/(parser|tool_parsers|reasoning)/",
        "APIs": r"vllm/entrypoints/(anthropic/|generate/base/"
        r"|openai/(chat_completion|responses|engine|parser|protocol|serving))",
        "prompts and sampling": r"vllm/(entrypoints/chat_utils|renderers/|sampling_params"
        r"|v1/engine/(detokenizer|input_processor|logprobs|output_processor|parallel_))",
        "scheduler and grammars": r"vllm/v1/(structured_output/|core/sched/|request"
        r"|engine/async_llm)",
    },
)
LAUNCH = LaunchRecipe(
    name="vllm",
    program=("vllm", "serve"),
    always=("--enable-auto-tool-choice",),
    parser_flag="--tool-call-parser",
    reasoning_flag="--reasoning-parser",
    plugin_flag="--tool-parser-plugin",
    parallelism=(
        ("--tensor-parallel-size", "-tp"),
        ("--pipeline-parallel-size", "-pp"),
        ("--data-parallel-size", "-dp"),
        ("--prefill-context-parallel-size", "-pcp"),
    ),
)
COMMAND_LINE = CommandLine(
    program=re.compile(r"(.*/)?vllm|vllm\.entrypoints\.\S+"),
    variable_prefix="VLLM_",
    speculation="--speculative-config",
    drafting=re.compile(r"--speculative-config|--spec-.*|-sc"),
    context_length="--max-model-len",
    hardware=re.compile(
        r"--(host|port|uds|api-key|hf-token|ssl-.*|root-path|headless|grpc|api-server-count"
        r"|model|served-model-name|revision|download-dir|load-format|quantization|dtype"
        r"|kv-cache-dtype|(tensor|pipeline|data|decode-context|prefill-context)-parallel-.*"
        r"|enable-expert-parallel|distributed-executor-backend|nnodes|node-rank|master-(addr|port)"
        r"|worker-cls|gpu-memory-utilization|cpu-offload-gb|compilation-config|attention-backend"
        r"|kv-transfer-config|enable-lora|lora-modules)|-(tp|pp|dp|dcp|pcp|q|cc|O\d?)"
    ),
    of_real_models=re.compile(
        r"--(no-)?(chat-template|tokenizer|[\w-]*plugin|config|speculative-config|spec-.*|max-model-len"
        r"|middleware|logits-processors|.*-cls|tool-server|hf-.*|config-format|.*-revision|runner"
        r"|convert|model-(impl|loader-.*|class-.*)|safetensors-.*|quantization-.*|rope-.*"
        r"|(.*-)?(mm|mamba|loras?|moe|eplb|dbo|ep|dp|dcp|cp|numa|nccl|offload|offloading|cudagraph"
        r"|flashinfer|ray|otlp|expert|device|gpu|backend|sleep)(-.*)?|language-model-only"
        r"|media-io-kwargs|allowed-local-media-path|kv-(cache-(dtype|memory).*|events-config|sharing.*)"
        r"|calculate-kv-scales|swap-space|block-size|(attention|kernel|additional|profiler|logging"
        r"|ec-transfer|weight-transfer)-config|log-config-file|collect-detailed-traces"
        r"|disable-custom-all-reduce|grpc-port)|-(sc|ac|n|r|dp\w)"
    ),
    identity=re.compile(r"--(host|port|uds|api-key|hf-token|model|served-model-name|download-dir)"),
    machine_variables=re.compile(
        r"VLLM_(HOST_IP|PORT|PLUGINS|WORKER_MULTIPROC_METHOD|TARGET_DEVICE|USE_MODELSCOPE"
        r"|(DP|RAY|NIXL|NCCL)_.*|.*_(ROOT|PATH|DIR|CACHE|KEY|TOKEN))"
    ),
    config_file="--config",
    not_for_echo=re.compile(
        r"--(host|port|uds|api-key|ssl-.*|root-path|model|served-model-name|revision|tokenizer"
        r"|load-format|quantization|kv-cache-dtype|max-model-len|enable-lora|lora-modules"
        r"|enable-expert-parallel|speculative-config.*|hf-overrides.*)|-(q|sc)"
    ),
    file_flags=(
        "--chat-template",
        "--tokenizer",
        "--tool-parser-plugin",
        "--speculative-config",
        "--config",
    ),
    select_format=(
        "--tool-call-parser",
        "--reasoning-parser",
        "--enable-auto-tool-choice",
        "--tokenizer-mode",
    ),
)
STARTUP = Startup(
    variables={
        "VLLM_HOST_IP": "127.0.0.1",
        "VLLM_NO_USAGE_STATS": "1",
        "VLLM_WORKER_MULTIPROC_METHOD": "fork",
        "VLLM_LOGGING_COLOR": "0",
    },
    served_variables={"VLLM_NO_USAGE_STATS": "1"},
    cache_variable="VLLM_CACHE_ROOT",
    api_key_variable="VLLM_API_KEY",
    entry_points=f"[vllm.platform_plugins]\nenginegate = {INSIDE}.vllm:platform_plugin\n",
    # vLLM accepts most methods only with a model whose config names such a drafter.
    drafters={
        "ngram": None,
        "ngram_gpu": None,
        "eagle": {},
        "eagle3": {},
        "mtp": {
            "model_type": "deepseek_v3",
            "architectures": ["DeepseekV3ForCausalLM"],
            "num_nextn_predict_layers": 1,
        },
        "dflash": {"model_type": "qwen3", "architectures": ["DFlashDraftModel"], "head_dim": 64},
    },
    log_noise=re.compile(r"^.*kv_transfer_params.*no KVConnector.*\n", re.MULTILINE),
    secondary_errors=re.compile(
        r"Engine core initialization failed|EngineDeadError|validation error"
        r"|response already started"
    ),
    out_of_memory=re.compile(
        r"out of memory|OutOfMemoryError|No available memory for the cache|Free memory on device"
    ),
    unsupported_flag=re.compile(r"(\w+): argument is not implemented"),  # the Rust front end
)
METRICS = Metrics(
    drafts_proposed="vllm:spec_decode_num_draft_tokens_total",
    drafts_accepted="vllm:spec_decode_num_accepted_tokens_total",
    preemptions="vllm:num_preemptions_total",
    prefix_cache_hits="vllm:prefix_cache_hits_total",
)
