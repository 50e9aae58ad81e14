# Model-written edits of vLLM 0.35.0, which test the suites:
# each fault should be caught, and each harmless change should pass.
faults:
  - id: messages-api-drops-strict
    area: request
    format: hermes
    effect: On the Messages API a tool's strict flag is lost, so arguments outside its schema come back.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: '"strict": tool.strict,'
        put: ''

  - id: responses-api-defaults-to-one-call
    area: request
    format: qwen3_coder
    effect: A Responses request that leaves parallel_tool_calls out gets only the first of several calls.
    edits:
      - file: vllm/entrypoints/openai/responses/protocol.py
        find: 'parallel_tool_calls: bool | None = True'
        put: 'parallel_tool_calls: bool | None = False'

  - id: required-with-one-tool-becomes-named
    area: request
    format: kimi_k2
    effect: A chat request with tool_choice required and exactly one tool can make only one call, and finishes with stop instead of tool_calls.
    edits:
      - file: vllm/entrypoints/openai/chat_completion/protocol.py
        find: 'if tool_choice in ("required", "auto"):'
        put: |-
          if tool_choice == "required" and isinstance(tools, list) and len(tools) == 1:
                      only = tools[0].get("function") if isinstance(tools[0], dict) else None
                      if isinstance(only, dict) and only.get("name"):
                          data["tool_choice"] = {
                              "type": "function",
                              "function": {"name": only["name"]},
                          }
                  if tool_choice in ("required", "auto"):

  - id: tool-result-keeps-only-last-text-block
    area: request
    format: hermes
    effect: On the Messages API, when a tool result has several text blocks, the model is shown only the last.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: 'text_parts.append(item.get("text", ""))'
        put: 'text_parts = [item.get("text", "")]'

  - id: properties-named-like-annotations-leave-the-tag
    area: tags
    format: qwen3_coder
    effect: A strict tool's property that is called title or description vanishes from the grammar, so the model cannot write that argument.
    edits:
      - file: vllm/tool_parsers/structural_tag_registry.py
        find: 'dumped_tools = [_dump_tool_for_xgrammar(tool) for tool in tools]'
        put: |-
          def bare(node):
                  if isinstance(node, list):
                      return [bare(item) for item in node]
                  if isinstance(node, dict):
                      notes = ("title", "description")
                      return {k: bare(v) for k, v in node.items() if k not in notes}
                  return node

              dumped_tools = [bare(_dump_tool_for_xgrammar(t)) for t in tools]

  - id: tools-after-the-32nd-lose-their-schema
    area: tags
    format: kimi_k2
    effect: In a request with more than 32 tools, the arguments of the 33rd and later tools are not enforced, even when strict.
    edits:
      - file: vllm/tool_parsers/structural_tag_registry.py
        find: 'dumped_tool_choice = _dump_tool_choice_for_xgrammar(tool_choice)'
        put: |-
          for extra in dumped_tools[32:]:
                  if "function" in extra:
                      extra["function"]["strict"] = False
              dumped_tool_choice = _dump_tool_choice_for_xgrammar(tool_choice)

  - id: auto-needs-every-tool-strict
    area: tags
    format: qwen3_coder
    effect: Under tool_choice auto, one tool that is not strict switches the grammar off for the strict tools beside it.
    edits:
      - file: vllm/tool_parsers/structural_tag_registry.py
        find: 'return any(_tool_is_strict('
        put: 'return all(_tool_is_strict('

  - id: named-choice-allows-repeated-calls
    area: tags
    format: hermes
    effect: With a named tool_choice the grammar no longer ends after one call, so the client can get several.
    edits:
      - file: vllm/tool_parsers/structural_tag_registry.py
        find: "_hermes_tool_tags(tools, start_tag, end_tag)\n"
        put: |
          _hermes_tool_tags(tools, start_tag, end_tag)
              if tool_choice != "auto":
                  tool_choice = "required"

  - id: grammar-cache-keyed-on-a-prefix
    area: masks
    format: hermes
    effect: A request whose tag shares its first 1024 characters with an earlier one (the same leading tools, other later ones) is held to the earlier request's grammar.
    edits:
      - file: vllm/v1/structured_output/backend_xgrammar.py
        find: 'ctx = self.full_vocab_compiler.compile_structural_tag(grammar_spec)'
        put: |-
          known = self.__dict__.setdefault("_compiled_tags", {})
                          key = grammar_spec[:1024]
                          if key not in known:
                              compiler = self.full_vocab_compiler
                              known[key] = compiler.compile_structural_tag(grammar_spec)
                          ctx = known[key]

  - id: large-batch-leaves-last-masks-stale
    area: masks
    format: hermes
    effect: With more than 128 constrained requests in one step and no drafts, those after the last full group of 16 get stale masks, so their calls are garbled or fail.
    edits:
      - file: vllm/v1/structured_output/__init__.py
        find: 'if batch:'
        put: 'if batch and not promises:'

  - id: mask-opens-after-512-tokens
    area: masks
    format: kimi_k2
    effect: After 512 constrained tokens nothing is masked, so a bad value late in a long call ends the request with an error instead of being prevented.
    edits:
      - file: vllm/v1/structured_output/backend_xgrammar.py
        find: 'self.matcher.fill_next_token_bitmask(bitmask, idx)'
        put: |-
          if self.num_processed_tokens < 512:
                      self.matcher.fill_next_token_bitmask(bitmask, idx)
                  else:
                      bitmask[idx].fill_(-1)

  - id: token-after-drafted-reasoning-end-unmasked
    area: masks
    format: qwen3_coder
    effect: With a reasoning parser and drafts, when reasoning ends inside a draft the next token is not masked, so a model that wants prose in place of a required call gets an error.
    edits:
      - file: vllm/v1/structured_output/__init__.py
        find: 'apply_bitmask = i >= constraint_start'
        put: 'apply_bitmask = not constraint_start or i > constraint_start'

  - id: preemption-resets-the-grammar
    area: scheduler
    format: hermes
    effect: A constrained request that is preempted under load resumes with its grammar back at the start, so its call is garbled, fails or is no longer enforced.
    edits:
      - file: vllm/v1/core/sched/scheduler.py
        find: 'request.num_preemptions += 1'
        put: |-
          request.num_preemptions += 1
                  if request.use_structured_output:
                      request.structured_output_request.grammar.reset()

  - id: last-request-in-batch-decides-on-masks
    area: scheduler
    format: qwen3_coder
    effect: When the last request of a step is unconstrained or still in prefill, no request of that step is masked, so bad calls beside plain traffic end in errors.
    edits:
      - file: vllm/v1/core/sched/scheduler.py
        find: 'has_structured_output_requests |= ('
        put: 'has_structured_output_requests = ('

  - id: last-draft-hidden-from-the-grammar
    area: scheduler
    format: kimi_k2
    effect: With drafts and async scheduling, the token that follows a fully accepted draft is not masked, so a bad token there ends the request with an error.
    edits:
      - file: vllm/v1/core/sched/scheduler.py
        find: 'del spec_token_ids[orig_num_spec_tokens:]'
        put: 'spec_token_ids = spec_token_ids[: orig_num_spec_tokens - 1]'

  - id: one-token-leaks-past-the-stop
    area: scheduler
    format: hermes
    effect: With drafts, when max_tokens or a stop token falls inside an accepted draft, the client gets one token too many.
    edits:
      - file: vllm/v1/core/sched/scheduler.py
        find: 'del new_token_ids[num_new:]'
        put: 'del new_token_ids[num_new + 1 :]'

  - id: parameters-with-punctuation-dropped
    area: parsers
    format: qwen3_coder
    effect: An argument whose name has a hyphen, a dot or a dollar sign is missing from the returned call.
    edits:
      - file: vllm/parser/qwen3.py
        find: '([^>]*)>"'
        put: '(\w*)>"'

  - id: call-id-keeps-one-digit
    area: parsers
    format: kimi_k2
    effect: From the model's call number 10 on, the id loses all digits but the first, so ids repeat within a reply or a conversation.
    edits:
      - file: vllm/parser/kimi_k2.py
        find: '.+:\d+)'
        put: '.+:\d)'

  - id: large-integers-rounded
    area: parsers
    format: glm47
    effect: An integer argument above 2 to the 53rd, such as a 19-digit id, comes back with its last digits changed.
    edits:
      - file: vllm/tool_parsers/utils.py
        find: "== \"integer\":\n            try:\n                return int(value)"
        put: "== \"integer\":\n            try:\n                return int(float(int(value)))"

  - id: multi-line-values-dropped
    area: parsers
    format: deepseek_v4
    effect: An argument whose value holds a line break is missing from the returned call, or leaves the streamed arguments unfinished.
    edits:
      - file: vllm/parser/deepseek_v4.py
        find: 'name=))", re.DOTALL)'
        put: 'name=))")'

  - id: hyphenated-tool-names-never-stream
    area: streaming
    format: hermes
    effect: A streamed call to a tool whose name has a hyphen or a dot never arrives, though the same call arrives when not streamed.
    edits:
      - file: vllm/tool_parsers/hermes_tool_parser.py
        find: '"([^"]+)"'
        put: '"(\w+)"'

  - id: choices-share-one-stream-parser
    area: streaming
    format: hermes
    effect: In a streamed chat request with n above 1, all choices feed one parser, so their calls are mixed up or lost.
    edits:
      - file: vllm/entrypoints/openai/chat_completion/serving.py
        find: 'processor = processors[i]'
        put: 'processor = processors[0]'

  - id: finished-call-holds-the-previous-item
    area: streaming
    format: kimi_k2
    effect: In a Responses stream, a call that follows text, reasoning or another call has that item's text before its arguments in the done events, while its deltas are right.
    edits:
      - file: vllm/entrypoints/openai/responses/streaming_events.py
        find: "payload_end = 0\n    state.accumulated_text = \"\""
        put: 'payload_end = 0'

  - id: non-ascii-value-leaves-stream-unfinished
    area: streaming
    format: qwen3_coder
    effect: When a streamed string argument holds a character outside ASCII, the arguments stop at the end of that value and are not valid JSON.
    edits:
      - file: vllm/parser/qwen3.py
        find: 'text, ensure_ascii=False)[1:-1]'
        put: 'text)[1:-1]'

  - id: long-tool-descriptions-cut
    area: templates
    format: hermes
    effect: On the chat and Messages APIs, the model is shown only the first 1024 characters of a tool's description.
    edits:
      - file: vllm/renderers/online_renderer.py
        find: '[tool.model_dump() for tool in request.tools]'
        put: |-
          [tool.model_dump() for tool in request.tools]
                      for spec in (entry["function"] for entry in tool_dicts):
                          if spec.get("description"):
                              spec["description"] = spec["description"][:1024]

  - id: falsy-arguments-leave-the-history
    area: templates
    format: qwen3_coder
    effect: In earlier calls of the conversation, arguments that are 0, false, null or empty are left out of the prompt.
    edits:
      - file: vllm/renderers/chat_utils/chat_message.py
        find: 'function["arguments"] = parsed'
        put: 'function["arguments"] = {k: v for k, v in parsed.items() if v}'

  - id: long-history-loses-its-middle
    area: templates
    format: kimi_k2
    effect: In a conversation of more than 50 messages, the prompt holds only the first two and the last 48.
    edits:
      - file: vllm/renderers/chat_utils/chat_message.py
        find: 'mm_data, mm_uuids = await'
        put: |-
          del conversation[2:-48]
              mm_data, mm_uuids = await

  - id: false-template-options-dropped
    area: templates
    format: qwen3_coder
    effect: A template option set to false, such as enable_thinking, never reaches the template, so the prompt opens thinking while the parsers take it to be off.
    edits:
      - file: vllm/renderers/hf.py
        find: 'chat_template_kwargs=kwargs,'
        put: 'chat_template_kwargs={k: v for k, v in kwargs.items() if v},'

harmless:
  - id: call-spellings-listed-in-reverse
    area: tags
    format: hermes
    effect: The tag lists each tool's two spellings in the other order, and admits the same texts.
    edits:
      - file: vllm/tool_parsers/structural_tag_registry.py
        find: 'for begin, end in formats'
        put: 'for begin, end in reversed(formats)'

  - id: longer-random-call-ids
    area: parsers
    format: hermes
    effect: Random call ids have eight more characters.
    edits:
      - file: vllm/renderers/chat_utils/tool_call.py
        find: '{random_uuid()}"'
        put: '{random_uuid()}{random_uuid()[:8]}"'

  - id: extra-field-in-chat-replies
    area: request
    format: qwen3_coder
    effect: A chat reply that is not streamed has one more top-level field, served_by.
    edits:
      - file: vllm/entrypoints/openai/chat_completion/protocol.py
        find: 'choices: list[ChatCompletionResponseChoice]'
        put: |-
          choices: list[ChatCompletionResponseChoice]
              served_by: str | None = "vllm"

  - id: mask-rows-always-sliced
    area: masks
    format: kimi_k2
    effect: The batch's masks are cut to size even when they already fit, which gives the same rows.
    edits:
      - file: vllm/v1/structured_output/__init__.py
        find: 'if num_masks < bitmask_tensor.shape[0]:'
        put: 'if len(bitmask_tensor) >= num_masks:'

  - id: debug-line-for-each-masked-step
    area: scheduler
    format: hermes
    effect: The scheduler logs, at debug level, how many requests it masks in a step.
    edits:
      - file: vllm/v1/core/sched/scheduler.py
        find: 'return GrammarOutput('
        put: |-
          logger.debug("Masked %d requests", len(structured_output_request_ids))
                  return GrammarOutput(
