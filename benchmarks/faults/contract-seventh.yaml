suite: contract
faults:
- id: zero-server-default-dropped
  area: sampling defaults
  format: hermes
  effect: A server default of zero, such as temperature 0 in --override-generation-config or generation_config.json, is ignored and requests sample at temperature 1.
  edits:
  - file: vllm/config/model.py
    find: if config.get(p) is not None
    put: if config.get(p)
- id: seeded-choices-share-seed
  area: sampling parameters
  format: hermes
  effect: With a seed and n above 1, every choice gets the same seed and so the same text.
  edits:
  - file: vllm/v1/engine/parallel_sampling.py
    find: seed = seed + index
    put: seed = seed
- id: stop-holdback-uses-shortest
  area: stop strings
  format: hermes
  effect: With stop strings of different lengths, a stream leaks the start of the longer one before it stops.
  edits:
  - file: vllm/v1/engine/detokenizer.py
    find: max(len(s) for s in self.stop)
    put: min(len(s) for s in self.stop)
- id: eos-on-last-token-is-length
  area: finish reasons
  format: hermes
  effect: An answer whose end-of-sequence token is the last one max_tokens allows is reported as cut off instead of finished.
  edits:
  - file: vllm/v1/core/sched/utils.py
    find: '== sampling_params.eos_token_id:'
    put: '== sampling_params.eos_token_id and request.num_output_tokens < request.max_tokens:'
- id: responses-events-lose-aliases
  area: responses streaming
  format: hermes
  effect: Streamed Responses events echo a JSON schema format under the key schema_ instead of schema.
  edits:
  - file: vllm/entrypoints/openai/responses/api_router.py
    find: indent=None, by_alias=True
    put: indent=None
- id: anthropic-signature-delta-missing
  area: anthropic streaming
  format: hermes
  effect: Streamed Anthropic thinking blocks close without a signature_delta, so clients get thinking blocks with no signature.
  edits:
  - file: vllm/entrypoints/anthropic/serving.py
    find: and not state.signature_emitted
    put: and state.signature_emitted
- id: developer-message-replaces-system
  area: conversations
  format: hermes
  effect: When a conversation has both a system and a developer message and the template has no developer role, only the last of them reaches the model.
  edits:
  - file: vllm/renderers/hf.py
    find: '"\n\n".join(system_contents)'
    put: '"".join(system_contents[-1:])'
- id: schema-keys-sorted
  area: structured outputs
  format: hermes
  effect: JSON schema properties are forced in alphabetical order instead of the order the client declared.
  edits:
  - file: vllm/v1/structured_output/request.py
    find: json.dumps(params.json)
    put: json.dumps(params.json, sort_keys=True)
- id: responses-constraint-waits-for-reasoning
  area: structured outputs
  format: hermes
  effect: With a reasoning parser and thinking turned off, a Responses request's output format is not enforced from the start of the answer.
  edits:
  - file: vllm/entrypoints/openai/responses/serving.py
    find: True if request._grammar_from_parser else None
    put: request._grammar_from_parser
- id: stop-string-counted-as-abort
  area: metrics
  format: hermes
  effect: Requests that end on a stop string are counted in vllm:request_success_total as aborted instead of stopped.
  edits:
  - file: vllm/v1/engine/output_processor.py
    find: req_state, finish_reason, iteration_stats
    put: req_state, finish_reason if engine_core_output.finished else FinishReason.ABORT, iteration_stats
- id: iteration-histogram-omits-prefill
  area: metrics
  format: hermes
  effect: The vllm:iteration_tokens_total histogram no longer counts prompt tokens, so dashboards understate the work per step.
  edits:
  - file: vllm/v1/metrics/loggers.py
    find: "iteration_stats.prompt_token_stats.computed\n            + iteration_stats.num_generation_tokens"
    put: iteration_stats.num_generation_tokens
- id: tokenize-ignores-template-defaults
  area: tokenize
  format: hermes
  effect: /tokenize ignores --default-chat-template-kwargs, so its tokens differ from the prompt that chat sends to the model.
  edits:
  - file: vllm/entrypoints/serve/tokenize/serving.py
    find: default_template_kwargs=self.default_chat_template_kwargs
    put: default_template_kwargs=None
- id: json-charset-refused
  area: request acceptance
  format: hermes
  effect: Requests sent with Content-Type application/json; charset=utf-8 are refused.
  edits:
  - file: vllm/entrypoints/serve/utils/api_utils.py
    find: content_type.split(";", maxsplit=1)[0]
    put: content_type.strip()
- id: completions-cache-salt-dropped
  area: prefix cache
  format: hermes
  effect: cache_salt is ignored on /v1/completions, so tenants with different salts share cached prefixes.
  edits:
  - file: vllm/renderers/online_renderer.py
    find: '"media_io_kwargs", "cache_salt")'
    put: '"media_io_kwargs")'
- id: chat-chunks-omit-nulls
  area: chat streaming
  format: hermes
  effect: Chat stream chunks omit finish_reason and logprobs instead of sending null, which breaks clients that index those keys.
  edits:
  - file: vllm/entrypoints/openai/chat_completion/serving.py
    find: exclude_none=not chunk.choices
    put: exclude_none=True
- id: malformed-body-is-422
  area: error shapes
  format: hermes
  effect: A request body that fails schema validation gets HTTP 422 instead of 400.
  edits:
  - file: vllm/entrypoints/serve/exception_handling/handlers/validation.py
    find: status_code=HTTPStatus.BAD_REQUEST
    put: status_code=HTTPStatus.UNPROCESSABLE_ENTITY
- id: text-parts-run-together
  area: conversations
  format: hermes
  effect: The text parts of one message reach the model with no newline between them.
  edits:
  - file: vllm/renderers/chat_utils/chat_message.py
    find: "\"\\n\".join(texts)\n\n    return [Conv"
    put: "\"\".join(texts)\n\n    return [Conv"
- id: batched-stream-indexes-transposed
  area: completions streaming
  format: hermes
  effect: A streamed completion with several prompts and n above 1 numbers its choices in another order, so text is attributed to the wrong prompt.
  edits:
  - file: vllm/entrypoints/openai/completion/serving.py
    find: output.index + prompt_idx * num_choices
    put: prompt_idx + output.index * num_prompts
- id: model-card-loses-context-length
  area: models route
  format: hermes
  effect: /v1/models reports max_model_len as null, so clients cannot size their prompts.
  edits:
  - file: vllm/entrypoints/openai/models/serving.py
    find: max_model_len=max_model_len,
    put: ''
- id: completions-default-max-tokens-raised
  area: request defaults
  format: hermes
  effect: A completion request without max_tokens generates up to 256 tokens instead of 16.
  edits:
  - file: vllm/entrypoints/openai/completion/protocol.py
    find: 'max_tokens: int | None = 16'
    put: 'max_tokens: int | None = 256'
harmless:
- id: merge-kwargs-unpacking
  area: refactoring
  format: hermes
  effect: 'Nothing changes: template kwargs are merged by unpacking instead of the union operator.'
  edits:
  - file: vllm/renderers/params.py
    find: 'defaults | {k: v for k, v in overrides.items() if v not in unset_values}'
    put: '{**defaults, **{k: v for k, v in overrides.items() if v not in unset_values}}'
- id: context-check-flipped
  area: refactoring
  format: hermes
  effect: 'Nothing changes: the context length comparison is written the other way round.'
  edits:
  - file: vllm/entrypoints/serve/utils/api_utils.py
    find: 'if max_model_len < input_length:'
    put: 'if input_length > max_model_len:'
- id: usage-sum-with-map
  area: refactoring
  format: hermes
  effect: 'Nothing changes: generated tokens are summed with map.'
  edits:
  - file: vllm/entrypoints/openai/chat_completion/serving.py
    find: len(output.token_ids) for output in final_res.outputs
    put: map(len, (o.token_ids for o in final_res.outputs))
- id: detokenizer-explicit-concat
  area: refactoring
  format: hermes
  effect: 'Nothing changes: decoded text is appended with an explicit concatenation.'
  edits:
  - file: vllm/v1/engine/detokenizer.py
    find: self.output_text += self.decode_next(new_token_id)
    put: self.output_text = self.output_text + self.decode_next(new_token_id)
- id: penalty-range-spelled-out
  area: refactoring
  format: hermes
  effect: 'Nothing changes: a chained range check is written as two comparisons.'
  edits:
  - file: vllm/sampling_params.py
    find: not -2.0 <= self.presence_penalty <= 2.0
    put: not (self.presence_penalty >= -2.0 and self.presence_penalty <= 2.0)
