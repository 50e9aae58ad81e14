# A third batch of model-written edits of vLLM 0.35.0 outside tool calls:
# each fault should be caught, and each harmless change should pass.
suite: contract
faults:
  - id: server-default-of-zero-dropped
    area: model
    format: hermes
    effect: A temperature of 0 in generation_config.json or --override-generation-config is dropped, so requests without a temperature are sampled at 1.0 instead of greedily.
    edits:
      - file: vllm/config/model.py
        find: 'if config.get(p) is not None'
        put: 'if config.get(p) not in (None, 0)'
  - id: messages-cache-salt-ignored
    area: model
    format: qwen3_coder
    effect: On /v1/messages cache_salt no longer reaches the engine, so requests with different salts share the prefix cache.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: '=anthropic_request.cache_salt'
        put: '=None'
  - id: effort-overrides-explicit-thinking-switch
    area: model
    format: qwen3_coder
    effect: On chat a reasoning_effort overrides an explicit enable_thinking false in chat_template_kwargs, so the prompt has thinking on.
    edits:
      - file: vllm/entrypoints/openai/chat_completion/protocol.py
        find: '"enable_thinking" not in user_kwargs'
        put: 'not user_kwargs.get("enable_thinking")'
  - id: messages-stream-thinking-unsigned
    area: client
    format: qwen3_coder
    effect: A streamed /v1/messages thinking block ends without its signature_delta event, so the assembled block has no signature.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: 'and not state.signature_emitted'
        put: 'and state.signature_emitted'
  - id: completions-prompt-counted-per-choice
    area: client
    format: hermes
    effect: An unstreamed /v1/completions reply with n above 1 counts the prompt once per choice in prompt_tokens and total_tokens.
    edits:
      - file: vllm/entrypoints/openai/completion/serving.py
        find: '+= len(prompt_token_ids)'
        put: '+= len(prompt_token_ids) * len(final_res.outputs)'
  - id: responses-cut-message-says-completed
    area: client
    format: qwen3_coder
    effect: In an unstreamed /v1/responses reply cut off by max_output_tokens, the message item has status completed instead of incomplete.
    edits:
      - file: vllm/entrypoints/openai/responses/utils.py
        find: '"completed" if tool_calls else last_item_status'
        put: '"completed"'
  - id: tokenize-strings-are-decoded-text
    area: client
    format: hermes
    effect: token_strs of /tokenize holds each token's decoded text instead of its vocabulary entry, so space markers vanish and partial characters become U+FFFD.
    edits:
      - file: vllm/entrypoints/serve/tokenize/serving.py
        find: 'tokenizer.convert_ids_to_tokens(input_ids)'
        put: '(tokenizer.decode([i]) for i in input_ids)'
  - id: only-first-served-name-accepted
    area: accepted
    format: hermes
    effect: With several --served-model-name values, a request that names any but the first gets a 404, although /v1/models lists it.
    edits:
      - file: vllm/entrypoints/openai/models/serving.py
        find: 'any(model.name == model_name for model in self.base_model_paths)'
        put: 'model_name == self.base_model_paths[0].name'
  - id: zero-top-logprobs-needs-logprobs
    area: accepted
    format: hermes
    effect: A chat request that spells out the default top_logprobs of 0 without logprobs true is refused with a 400.
    edits:
      - file: vllm/entrypoints/openai/chat_completion/protocol.py
        find: 'or top_logprobs > 0'
        put: 'or top_logprobs >= 0'
  - id: messages-unknown-model-error-type
    area: accepted
    format: qwen3_coder
    effect: On /v1/messages and count_tokens the 404 for an unknown model has the error type invalid_request_error instead of not_found_error.
    edits:
      - file: vllm/entrypoints/anthropic/protocol.py
        find: '"not_found_error"'
        put: '"invalid_request_error"'
  - id: completions-empty-stream-options-refused
    area: accepted
    format: hermes
    effect: An unstreamed /v1/completions request that sends stream_options as null or as an empty object is refused with a 400.
    edits:
      - file: vllm/entrypoints/openai/completion/protocol.py
        find: 'data.get("stream_options")'
        put: '"stream_options" in data'
  - id: responses-json-mode-unenforced
    area: structured
    format: hermes
    effect: On /v1/responses a text.format of type json_object runs with no constraint.
    edits:
      - file: vllm/entrypoints/openai/responses/protocol.py
        find: 'StructuredOutputsParams(json_object=True)'
        put: 'self.structured_outputs'
  - id: schema-admits-undeclared-keys
    area: structured
    format: hermes
    effect: A JSON schema that does not mention additionalProperties now lets the model write keys that it does not declare.
    edits:
      - file: vllm/v1/structured_output/backend_xgrammar.py
        find: "grammar_spec,\n                any_"
        put: "grammar_spec,\n                strict_mode=False,\n                any_"
  - id: constraint-never-starts-after-thinking
    area: structured
    format: qwen3_coder
    effect: With thinking on, the end of the reasoning is not remembered, so the answer that follows it is not constrained; with thinking off the constraint still holds.
    edits:
      - file: vllm/v1/structured_output/__init__.py
        find: '.reasoning_ended = True'
        put: '.reasoning_ended = grammar_start == 0'
  - id: assistant-refusal-lost-from-history
    area: conversations
    format: hermes
    effect: A replayed chat assistant message with a refusal and null content reaches the prompt as an empty turn instead of with the refusal's text.
    edits:
      - file: vllm/renderers/chat_utils/chat_message.py
        find: "if not content:\n                content = ["
        put: "if content == \"\":\n                content = ["
  - id: inline-system-keeps-first-block
    area: conversations
    format: qwen3_coder
    effect: On /v1/messages a system message inside messages that has several text blocks reaches the prompt with only its first block.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: '"".join(parts) if parts'
        put: 'parts[0] if parts'
  - id: responses-instructions-yield-to-input-system
    area: conversations
    format: hermes
    effect: On /v1/responses the instructions are left out of the prompt when the input also holds a system or developer message.
    edits:
      - file: vllm/entrypoints/openai/responses/utils.py
        find: 'if request_instructions:'
        put: "if request_instructions and not any(\n        isinstance(m, dict) and m.get(\"role\") in (\"system\", \"developer\")\n        for m in request_input\n    ):"
  - id: kv-usage-gauge-in-percent
    area: operators
    format: hermes
    effect: vllm:kv_cache_usage_perc runs from 0 to 100 instead of 0 to 1, so alerts and autoscalers with a threshold such as 0.9 fire under light load.
    edits:
      - file: vllm/v1/metrics/loggers.py
        find: '.set(scheduler_stats.kv_cache_usage'
        put: '.set(100 * scheduler_stats.kv_cache_usage'
  - id: prefill-computed-histogram-includes-cached
    area: operators
    format: hermes
    effect: vllm:request_prefill_kv_computed_tokens includes tokens served from the prefix cache, so it always equals the prompt length.
    edits:
      - file: vllm/v1/metrics/stats.py
        find: "            num_cached_tokens=num_cached_tokens,\n"
        put: ''
  - id: max-logprobs-default-lowered
    area: operators
    format: hermes
    effect: max_logprobs defaults to 10 instead of 20, so a request for 11 to 20 top logprobs is refused.
    edits:
      - file: vllm/config/model.py
        find: 'max_logprobs: int = Field(default=20'
        put: 'max_logprobs: int = Field(default=10'
harmless:
  - id: responses-length-as-one-minimum
    area: model
    format: qwen3_coder
    effect: None; the smaller of the requested and the default output length is picked by a comparison instead of min.
    edits:
      - file: vllm/entrypoints/openai/responses/protocol.py
        find: 'if self.max_output_tokens is None:'
        put: 'if self.max_output_tokens is None or self.max_output_tokens > default_max_tokens:'
      - file: vllm/entrypoints/openai/responses/protocol.py
        find: 'min(self.max_output_tokens, default_max_tokens)'
        put: 'self.max_output_tokens'
  - id: messages-events-built-by-join
    area: client
    format: qwen3_coder
    effect: None; each /v1/messages stream event is put together from its lines, with the same bytes.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: 'f"event: {event}\ndata: {data}\n\n"'
        put: '"\n".join(("event: " + event, "data: " + data, "", ""))'
  - id: penalty-range-by-magnitude
    area: accepted
    format: hermes
    effect: None; the two penalties are checked by magnitude, and the same values, NaN included, are refused.
    edits:
      - file: vllm/sampling_params.py
        find: '-2.0 <= self.presence_penalty'
        put: 'abs(self.presence_penalty)'
      - file: vllm/sampling_params.py
        find: '-2.0 <= self.frequency_penalty'
        put: 'abs(self.frequency_penalty)'
  - id: grammar-compiler-fewer-threads
    area: structured
    format: qwen3_coder
    effect: None; grammars are compiled with at most four threads instead of eight, and the masks are the same.
    edits:
      - file: vllm/v1/structured_output/backend_xgrammar.py
        find: 'max_threads=8'
        put: 'max_threads=4'
  - id: billing-header-strip-by-offset
    area: conversations
    format: hermes
    effect: None; the text after a billing header line is found by offset, and a lone text part skips the join, with the same prompt.
    edits:
      - file: vllm/renderers/chat_utils/chat_message.py
        find: 'text.partition("\n")[2]'
        put: 'text[text.index("\n") + 1 :] if "\n" in text else ""'
      - file: vllm/renderers/chat_utils/chat_message.py
        find: "  )\n    else:\n        text_prompt = \""
        put: "  )\n    elif len(texts) == 1:\n        text_prompt = texts[0]\n    else:\n        text_prompt = \""
