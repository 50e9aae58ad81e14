# A fifth batch of model-written edits of vLLM 0.35.0 outside tool calls:
# each fault should be caught, and each harmless change should pass.
suite: contract
faults:
  - id: override-generation-config-loses
    area: model
    format: hermes
    effect: '--override-generation-config no longer wins over keys that the model''s generation_config.json also sets.'
    edits:
      - file: vllm/config/model.py
        find: 'config.update(self.override_generation_config)'
        put: 'config = {**self.override_generation_config, **config}'
  - id: extra-eos-replaces-stop-ids
    area: model
    format: hermes
    effect: 'When generation_config.json lists several EOS ids, the request''s own stop_token_ids are discarded and generation runs past them.'
    edits:
      - file: vllm/sampling_params.py
        find: "                    eos_ids.update(self.stop_token_ids)\n"
        put: ''
  - id: responses-zero-top-k-is-unset
    area: model
    format: hermes
    effect: 'A Responses request with top_k 0 gets the model''s default top_k instead of having it disabled.'
    edits:
      - file: vllm/entrypoints/openai/responses/protocol.py
        find: 'if (top_k := self.top_k) is None:'
        put: 'if not (top_k := self.top_k):'
  - id: bad-words-no-space-variant
    area: model
    format: hermes
    effect: 'bad_words bans only the form without a leading space, so the word still appears in mid-sentence.'
    edits:
      - file: vllm/sampling_params.py
        find: 'for add_prefix_space in [False, True]:'
        put: 'for add_prefix_space in [False]:'
  - id: completion-stream-usage-last-prompt
    area: client
    format: hermes
    effect: 'A streamed completion with several prompts reports only the longest prompt''s tokens in its final usage.'
    edits:
      - file: vllm/entrypoints/openai/completion/serving.py
        find: 'total_prompt_tokens = sum(num_prompt_tokens)'
        put: 'total_prompt_tokens = max(num_prompt_tokens)'
  - id: stop-holdback-shortest
    area: client
    format: hermes
    effect: 'With stop strings of different lengths, streams leak the beginning of the longer stop string to the client.'
    edits:
      - file: vllm/v1/engine/detokenizer.py
        find: 'max(len(s) for s in self.stop) - 1'
        put: 'min(len(s) for s in self.stop) - 1'
  - id: responses-cut-item-completed
    area: client
    format: hermes
    effect: 'A Responses message cut by max_output_tokens has item status completed instead of incomplete.'
    edits:
      - file: vllm/entrypoints/openai/responses/utils.py
        find: 'status="completed" if tool_calls else last_item_status,'
        put: 'status="completed",'
  - id: completion-stream-text-offset-restarts
    area: client
    format: hermes
    effect: 'In streamed completions with logprobs, text_offset stops accumulating and points at the wrong characters.'
    edits:
      - file: vllm/entrypoints/openai/completion/serving.py
        find: 'next_text_offsets[i] = logprobs.text_offset[-1] + len('
        put: 'next_text_offsets[i] = len('
  - id: tokenize-chat-effort-ignored
    area: client
    format: hermes
    effect: '/tokenize with reasoning_effort none counts a different prompt from the one chat completions would run.'
    edits:
      - file: vllm/entrypoints/serve/tokenize/protocol.py
        find: 'extra_kwargs["enable_thinking"] = reasoning_effort != "none"'
        put: 'extra_kwargs["enable_thinking"] = bool(reasoning_effort)'
  - id: min-tokens-equal-max-rejected
    area: accepted
    format: hermes
    effect: 'A request with min_tokens equal to max_tokens, the usual way to fix output length, gets a 400.'
    edits:
      - file: vllm/sampling_params.py
        find: 'self.min_tokens > self.max_tokens:'
        put: 'self.min_tokens >= self.max_tokens:'
  - id: chat-top-logprobs-zero-rejected
    area: accepted
    format: hermes
    effect: 'A chat request with top_logprobs 0 and logprobs false or absent is rejected with a 400.'
    edits:
      - file: vllm/entrypoints/openai/chat_completion/protocol.py
        find: 'if (top_logprobs == -1 or top_logprobs > 0) and not data.get("logprobs"):'
        put: 'if not data.get("logprobs"):'
  - id: count-tokens-error-openai-shape
    area: accepted
    format: hermes
    effect: 'Errors from /v1/messages/count_tokens, such as an unknown model, come in the OpenAI envelope instead of Anthropic''s.'
    edits:
      - file: vllm/entrypoints/anthropic/api_router.py
        find: "        return translate_error_response(response)\n"
        put: "        return JSONResponse(\n            content=response.model_dump(), status_code=response.error.code\n        )\n"
  - id: responses-nonstrict-schema-unenforced
    area: structured
    format: hermes
    effect: 'A Responses json_schema text format is enforced only when strict is true; otherwise the output is unconstrained.'
    edits:
      - file: vllm/entrypoints/openai/responses/protocol.py
        find: 'and response_format.schema_ is not None'
        put: "and response_format.schema_ is not None\n            and response_format.strict"
  - id: schema-keys-sorted
    area: structured
    format: hermes
    effect: 'JSON schemas are compiled with sorted keys, so the model is forced to write properties alphabetically rather than in the declared order.'
    edits:
      - file: vllm/v1/structured_output/request.py
        find: 'json.dumps(params.json)'
        put: 'json.dumps(params.json, sort_keys=True)'
  - id: text-format-drops-constraint
    area: structured
    format: hermes
    effect: 'An explicit response_format of type text silently discards the request''s structured_outputs constraint.'
    edits:
      - file: vllm/entrypoints/generate/base/protocol.py
        find: "    if response_format is None or response_format.type == \"text\":\n        return structured_outputs\n"
        put: "    if response_format is None:\n        return structured_outputs\n    if response_format.type == \"text\":\n        return None\n"
  - id: assistant-refusal-dropped
    area: conversation
    format: hermes
    effect: 'An earlier assistant turn with a refusal and null content reaches the model as an empty turn.'
    edits:
      - file: vllm/renderers/chat_utils/chat_message.py
        find: "            if not content:\n                content = [\n"
        put: "            if content is not None and not content:\n                content = [\n"
  - id: billing-header-eats-system-prompt
    area: conversation
    format: hermes
    effect: 'A chat system prompt whose first line is Claude Code''s billing header is dropped whole rather than losing that line only.'
    edits:
      - file: vllm/renderers/chat_utils/chat_message.py
        find: 'rest = text.partition("\n")[2]'
        put: 'rest = text.partition("\n")[1].strip()'
  - id: responses-reasoning-turn-split
    area: conversation
    format: hermes
    effect: 'A replayed Responses reasoning item and the message after it become two assistant turns in the prompt instead of one.'
    edits:
      - file: vllm/entrypoints/openai/responses/utils.py
        find: "            if previous_content is None:\n                prev_assistant_msg[\"content\"] = output_text\n"
        put: "            if previous_content == \"\":\n                prev_assistant_msg[\"content\"] = output_text\n"
  - id: prompt-tokens-metric-excludes-cached
    area: operator
    format: hermes
    effect: 'vllm:prompt_tokens_total stops counting prefix-cache hits, so it falls below the prompt tokens billed in usage.'
    edits:
      - file: vllm/v1/metrics/stats.py
        find: 'self.total += prefill_stats.num_prompt_tokens'
        put: 'self.total += prefill_stats.num_computed_tokens'
  - id: http-metrics-count-health
    area: operator
    format: hermes
    effect: 'Health probes are counted in http_requests_total and the HTTP latency histograms, diluting error rates and latencies.'
    edits:
      - file: vllm/entrypoints/serve/instrumentator/metrics.py
        find: "            \"/health\",\n"
        put: ''
harmless:
  - id: max-tokens-fallback-statement
    area: model
    format: hermes
    effect: 'None; a conditional expression becomes an if statement.'
    edits:
      - file: vllm/entrypoints/serve/utils/api_utils.py
        find: "    fallback_max_tokens = (\n        max_tokens\n        if max_tokens is not None\n        else default_sampling_params.get(\"max_tokens\")\n    )\n"
        put: "    fallback_max_tokens = max_tokens\n    if fallback_max_tokens is None:\n        fallback_max_tokens = default_sampling_params.get(\"max_tokens\")\n"
  - id: merge-kwargs-loop
    area: conversation
    format: hermes
    effect: 'None; a dict union becomes a copy and a loop with the same order and values.'
    edits:
      - file: vllm/renderers/params.py
        find: "    return defaults | {k: v for k, v in overrides.items() if v not in unset_values}\n"
        put: "    merged = dict(defaults)\n    for key, value in overrides.items():\n        if value not in unset_values:\n            merged[key] = value\n    return merged\n"
  - id: media-type-partition
    area: accepted
    format: hermes
    effect: 'None; split becomes an equivalent partition.'
    edits:
      - file: vllm/entrypoints/serve/utils/api_utils.py
        find: 'content_type.split(";", maxsplit=1)[0]'
        put: 'content_type.partition(";")[0]'
  - id: anthropic-input-tokens-clamp
    area: client
    format: hermes
    effect: 'None; max() becomes an equivalent conditional.'
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: 'max(0, input_tokens)'
        put: 'input_tokens if input_tokens > 0 else 0'
  - id: tpot-condition-simplified
    area: operator
    format: hermes
    effect: 'None; an integer comparison is rearranged.'
    edits:
      - file: vllm/v1/metrics/stats.py
        find: 'if req_stats.num_generation_tokens - 1 > 0'
        put: 'if req_stats.num_generation_tokens > 1'
