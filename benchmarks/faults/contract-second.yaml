# A second batch of model-written edits of vLLM 0.35.0 outside tool calls:
# each fault should be caught, and each harmless change should pass.
suite: contract
faults:
  - id: stop-token-ids-displace-extra-eos
    area: model
    format: hermes
    effect: When a request gives stop_token_ids, the additional eos_token_id values of generation_config.json no longer end generation.
    edits:
      - file: vllm/sampling_params.py
        find: '= list(eos_ids)'
        put: '= self.stop_token_ids or list(eos_ids)'
  - id: responses-default-length-becomes-cap
    area: model
    format: qwen3_coder
    effect: On /v1/responses the max_new_tokens of the model's own generation_config.json caps a larger max_output_tokens instead of being only its default.
    edits:
      - file: vllm/entrypoints/openai/responses/serving.py
        find: 'not in ("auto", "vllm")'
        put: '!= "vllm"'
  - id: messages-temperature-defaults-to-one
    area: model
    format: qwen3_coder
    effect: A /v1/messages request without temperature is sampled at 1.0 instead of the temperature of generation_config.json or the server's override.
    edits:
      - file: vllm/entrypoints/anthropic/protocol.py
        find: 'temperature: float | None = None'
        put: 'temperature: float | None = 1.0'
  - id: tokenize-ignores-default-template-kwargs
    area: model
    format: qwen3_coder
    effect: /tokenize with messages ignores --default-chat-template-kwargs, so its tokens differ from the prompt that the chat route gives the model.
    edits:
      - file: vllm/entrypoints/serve/tokenize/serving.py
        find: '=self.default_chat_template_kwargs'
        put: '=None'
  - id: completions-stream-choice-order
    area: client
    format: hermes
    effect: A streamed /v1/completions request with several prompts and n above 1 numbers its choices sample first, so texts are attributed to the wrong prompt.
    edits:
      - file: vllm/entrypoints/openai/completion/serving.py
        find: 'index + prompt_idx * num_choices'
        put: 'index * num_prompts + prompt_idx'
  - id: messages-cache-writes-counted-twice
    area: client
    format: qwen3_coder
    effect: With --enable-prompt-tokens-details, input_tokens on /v1/messages also includes cache_creation_input_tokens, so the three input figures add up to more than the prompt.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: 'input_tokens -= cache_creation'
        put: 'pass'
  - id: responses-stream-usage-last-delta
    area: client
    format: qwen3_coder
    effect: A streamed /v1/responses reply reports only the tokens of its last delta in usage.output_tokens and total_tokens.
    edits:
      - file: vllm/entrypoints/openai/responses/context.py
        find: "_creation_tokens\n        self.num_output_tokens += len(output.outputs[0].token_ids or [])\n        if output.kv"
        put: "_creation_tokens\n        self.num_output_tokens = len(output.outputs[0].token_ids or [])\n        if output.kv"
  - id: chat-stream-omits-null-fields
    area: client
    format: hermes
    effect: Chat stream chunks leave out finish_reason and logprobs instead of sending null, so a client that indexes finish_reason on each chunk fails.
    edits:
      - file: vllm/entrypoints/openai/chat_completion/serving.py
        find: 'exclude_none=not chunk.choices'
        put: 'exclude_none=True'
  - id: content-type-with-charset-refused
    area: accepted
    format: hermes
    effect: A request whose Content-Type is application/json with a charset parameter is refused with a 400.
    edits:
      - file: vllm/entrypoints/serve/utils/api_utils.py
        find: '.split(";", maxsplit=1)[0]'
        put: '.strip()'
  - id: completions-null-max-tokens-is-500
    area: accepted
    format: hermes
    effect: On /v1/completions an explicit null max_tokens gives a 500, or an error event when streamed, instead of the default of 16 tokens.
    edits:
      - file: vllm/entrypoints/openai/completion/protocol.py
        find: 'data.get("max_tokens") is None'
        put: '"max_tokens" not in data'
  - id: messages-minimum-thinking-budget-refused
    area: accepted
    format: qwen3_coder
    effect: On /v1/messages a thinking budget_tokens of 1024, the documented minimum, is refused with a 400.
    edits:
      - file: vllm/entrypoints/anthropic/protocol.py
        find: 'ge=1024'
        put: 'gt=1024'
  - id: text-format-cancels-structured-outputs
    area: structured
    format: hermes
    effect: A chat or completions request with structured_outputs and a response_format of type text runs with no constraint.
    edits:
      - file: vllm/entrypoints/generate/base/protocol.py
        find: "\"text\":\n        return structured_outputs"
        put: "\"text\":\n        return structured_outputs if response_format is None else None"
  - id: no-backend-fallback-inside-anyof
    area: structured
    format: hermes
    effect: A keyword that xgrammar ignores, such as multipleOf on a number, no longer sends the schema to the guidance backend when it is in a scalar branch of anyOf (an optional field), so it is not enforced.
    edits:
      - file: vllm/v1/structured_output/backend_xgrammar.py
        find: 'and check_object(item)'
        put: 'and "properties" in item and check_object(item)'
  - id: low-effort-constrains-the-thinking
    area: structured
    format: qwen3_coder
    effect: On chat and /v1/messages a schema with a reasoning effort of low (or minimal) is enforced from the first token although thinking is on, so the model cannot reason or close its thinking.
    edits:
      - file: vllm/entrypoints/openai/chat_completion/protocol.py
        find: 'if not self.include_reasoning:'
        put: 'if not self.include_reasoning or self.reasoning_effort in ("minimal", "low"):'
  - id: developer-message-not-merged
    area: conversations
    format: qwen3_coder
    effect: With a template that lacks the developer role, a developer message after a system message or later in the conversation is not merged into the leading system prompt, so the prompt changes or a system-first template refuses it.
    edits:
      - file: vllm/renderers/hf.py
        find: '= _consolidate_system_messages(conversation)'
        put: '= list(conversation)'
  - id: replayed-redacted-thinking-refused
    area: conversations
    format: qwen3_coder
    effect: A /v1/messages conversation whose earlier assistant turn holds a redacted_thinking block is refused with a 400.
    edits:
      - file: vllm/entrypoints/anthropic/protocol.py
        find: "        \"redacted_thinking\",\n"
        put: ''
  - id: responses-incomplete-message-not-continued
    area: conversations
    format: qwen3_coder
    effect: On /v1/responses an input that ends with an assistant output message of status incomplete starts a new assistant turn instead of continuing that message.
    edits:
      - file: vllm/entrypoints/openai/responses/utils.py
        find: 'last_item, ResponseOutputMessage):'
        put: 'last_item, ResponseOutputMessage) and last_item.status != "incomplete":'
  - id: prefix-cache-queries-counts-requests
    area: operators
    format: hermes
    effect: vllm:prefix_cache_queries_total counts requests instead of tokens, so the hit rate of hits over queries is far too high.
    edits:
      - file: vllm/v1/metrics/loggers.py
        find: 'scheduler_stats.prefix_cache_stats.queries'
        put: 'scheduler_stats.prefix_cache_stats.requests'
  - id: request-latency-bucket-moved
    area: operators
    format: hermes
    effect: The request latency histograms (end to end, queue, inference, prefill, decode) lose the bucket le=0.3 to one at 0.25, so queries on that bucket match nothing.
    edits:
      - file: vllm/v1/metrics/buckets.py
        find: "(\n    0.3,"
        put: "(\n    0.25,"
  - id: stream-interval-default-raised
    area: operators
    format: hermes
    effect: stream_interval defaults to 4, so streams arrive in batches of four tokens and a request cannot ask for fewer.
    edits:
      - file: vllm/config/scheduler.py
        find: 'stream_interval: int = Field(default=1'
        put: 'stream_interval: int = Field(default=4'
harmless:
  - id: max-tokens-truncation-early-branch
    area: model
    format: hermes
    effect: None; the prompt length after truncation is worked out with the same limit, resolved one step earlier.
    edits:
      - file: vllm/entrypoints/serve/utils/api_utils.py
        find: 'limit = truncate_prompt_tokens'
        put: "limit = truncate_prompt_tokens\n        if limit == -1:\n            limit = max_model_len"
      - file: vllm/entrypoints/serve/utils/api_utils.py
        find: 'max_model_len if limit == -1 else limit'
        put: 'limit'
  - id: length-stop-as-remaining-budget
    area: client
    format: hermes
    effect: None; the scheduler's length check is written as a remaining budget, and ends requests on the same token.
    edits:
      - file: vllm/v1/core/sched/utils.py
        find: 'request.num_tokens >= max_model_len'
        put: 'max_model_len - request.num_tokens < 1'
      - file: vllm/v1/core/sched/utils.py
        find: 'request.num_output_tokens >= request.max_tokens'
        put: 'request.max_tokens - request.num_output_tokens < 1'
  - id: messages-empty-turn-test-inverted
    area: conversations
    format: qwen3_coder
    effect: None; the test that skips an empty user turn on /v1/messages is rewritten by De Morgan's law, and a single text part is unpacked, with the same messages.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: 'not (msg.role == "user" and "content" not in openai_msg)'
        put: '"content" in openai_msg or msg.role != "user"'
      - file: vllm/entrypoints/anthropic/serving.py
        find: 'openai_msg["content"] = content_parts[0]["text"]'
        put: "(only_part,) = content_parts\n                openai_msg[\"content\"] = only_part[\"text\"]"
  - id: bitmask-reset-in-one-write
    area: structured
    format: qwen3_coder
    effect: None; an unconstrained row of the grammar bitmask is set to all ones with a plain scalar instead of a tensor.
    edits:
      - file: vllm/v1/structured_output/__init__.py
        find: '.fill_(self._full_mask)'
        put: '.fill_(-1)'
  - id: skip-zero-counter-increments
    area: operators
    format: hermes
    effect: None; the generation token counter, whose series exists from start-up, is not touched in a step that would add zero.
    edits:
      - file: vllm/v1/metrics/loggers.py
        find: 'self.counter_generation_tokens[engine_idx].inc('
        put: "if iteration_stats.num_generation_tokens:\n            self.counter_generation_tokens[engine_idx].inc("
