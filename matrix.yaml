# yaml-language-server: $schema=docs/matrix.schema.json
# `pytest suites -n 2` runs this. Every engine runs with every model and every set of flags.

engines: [0.30.0, 0.31.0, 0.35.0]
baseline: 0.30.0
models: [hermes, kimi_k2, qwen3_coder]

# Upstream's regressions since the baseline. docs/releases.md has the faults that it shares.
accept:
  - id: enforcement.arguments-unconstrained
    reason: From 0.31.0 only strict tools have their arguments held, unless --tool-strict-level is set.
    engines: [0.31.0, 0.35.0]
    cases: ["*-strict-unset", "*-strict-mixed"]
  - id: formats.definition-used-twice.valid-refused
    reason: A fault of xgrammar 0.2.7, which this release pins.
    engines: [0.31.0]
    formats: [qwen3_coder]

profiles:
  # `pytest suites --gate-profile gpu`. It has not been run on a GPU.
  gpu:
    engines:
      - {source: "docker:vllm/vllm-openai:v0.30.0", label: 0.30.0}
      - {source: "docker:vllm/vllm-openai:v0.31.0", label: 0.31.0}
      - {source: "docker:vllm/vllm-openai:v0.35.0", label: 0.35.0}
    baseline: 0.30.0
    models:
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
    accuracy: {max_tokens: 2048}
