# A sixth batch of model-written edits of vLLM 0.35.0 outside tool calls:
# each fault should be caught, and each harmless change should pass.
suite: contract
faults:
  - id: extra-eos-replaces-stop-token-ids
    area: model
    format: hermes
    effect: When generation_config.json lists several EOS ids, they replace the request's stop_token_ids instead of joining them.
    edits:
      - file: vllm/sampling_params.py
        find: 'eos_ids.update(self.stop_token_ids)'
        put: 'eos_ids.union(self.stop_token_ids)'
  - id: bad-words-no-space-variant
    area: model
    format: hermes
    effect: A bad word is banned only in its unspaced form, so it still appears in mid-sentence.
    edits:
      - file: vllm/sampling_params.py
        find: 'for add_prefix_space in [False, True]:'
        put: 'for add_prefix_space in [False]:'
  - id: responses-truncation-drops-end
    area: model
    format: hermes
    effect: Responses with truncation auto cuts the end of an over-long prompt instead of its start.
    edits:
      - file: vllm/entrypoints/openai/responses/protocol.py
        find: 'truncate_prompt_tokens=-1 if self.truncation != "disabled" else None,'
        put: "truncate_prompt_tokens=-1 if self.truncation != \"disabled\" else None,\n            truncation_side=\"right\" if self.truncation != \"disabled\" else None,"
  - id: zero-generation-default-dropped
    area: model
    format: hermes
    effect: A temperature of 0 in generation_config.json or --override-generation-config is ignored and requests sample at 1.0.
    edits:
      - file: vllm/config/model.py
        find: 'for p in available_params if config.get(p) is not None'
        put: 'for p in available_params if config.get(p)'
  - id: anthropic-stream-no-signature
    area: client
    format: hermes
    effect: Streamed Anthropic thinking blocks close without a signature_delta event.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: 'self.block_signature = uuid.uuid4().hex'
        put: 'self.block_signature = block.signature'
  - id: responses-final-ids-rebuilt
    area: client
    format: hermes
    effect: Output items in response.completed have different ids from the ones that were streamed.
    edits:
      - file: vllm/entrypoints/openai/responses/serving.py
        find: 'if streamed_items is not None:'
        put: 'if streamed_items is not None and request.tools:'
  - id: stop-holdback-shortest
    area: client
    format: hermes
    effect: With stop strings of different lengths, a stream leaks the start of the longer one.
    edits:
      - file: vllm/v1/engine/detokenizer.py
        find: 'self.stop_buffer_length = max(len(s)'
        put: 'self.stop_buffer_length = min(len(s)'
  - id: eos-on-last-token-is-length
    area: client
    format: hermes
    effect: An answer whose EOS is exactly the last allowed token is reported as cut off by length.
    edits:
      - file: vllm/v1/core/sched/utils.py
        find: 'if last_token_id == sampling_params.eos_token_id:'
        put: "if (\n        last_token_id == sampling_params.eos_token_id\n        and request.num_output_tokens < request.max_tokens\n    ):"
  - id: tokenize-ignores-effort-none
    area: client
    format: hermes
    effect: /tokenize with reasoning_effort none renders the thinking prompt, so its tokens differ from those of the chat route.
    edits:
      - file: vllm/entrypoints/serve/tokenize/protocol.py
        find: 'if reasoning_effort is not None and "enable_thinking"'
        put: 'if reasoning_effort not in (None, "none") and "enable_thinking"'
  - id: min-tokens-equal-max-rejected
    area: accepted
    format: hermes
    effect: A fixed-length request with min_tokens equal to max_tokens gets a 400.
    edits:
      - file: vllm/sampling_params.py
        find: 'self.min_tokens > self.max_tokens:'
        put: 'self.min_tokens >= self.max_tokens:'
  - id: logprobs-at-limit-rejected
    area: accepted
    format: hermes
    effect: top_logprobs 20, the documented maximum, gets a 400.
    edits:
      - file: vllm/sampling_params.py
        find: 'if num_logprobs > max_logprobs:'
        put: 'if num_logprobs >= max_logprobs:'
  - id: count-tokens-rejects-long-prompt
    area: accepted
    format: hermes
    effect: Anthropic count_tokens returns a 400 for a conversation longer than the context instead of counting it.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: 'max_total_tokens=None,'
        put: 'max_total_tokens=model_config.max_model_len,'
  - id: text-format-clears-constraint
    area: structured
    format: hermes
    effect: A request with response_format type text silently loses its structured_outputs constraint.
    edits:
      - file: vllm/entrypoints/generate/base/protocol.py
        find: 'if response_format is None or response_format.type == "text":'
        put: "if response_format is not None and response_format.type == \"text\":\n        return None\n    if response_format is None:"
  - id: schema-keys-sorted
    area: structured
    format: hermes
    effect: JSON output is forced into alphabetical property order instead of the schema's order.
    edits:
      - file: vllm/v1/structured_output/request.py
        find: 'json.dumps(params.json)'
        put: 'json.dumps(params.json, sort_keys=True)'
  - id: no-fallback-inside-anyof
    area: structured
    format: hermes
    effect: Keywords that xgrammar ignores, such as multipleOf on a number, are no longer enforced when they sit inside anyOf.
    edits:
      - file: vllm/v1/structured_output/backend_xgrammar.py
        find: 'if isinstance(item, dict) and check_object(item):'
        put: 'if isinstance(item, list) and check_object(item):'
  - id: refusal-turn-emptied
    area: conversation
    format: hermes
    effect: An earlier assistant turn with null content and a refusal reaches the model as an empty turn.
    edits:
      - file: vllm/renderers/chat_utils/chat_message.py
        find: 'if isinstance(refusal, str) and refusal:'
        put: 'if isinstance(refusal, str) and refusal and content is not None:'
  - id: billing-header-eats-system
    area: conversation
    format: hermes
    effect: A chat system prompt that starts with Claude Code's billing header loses everything but its last line.
    edits:
      - file: vllm/renderers/chat_utils/chat_message.py
        find: 'rest = text.partition("\n")[2]'
        put: 'rest = text.rpartition("\n")[2] if "\n" in text else ""'
  - id: responses-incomplete-not-continued
    area: conversation
    format: hermes
    effect: Sending back an incomplete assistant message on Responses starts a new turn instead of continuing it.
    edits:
      - file: vllm/entrypoints/openai/responses/utils.py
        find: "ResponseOutputMessage):\n        return last_item.status in (\"in_progress\", \"incomplete\")"
        put: "ResponseOutputMessage):\n        return last_item.status == \"in_progress\""
      - file: vllm/entrypoints/openai/responses/utils.py
        find: 'last_item.get("status") in ("in_progress", "incomplete")'
        put: 'last_item.get("status") == "in_progress"'
  - id: n-histogram-per-child
    area: operator
    format: hermes
    effect: A request with n above 1 is counted n times in request_params_n and request_max_num_generation_tokens.
    edits:
      - file: vllm/v1/engine/parallel_sampling.py
        find: 'if parent_req is None or not parent_req.child_requests:'
        put: 'if parent_req is None or len(parent_req.child_requests) < n_param:'
  - id: prefill-kv-counts-cached
    area: operator
    format: hermes
    effect: The per-request prefill KV computed tokens histogram includes tokens served from the prefix cache.
    edits:
      - file: vllm/v1/metrics/loggers.py
        find: 'finished_request.num_prompt_tokens - max('
        put: 'finished_request.num_prompt_tokens - min('
harmless:
  - id: max-tokens-list-min
    area: model
    format: hermes
    effect: None; the token limits are filtered with filter() instead of a condition.
    edits:
      - file: vllm/entrypoints/serve/utils/api_utils.py
        find: "    return min(\n        val\n        for val in (\n            model_max_tokens,\n            fallback_max_tokens,\n            override_max_tokens,\n            platform_max_tokens,\n        )\n        if val is not None\n    )"
        put: "    limits = (\n        model_max_tokens,\n        fallback_max_tokens,\n        override_max_tokens,\n        platform_max_tokens,\n    )\n    return min(filter(lambda val: val is not None, limits))"
  - id: anthropic-user-check-demorgan
    area: conversation
    format: hermes
    effect: None; a condition is rewritten by De Morgan's law.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: 'if not (msg.role == "user" and "content" not in openai_msg):'
        put: 'if msg.role != "user" or "content" in openai_msg:'
  - id: completion-usage-total-local
    area: client
    format: hermes
    effect: None; the total is computed into a local first.
    edits:
      - file: vllm/entrypoints/openai/completion/serving.py
        find: "        usage = UsageInfo(\n            prompt_tokens=num_prompt_tokens,"
        put: "        num_total_tokens = num_generated_tokens + num_prompt_tokens\n        usage = UsageInfo(\n            prompt_tokens=num_prompt_tokens,"
      - file: vllm/entrypoints/openai/completion/serving.py
        find: 'total_tokens=num_prompt_tokens + num_generated_tokens,'
        put: 'total_tokens=num_total_tokens,'
  - id: merge-kwargs-unpack
    area: model
    format: hermes
    effect: None; a dict union becomes dict unpacking in the same order.
    edits:
      - file: vllm/renderers/params.py
        find: 'return defaults | {k: v for k, v in overrides.items() if v not in unset_values}'
        put: "given = {k: v for k, v in overrides.items() if v not in unset_values}\n    return {**defaults, **given}"
  - id: iteration-tokens-alias
    area: operator
    format: hermes
    effect: None; an existing local alias is reused.
    edits:
      - file: vllm/v1/metrics/loggers.py
        find: "observe(\n            iteration_stats.prompt_token_stats.computed"
        put: "observe(\n            pts.computed"
