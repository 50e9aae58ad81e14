# yaml-language-server: $schema=docs/matrix.schema.json
# `pytest suites -n 2` runs this. Every engine runs with every model and every set of flags.

engines: [0.30.0, 0.31.0, 0.35.0]
baseline: 0.30.0
models: [hermes, kimi_k2, qwen3_coder]

# Upstream's regressions since the baseline. docs/releases.md has the faults that it shares.
accept: &upstream
  - id: enforcement.arguments-unconstrained
    reason: From 0.31.0 only strict tools have their arguments held, unless --tool-strict-level is set.
    engines: [0.31.0, 0.35.0]
    cases: ["*-strict-unset", "*-strict-mixed"]
  - id: formats.definition-used-twice.valid-refused
    reason: A fault of xgrammar 0.2.7, which this release pins.
    engines: [0.31.0]
    formats: [qwen3_coder]
  - &since-0-31
    id: contract.prompt.late-system
    reason: Upstream changed this in 0.31.0.
    engines: [0.31.0, 0.35.0]
  - {<<: *since-0-31, id: contract.sampling.frequency_penalty}
  - {<<: *since-0-31, id: contract.sampling.presence_penalty}
  - {<<: *since-0-31, id: contract.sampling.thinking_token_budget}
  - {<<: *since-0-31, id: contract.reply.count_tokens.input_tokens}
  - {<<: *since-0-31, id: contract.metric.vllm_cache_config_info.labels}
  - {<<: *since-0-31, id: contract.field.return_assistant_tokens_mask}
  - {<<: *since-0-31, id: contract.thinking.thinking-field}
  - {<<: *since-0-31, id: contract.refused.invalid-budget}
  - {<<: *since-0-31, id: contract.reply.logprobs}
  - &since-0-35
    id: contract.prompt.refusal
    reason: Upstream changed this in a release after 0.31.0.
    engines: [0.35.0]
  - {<<: *since-0-35, id: contract.prompt.truncated}
  - {<<: *since-0-35, id: contract.prompt.system}
  - {<<: *since-0-35, id: contract.refused.logprobs}
  - {<<: *since-0-35, id: contract.sampling.skip_special_tokens}
  - {<<: *since-0-35, id: contract.sampling.logprobs.of-a-request}
  - {<<: *since-0-35, id: contract.sampling.min_p}
  - {<<: *since-0-35, id: contract.sampling.watermarking}
  - {<<: *since-0-35, id: contract.reply.usage.input_tokens}
  - {<<: *since-0-35, id: contract.reply.usage.prompt_tokens_details}
  - {<<: *since-0-35, id: contract.events.response.completed}
  - {<<: *since-0-35, id: contract.events.response.reasoning_part.added_and_done}
  - {<<: *since-0-35, id: contract.reply.status}
  - {<<: *since-0-35, id: contract.reply.tokenize.count}
  - {<<: *since-0-35, id: contract.reply.annotations}
  - {<<: *since-0-35, id: contract.reply.error.param}
  - {<<: *since-0-35, id: contract.reply.error.type}
  - {<<: *since-0-35, id: contract.reply.error.message}
  - {<<: *since-0-35, id: contract.reply.reasoning}
  - {<<: *since-0-35, id: contract.reply.summary}
  - {<<: *since-0-35, id: contract.reply.text}
  - {<<: *since-0-35, id: contract.header.access-control-allow-origin}
  - {<<: *since-0-35, id: contract.field.priority}

profiles:
  # `pytest suites --gate-profile gpu`. It has not been run on a GPU.
  gpu:
    engines:
      - {source: "docker:vllm/vllm-openai:v0.30.0", label: 0.30.0}
      - {source: "docker:vllm/vllm-openai:v0.31.0", label: 0.31.0}
      - {source: "docker:vllm/vllm-openai:v0.35.0", label: 0.35.0}
    baseline: 0.30.0
    models:
      - {format: hermes, echo: true}
      - {format: kimi_k2, echo: true}
      - {format: qwen3_coder, echo: true}
      - {format: hermes, weights: Qwen/Qwen3-4B, reasoning: true, args: --max-model-len 8192}
    flags:
      default:
      strict: --tool-strict-level parameter
      drafts: >-
        --speculative-config '{"method": "ngram", "num_speculative_tokens": 3}'
      strict-drafts: >-
        --tool-strict-level parameter
        --speculative-config '{"method": "ngram", "num_speculative_tokens": 3}'
    exclude:
      - {engines: 0.30.0, flags: "strict*"}
      # The echo model's cases start their own servers with drafts.
      - {models: "*-echo", flags: ["strict*", drafts]}
    accept: *upstream
    # The 336 bundled requests cannot rule out a smaller drop once about 20 replies flip each way.
    accuracy: {max_tokens: 2048, margin: 7}

  # `enginegate run --profile fuzz`: the faults of the newest releases.
  fuzz:
    engines: [latest, "sglang:latest"]
    models: [hermes, kimi_k2, qwen3_coder]
    suites: [fuzz]
    fuzz: {minutes: 60}
