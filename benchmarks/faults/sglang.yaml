engine: sglang:1.0.1
faults:
  - id: anthropic-strict-dropped
    area: request handling
    format: qwen3_coder
    effect: On the Anthropic messages API a tool marked strict is no longer enforced, so tool_use input can break its input_schema.
    edits:
      - file: sglang/srt/entrypoints/anthropic/serving.py
        find: "                function[\"strict\"] = tool.strict\n"
        put: ""
  - id: stream-empty-arguments-stall
    area: tool-call parser, streamed
    format: hermes
    effect: A streamed call with no arguments arrives with an empty arguments string instead of {}, and any calls after it are lost.
    edits:
      - file: sglang/srt/function_call/base_format_detector.py
        find: "if cur_arguments is not None:"
        put: "if cur_arguments:"
  - id: parameter-whitespace-stripped
    area: tool-call parser, not streamed
    format: qwen3_coder
    effect: In non-streamed replies a string argument loses its leading indentation and trailing newline, while the streamed reply keeps them.
    edits:
      - file: sglang/srt/function_call/qwen3_coder_detector.py
        find: "p_val = p_match[p_idx + 1 :]"
        put: "p_val = p_match[p_idx + 1 :].strip()"
  - id: unclosed-think-swallows-call
    area: reasoning parser
    format: qwen3_coder
    effect: When the model opens a tool call without closing its reasoning, the non-streamed reply has the call's markup in reasoning_content and no tool_calls.
    edits:
      - file: sglang/srt/parser/reasoning_parser.py
        find: "if tool_idx != -1 and (end_idx == -1 or tool_idx < end_idx):"
        put: "if 0 <= tool_idx < end_idx:"
  - id: kimi-forced-ignores-parallel-flag
    area: grammar building
    format: kimi_k2
    effect: With tool_choice required and parallel_tool_calls false, the reply can still hold several tool calls.
    edits:
      - file: sglang/srt/function_call/kimik2_detector.py
        find: "reasoning=thinking_mode,\n            parallel_tool_calls=parallel_tool_calls,"
        put: "reasoning=thinking_mode,"
  - id: cached-grammar-keeps-thinking-state
    area: grammar state in the scheduler
    format: qwen3_coder
    effect: A request that reuses a schema first sent with the other thinking setting inherits that setting, so its answer goes unconstrained or its JSON lands in the reasoning.
    edits:
      - file: sglang/srt/constrained/base_grammar_backend.py
        find: "            copied_value.maybe_init_reasoning(require_reasoning)\n"
        put: ""
  - id: responses-zero-temperature-ignored
    area: sampling defaults
    format: qwen3_coder
    effect: On the responses API temperature 0 is replaced by the default temperature, so requests that asked for greedy decoding are sampled at random.
    edits:
      - file: sglang/srt/entrypoints/openai/protocol.py
        find: "temperature = self.temperature\n        if temperature is None:"
        put: "temperature = self.temperature\n        if not temperature:"
  - id: stream-length-reported-as-tool-calls
    area: finish reasons and usage
    format: qwen3_coder
    effect: A streamed tool call cut off by max_tokens ends with finish_reason tool_calls instead of length, so the client takes truncated arguments as complete.
    edits:
      - file: sglang/srt/entrypoints/openai/serving_chat.py
        find: "has_tool_calls.get(idx, False)\n                    and finish_reason_type == \"stop\""
        put: "has_tool_calls.get(idx, False)\n                    and finish_reason_type != \"abort\""
  - id: spec-last-draft-row-unmasked
    area: speculative decoding
    format: qwen3_coder
    effect: With speculative decoding the token after a fully accepted draft is not constrained, so a structured request fails with a grammar error when the model strays there.
    edits:
      - file: sglang/srt/sampling/grammar_mask.py
        find: "            if not grammar.is_terminated():\n"
        put: "            if retrieve_next_token[curr] != -1 and not grammar.is_terminated():\n"
  - id: spec-rollback-stays-past-think-end
    area: speculative decoding
    format: qwen3_coder
    effect: With speculative decoding, once a draft holds the end of the reasoning the grammar starts too early, so a thinking request with a schema or forced tool fails or has its answer in the reasoning.
    edits:
      - file: sglang/srt/constrained/reasoner_grammar_backend.py
        find: "if self._thinking_match_history:\n                    self.tokens_after_end = -1"
        put: "if self._thinking_match_history:"
harmless:
  - id: grammar-mask-divmod
    area: speculative decoding
    format: qwen3_coder
    effect: Nothing changes for a client.
    edits:
      - file: sglang/srt/sampling/grammar_mask.py
        find: "word_idx = current_token // 32\n            bit_idx = current_token % 32"
        put: "word_idx, bit_idx = divmod(current_token, 32)"
  - id: stream-text-join-simplified
    area: tool-call parser, streamed
    format: qwen3_coder
    effect: Nothing changes for a client.
    edits:
      - file: sglang/srt/function_call/qwen3_coder_detector.py
        find: "normal_text = \"\".join(normal_text_chunks) if normal_text_chunks else \"\""
        put: "normal_text = \"\".join(normal_text_chunks)"
