# Model-written edits of vLLM 0.35.0 outside tool calls, which test the contract suite:
# each fault should be caught, and each harmless change should pass.
suite: contract
faults:
  - id: completions-zero-means-unset
    area: model
    format: hermes
    effect: On /v1/completions an explicit 0 for temperature or top_k is replaced by the server's default, so a greedy request is sampled.
    edits:
      - file: vllm/entrypoints/openai/completion/protocol.py
        find: 'getattr(self, name)) is not None'
        put: 'getattr(self, name))'
  - id: responses-ignores-default-repetition-penalty
    area: model
    format: qwen3_coder
    effect: On /v1/responses the repetition_penalty of generation_config.json or --override-generation-config is ignored and the model gets 1.0.
    edits:
      - file: vllm/entrypoints/openai/responses/protocol.py
        find: 'default_sampling_params.get("repetition_penalty", 1.0)'
        put: '1.0'
  - id: parallel-samples-share-seed
    area: model
    format: hermes
    effect: With a seed and n above 1 every choice is sampled with the same seed, so the choices are identical.
    edits:
      - file: vllm/v1/engine/parallel_sampling.py
        find: 'seed + index'
        put: 'seed'
  - id: messages-stream-loses-stop-sequence
    area: client
    format: qwen3_coder
    effect: A streamed /v1/messages reply that ends on one of stop_sequences reports stop_reason end_turn and a null stop_sequence.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: 'origin_chunk.choices[0].stop_reason'
        put: 'getattr(origin_chunk, "stop_reason", None)'
  - id: responses-stream-truncation-says-completed
    area: client
    format: qwen3_coder
    effect: A streamed /v1/responses reply cut off by max_output_tokens ends with the event response.completed instead of response.incomplete.
    edits:
      - file: vllm/entrypoints/openai/responses/serving.py
        find: 'final_response.status == "incomplete"'
        put: 'final_response.status in ("cancelled", "failed")'
  - id: stream-leaks-start-of-longer-stop
    area: client
    format: hermes
    effect: With stop strings of different lengths, a stream leaks the start of a longer stop string that spans several tokens.
    edits:
      - file: vllm/v1/engine/detokenizer.py
        find: 'max(len(s) for s in self.stop)'
        put: 'min(map(len, self.stop))'
  - id: models-root-is-served-name
    area: client
    format: hermes
    effect: With --served-model-name, the root field of /v1/models holds that alias instead of the path or repository of the loaded model.
    edits:
      - file: vllm/entrypoints/openai/models/serving.py
        find: 'root=base_model.model_path'
        put: 'root=base_model.name'
  - id: top-k-minus-one-refused
    area: accepted
    format: hermes
    effect: The older spelling top_k -1 for "disabled" is refused with a 400.
    edits:
      - file: vllm/sampling_params.py
        find: 'self.top_k < -1'
        put: 'self.top_k < 0'
  - id: null-top-logprobs-refused
    area: accepted
    format: qwen3_coder
    effect: A chat or Responses request that sends top_logprobs as an explicit null is refused with a 400.
    edits:
      - file: vllm/entrypoints/generate/base/protocol.py
        find: '0 if v is None else v'
        put: 'v'
  - id: messages-invalid-request-is-500
    area: accepted
    format: qwen3_coder
    effect: On /v1/messages an over-long prompt or an out-of-range temperature gives a 500 api_error instead of a 400 invalid_request_error.
    edits:
      - file: vllm/entrypoints/anthropic/api_router.py
        find: 'create_messages: %s", e)'
        put: "create_messages: %s\", e)\n        e = RuntimeError(f\"Failed to create message: {e}\")"
  - id: tokenize-refuses-text-beyond-context
    area: accepted
    format: hermes
    effect: /tokenize and /v1/messages/count_tokens refuse input longer than max_model_len with a 400 instead of counting it.
    edits:
      - file: vllm/renderers/params.py
        find: 'max(max_model_len * 2, 131072)'
        put: 'min(max_model_len, 131072)'
  - id: responses-schema-unenforced-without-thinking
    area: structured
    format: qwen3_coder
    effect: On /v1/responses with thinking switched off, text.format and structured_outputs are not enforced, because the engine waits for an end of reasoning that never comes.
    edits:
      - file: vllm/entrypoints/openai/responses/serving.py
        find: 'True if request._grammar_from_parser else None'
        put: 'request._grammar_from_parser'
  - id: schema-properties-sorted
    area: structured
    format: hermes
    effect: A JSON schema's properties are forced in alphabetical order instead of the declared order, so a model must write "answer" before "steps".
    edits:
      - file: vllm/v1/structured_output/request.py
        find: 'json.dumps(params.json)'
        put: 'json.dumps(params.json, sort_keys=True)'
  - id: non-strict-schema-is-any-object
    area: structured
    format: qwen3_coder
    effect: A response_format json_schema with strict false is enforced only as any JSON object, not as the schema.
    edits:
      - file: vllm/entrypoints/generate/base/protocol.py
        find: '{"json": json_schema.json_schema}'
        put: '{"json_object": True} if json_schema.strict is False else {"json": json_schema.json_schema}'
  - id: past-reasoning-content-dropped
    area: conversations
    format: qwen3_coder
    effect: Past reasoning that a chat client sends as reasoning_content on an assistant message no longer reaches the chat template.
    edits:
      - file: vllm/entrypoints/openai/chat_completion/protocol.py
        find: 'msg["reasoning"] = reasoning_content'
        put: 'msg["reasoning_content"] = reasoning_content'
  - id: system-blocks-after-billing-header-dropped
    area: conversations
    format: qwen3_coder
    effect: On /v1/messages every system block after Claude Code's leading x-anthropic-billing-header block is dropped, so the model gets no system prompt.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: "continue\n                        system_parts"
        put: "break\n                        system_parts"
  - id: responses-replayed-turn-split-in-two
    area: conversations
    format: qwen3_coder
    effect: On /v1/responses a replayed reasoning item and its output message become two assistant turns in the prompt instead of one.
    edits:
      - file: vllm/entrypoints/openai/responses/utils.py
        find: "item.content else \"\"\n        if prev_assistant_msg"
        put: "item.content else \"\"\n        if prev_assistant_msg and prev_assistant_msg.get(\"tool_calls\")"
  - id: prompt-token-counter-omits-cached
    area: operators
    format: hermes
    effect: vllm:prompt_tokens_total no longer counts tokens served from the prefix cache, so it falls below the sum of usage.prompt_tokens.
    edits:
      - file: vllm/v1/metrics/stats.py
        find: 'self.prompt_token_stats.total'
        put: 'self.prompt_token_stats.computed'
  - id: http-status-label-ungrouped
    area: operators
    format: hermes
    effect: The status label of http_requests_total holds 200 or 400 instead of 2xx or 4xx, so queries and alerts on it match nothing.
    edits:
      - file: vllm/entrypoints/serve/instrumentator/metrics.py
        find: 'excluded_handlers=['
        put: "should_group_status_codes=False,\n        excluded_handlers=["
  - id: full-prompt-reservation-off-by-default
    area: operators
    format: hermes
    effect: scheduler_reserve_full_isl is off by default, so requests are admitted before their whole prompt fits in the KV cache and are preempted under load.
    edits:
      - file: vllm/config/scheduler.py
        find: 'reserve_full_isl: bool = True'
        put: 'reserve_full_isl: bool = False'
harmless:
  - id: merge-kwargs-as-loop
    area: model
    format: qwen3_coder
    effect: None; template arguments are merged in a loop over a copy, with the same precedence and order.
    edits:
      - file: vllm/renderers/params.py
        find: 'return defaults | {k: v for k, v in overrides.items() if v not in unset_values}'
        put: "combined = dict(defaults)\n    for key, value in overrides.items():\n        if value in unset_values:\n            continue\n        combined[key] = value\n    return combined"
  - id: stop-search-from-absolute-offset
    area: client
    format: hermes
    effect: None; the search for a stop string starts at the same place, given as an absolute offset.
    edits:
      - file: vllm/v1/engine/detokenizer.py
        find: '1 - new_char_count - stop_string_len'
        put: 'max(0, len(output_text) - new_char_count - stop_string_len + 1)'
  - id: chat-stream-keeps-text-only-for-logging
    area: client
    format: qwen3_coder
    effect: None; a chat stream accumulates its full text only when output logging, its sole reader, is on.
    edits:
      - file: vllm/entrypoints/openai/chat_completion/serving.py
        find: 'previous_texts[i] += delta_text'
        put: "if self.enable_log_outputs:\n                        previous_texts[i] += delta_text"
  - id: schema-key-compact-json
    area: structured
    format: qwen3_coder
    effect: None; the schema is handed to the grammar compiler without spaces, and parses to the same schema.
    edits:
      - file: vllm/v1/structured_output/request.py
        find: 'json.dumps(params.json)'
        put: 'json.dumps(params.json, separators=(",", ":"))'
  - id: computed-tokens-derived-from-totals
    area: operators
    format: hermes
    effect: None; the count of computed prompt tokens is derived from the total and the cached count, which gives the same figure.
    edits:
      - file: vllm/v1/metrics/stats.py
        find: '+= prefill_stats.num_computed_tokens'
        put: '+= prefill_stats.num_prompt_tokens - prefill_stats.num_cached_tokens'
