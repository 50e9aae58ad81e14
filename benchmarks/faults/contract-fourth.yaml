# A fourth batch of model-written edits of vLLM 0.35.0 outside tool calls:
# each fault should be caught, and each harmless change should pass.
suite: contract
faults:
  - id: zero-generation-default-dropped
    area: model
    format: hermes
    effect: A zero in generation_config.json or --override-generation-config, such as temperature 0, is ignored, so a server set to be greedy samples at temperature 1.
    edits:
      - file: vllm/config/model.py
        find: 'for p in available_params if config.get(p) is not None'
        put: 'for p in available_params if config.get(p)'
  - id: seeded-choices-share-seed
    area: model
    format: hermes
    effect: With a seed and n above 1, every choice gets the same seed and the choices come out identical.
    edits:
      - file: vllm/v1/engine/parallel_sampling.py
        find: 'child_sampling_params.seed = seed + index'
        put: 'child_sampling_params.seed = seed'
  - id: extra-eos-lost-with-stop-ids
    area: model
    format: hermes
    effect: A request that sends its own stop_token_ids no longer stops on the extra EOS ids of generation_config.json.
    edits:
      - file: vllm/sampling_params.py
        find: 'self.stop_token_ids = list(eos_ids)'
        put: 'self.stop_token_ids = self.stop_token_ids or list(eos_ids)'
  - id: server-template-kwargs-win
    area: model
    format: hermes
    effect: --default-chat-template-kwargs overrides the chat_template_kwargs of the request, so a client cannot turn thinking back on.
    edits:
      - file: vllm/renderers/params.py
        find: "default_chat_template_kwargs,\n                self.chat_template_kwargs,"
        put: "self.chat_template_kwargs,\n                default_chat_template_kwargs,"
  - id: completion-stream-usage-one-prompt
    area: client
    format: hermes
    effect: A streamed completion with several prompts reports only the longest prompt in usage.prompt_tokens.
    edits:
      - file: vllm/entrypoints/openai/completion/serving.py
        find: 'total_prompt_tokens = sum(num_prompt_tokens)'
        put: 'total_prompt_tokens = max(num_prompt_tokens)'
  - id: stop-string-leaks-in-stream
    area: client
    format: hermes
    effect: With stop strings of different lengths, the start of the longer one leaks into streamed text.
    edits:
      - file: vllm/v1/engine/detokenizer.py
        find: 'max(len(s) for s in self.stop) - 1'
        put: 'min(len(s) for s in self.stop) - 1'
  - id: responses-cut-message-completed
    area: client
    format: hermes
    effect: A Responses message cut by max_output_tokens has item status completed instead of incomplete.
    edits:
      - file: vllm/entrypoints/openai/responses/utils.py
        find: 'status="completed" if tool_calls else last_item_status'
        put: 'status="completed"'
  - id: messages-cache-read-counted-twice
    area: client
    format: hermes
    effect: With --enable-prompt-tokens-details, Anthropic input_tokens still includes cache_read_input_tokens, so cached tokens are billed twice.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: "input_tokens -= cache_read\n"
        put: "pass\n"
  - id: logprob-bytes-are-code-points
    area: client
    format: hermes
    effect: The bytes of a chosen non-ASCII token in chat logprobs are code points instead of UTF-8 bytes.
    edits:
      - file: vllm/entrypoints/openai/chat_completion/serving.py
        find: 'list(step_decoded.encode("utf-8", errors="replace"))'
        put: 'list(map(ord, step_decoded))'
  - id: json-charset-refused
    area: accepted
    format: hermes
    effect: Requests with Content-Type application/json; charset=utf-8 are refused with 400.
    edits:
      - file: vllm/entrypoints/serve/utils/api_utils.py
        find: 'content_type.split(";", maxsplit=1)[0]'
        put: 'content_type.strip()'
  - id: served-alias-not-found
    area: accepted
    format: hermes
    effect: Only the first --served-model-name is accepted; the other names are listed but answer 404.
    edits:
      - file: vllm/entrypoints/openai/models/serving.py
        find: 'any(model.name == model_name for model in self.base_model_paths)'
        put: 'model_name == self.model_name()'
  - id: top-logprobs-zero-refused
    area: accepted
    format: hermes
    effect: A chat request with top_logprobs 0 and logprobs false or absent is refused with 400.
    edits:
      - file: vllm/entrypoints/openai/chat_completion/protocol.py
        find: '(top_logprobs == -1 or top_logprobs > 0) and not'
        put: '(top_logprobs == -1 or top_logprobs >= 0) and not'
  - id: responses-schema-blocks-default-thinking
    area: structured
    format: hermes
    effect: On Responses with a reasoning parser, a request with a schema and no reasoning field is constrained from the first token, inside the thinking.
    edits:
      - file: vllm/entrypoints/openai/responses/serving.py
        find: 'reasoning_ended=True if request._grammar_from_parser else None'
        put: 'reasoning_ended=True if request._grammar_from_parser or request.reasoning is None else None'
  - id: json-object-allows-arrays
    area: structured
    format: hermes
    effect: response_format json_object lets the model answer with a top-level array.
    edits:
      - file: vllm/v1/structured_output/backend_xgrammar.py
        find: '''{"type": "object"}'','
        put: '''{"type": ["object", "array"]}'','
  - id: text-format-drops-constraint
    area: structured
    format: hermes
    effect: A request with response_format of type text silently loses its structured_outputs constraint.
    edits:
      - file: vllm/entrypoints/generate/base/protocol.py
        find: 'if response_format is None or response_format.type == "text":'
        put: "if response_format is not None and response_format.type == \"text\":\n        return None\n    if response_format is None:"
  - id: developer-message-not-merged
    area: conversation
    format: hermes
    effect: A developer message after a system message or later in the conversation is rendered as its own system turn instead of merged into the leading one.
    edits:
      - file: vllm/renderers/hf.py
        find: "conversation = _convert_developer_to_system(conversation)\n        conversation = _consolidate_system_messages(conversation)"
        put: 'conversation = _convert_developer_to_system(conversation)'
  - id: billing-header-eats-system-prompt
    area: conversation
    format: hermes
    effect: A chat system message that starts with the Claude Code billing header line loses all its text, not only that line.
    edits:
      - file: vllm/renderers/chat_utils/chat_message.py
        find: 'rest = text.partition("\n")[2]'
        put: 'rest = text.partition("\r\n")[2]'
  - id: messages-system-blocks-separated
    area: conversation
    format: hermes
    effect: An Anthropic system prompt sent as several text blocks gets blank lines put between the blocks, changing the prompt.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: '"".join(system_parts)'
        put: '"\n\n".join(system_parts)'
  - id: prompt-counter-omits-cached
    area: operator
    format: hermes
    effect: vllm:prompt_tokens_total leaves out tokens served from the prefix cache and no longer matches usage.
    edits:
      - file: vllm/v1/metrics/stats.py
        find: 'return self.prompt_token_stats.total'
        put: 'return self.prompt_token_stats.computed'
  - id: n-histogram-per-child
    area: operator
    format: hermes
    effect: vllm:request_params_n and vllm:request_max_num_generation_tokens count a request with n above 1 once for each choice.
    edits:
      - file: vllm/v1/engine/parallel_sampling.py
        find: 'if parent_req is None or not parent_req.child_requests:'
        put: 'if parent_req is None or parent_req.n > 1:'
harmless:
  - id: context-check-flipped
    area: model
    format: hermes
    effect: None; the same comparison is written the other way round.
    edits:
      - file: vllm/entrypoints/serve/utils/api_utils.py
        find: 'if max_model_len < input_length:'
        put: 'if input_length > max_model_len:'
  - id: chat-token-count-by-map
    area: client
    format: hermes
    effect: None; the same sum is taken with map.
    edits:
      - file: vllm/entrypoints/openai/chat_completion/serving.py
        find: 'len(output.token_ids) for output in final_res.outputs'
        put: 'map(len, (output.token_ids for output in final_res.outputs))'
  - id: content-type-partition
    area: accepted
    format: hermes
    effect: None; partition gives the same media type as split.
    edits:
      - file: vllm/entrypoints/serve/utils/api_utils.py
        find: 'content_type.split(";", maxsplit=1)[0]'
        put: 'content_type.partition(";")[0]'
  - id: merge-kwargs-unpacked
    area: conversation
    format: hermes
    effect: None; the same dictionary is built by unpacking, in the same order.
    edits:
      - file: vllm/renderers/params.py
        find: 'return defaults | {k: v for k, v in overrides.items() if v not in unset_values}'
        put: "given = {k: v for k, v in overrides.items() if v not in unset_values}\n    return {**defaults, **given}"
  - id: tpot-guard-simplified
    area: operator
    format: hermes
    effect: None; the same integer comparison is simplified.
    edits:
      - file: vllm/v1/metrics/stats.py
        find: 'if req_stats.num_generation_tokens - 1 > 0'
        put: 'if req_stats.num_generation_tokens > 1'
