# Model-written edits of vLLM 0.35.0, written without sight of the fuzzer.
faults:
  - id: text-in-the-step-of-the-call-marker-lost
    area: streaming
    format: hermes
    effect: In a stream with drafts, the text before a call loses the words that arrive in the same step as the call's opening marker.
    edits:
      - file: vllm/tool_parsers/hermes_tool_parser.py
        find: sendable_idx = current_text.index(self.tool_call_start_token)
        put: return None
  - id: strictness-carries-to-later-tools
    area: tags
    format: hermes
    effect: When a strict tool is listed before a tool that is not strict, the grammar holds the later tool to its schema too and refuses arguments that it used to admit.
    edits:
      - file: vllm/tool_parsers/structural_tag_registry.py
        find: "return [\n        _with_tool_strict(\n            tool, strict_level >= ToolStrictLevel.PARAMETER or _tool_is_strict(tool)\n        )\n        for tool in tools\n    ]"
        put: "strict = strict_level >= ToolStrictLevel.PARAMETER\n    resolved = []\n    for tool in tools:\n        strict = strict or _tool_is_strict(tool)\n        resolved.append(_with_tool_strict(tool, strict))\n    return resolved"
  - id: stop-string-in-the-last-step-missed
    area: output
    format: hermes
    effect: With drafts, a stop string that is completed in the same step as the end token is missed, so the reply keeps it and the text after it.
    edits:
      - file: vllm/v1/engine/detokenizer.py
        find: 'if token_offsets is not None and self.num_output_tokens() > self.min_tokens:'
        put: "if (\n            token_offsets is not None\n            and not stop_terminated\n            and self.num_output_tokens() > self.min_tokens\n        ):"
  - id: effort-drops-the-thinking-budget
    area: request
    format: hermes
    effect: On the Messages API, when a request has both a thinking budget and an effort, the budget does not reach the sampling parameters.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: 'elif thinking.type == "enabled":'
        put: 'elif thinking.type == "enabled" and req.reasoning_effort is None:'
  - id: hidden-reasoning-returned-beside-tools
    area: reasoning
    format: hermes
    effect: In a chat reply that is not streamed, when the request offers tools and sets include_reasoning to false, the reasoning is returned anyway.
    edits:
      - file: vllm/entrypoints/openai/chat_completion/message_assembly.py
        find: "    if not request.include_reasoning:\n        reasoning = None\n\n"
        put: ''
      - file: vllm/entrypoints/openai/chat_completion/message_assembly.py
        find: return ChatMessageFields(reasoning, content, [])
        put: "shown = reasoning if request.include_reasoning else None\n        return ChatMessageFields(shown, content, [])"
  - id: list-items-typed-by-the-list
    area: parsers
    format: kimi_k2
    effect: In a reply that is not streamed, when an argument is a list of strings and an item looks like a number or a literal, that item loses its quotes.
    edits:
      - file: vllm/parser/engine/parser_engine.py
        find: "coerced, item_changed = ParserEngine._coerce_value(\n                        item, items_schema\n                    )"
        put: coerced, item_changed = ParserEngine._coerce_value(item, schema)
  - id: thinking-dropped-from-turn-with-text-and-call
    area: templates
    format: kimi_k2
    effect: On the Messages API, when an earlier assistant turn has thinking, text and a call, the prompt leaves out the thinking.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: "        if reasoning_parts:\n"
        put: "        if reasoning_parts and not (tool_calls and content_parts):\n"
  - id: replayed-call-shown-under-its-item-id
    area: templates
    format: kimi_k2
    effect: On the Responses API, when the history replays a call as the server returned it, with an item id beside its call_id, the prompt shows the call under the item id, which no longer matches its result.
    edits:
      - file: vllm/entrypoints/openai/responses/utils.py
        find: '            id=item.call_id,'
        put: '            id=item.id or item.call_id,'
  - id: format-beside-strict-tool-sorts-its-keys
    area: tags
    format: kimi_k2
    effect: When a JSON schema format whose properties are not in alphabetical order stands beside a strict tool under tool_choice auto, the grammar demands the keys in alphabetical order and refuses the declared one.
    edits:
      - file: vllm/parser/abstract_parser.py
        find: return JSONSchemaFormat(json_schema=schema)
        put: "canonical = json.dumps(schema, sort_keys=True)\n        return JSONSchemaFormat(json_schema=json.loads(canonical))"
  - id: stop-token-inside-accepted-drafts-passed
    area: scheduler
    format: qwen3_coder
    effect: With drafts, one of the request's stop_token_ids is ignored when it is accepted in the middle of a step, so the reply runs on past it.
    edits:
      - file: vllm/v1/core/sched/scheduler.py
        find: 'for num_new, output_token_id in enumerate(new_token_ids, 1):'
        put: "params = request.sampling_params\n        room = min(\n            request.max_tokens - request.num_output_tokens,\n            self.max_model_len - request.num_tokens,\n        )\n        may_end_early = num_new_tokens > room or (\n            params is not None and params.eos_token_id in new_token_ids\n        )\n        for num_new, output_token_id in enumerate(new_token_ids, 1):"
      - file: vllm/v1/core/sched/scheduler.py
        find: request.append_output_token_ids(output_token_id)
        put: "request.append_output_token_ids(output_token_id)\n            if num_new < num_new_tokens and not may_end_early:\n                continue"
  - id: text-after-the-last-call-dropped-from-messages
    area: streaming
    format: qwen3_coder
    effect: In a Messages stream, text that the model writes after its last call is dropped.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: "choices) == 0:\n                    for event in stop_and_flush():"
        put: "choices) == 0:\n                    for event in stop_active_block():"
  - id: schema-of-a-tool-with-a-shorter-name
    area: parsers
    format: qwen3_coder
    effect: When the called tool's name ends with the name of a tool that is listed before it, its arguments are typed by that other tool's schema, so numbers and lists come back as strings.
    edits:
      - file: vllm/tool_parsers/utils.py
        find: "if name == tool_name:\n                    return (params"
        put: "if tool_name.endswith(name):\n                    return (params"
      - file: vllm/tool_parsers/utils.py
        find: "if name == tool_name:\n            return (params"
        put: "if tool_name.endswith(name):\n            return (params"
  - id: empty-arguments-take-the-previous-calls
    area: templates
    format: qwen3_coder
    effect: When a call in the history has the empty string as its arguments and follows a call that has arguments, the prompt shows it with the earlier call's arguments.
    edits:
      - file: vllm/renderers/chat_utils/chat_message.py
        find: "    for message in messages:\n        if message[\"role\"] == \"assistant\" and \"tool_calls\" in"
        put: "    parsed: Any = {}\n    for message in messages:\n        if message[\"role\"] == \"assistant\" and \"tool_calls\" in"
      - file: vllm/renderers/chat_utils/chat_message.py
        find: "    function[\"arguments\"] = parsed\n                else:\n                    function[\"arguments\"] = {}"
        put: function["arguments"] = parsed
  - id: first-words-after-reasoning-lost-on-responses
    area: streaming
    format: kimi_k2
    effect: In a Responses stream with drafts, when one step holds the end of the reasoning and the start of the answer, that start is missing from the text deltas.
    edits:
      - file: vllm/entrypoints/openai/responses/streaming_events.py
        find: "    if has_content:\n"
        put: "    elif has_content:\n"
  - id: serial-calls-unlimited-beside-a-format
    area: tags
    format: qwen3_coder
    effect: With a strict tool, a response format, tool_choice auto and parallel_tool_calls false, the grammar admits a second call, which the model spends tokens on and the reply then drops.
    edits:
      - file: vllm/parser/abstract_parser.py
        find: 'if single_call:'
        put: 'if single_call and output_format is None:'
harmless:
  - id: finish-reason-returns-early
    area: request
    format: hermes
    effect: The finish reason is resolved with an early return for replies without calls, and comes out the same.
    edits:
      - file: vllm/entrypoints/serve/utils/tool_calls_utils.py
        find: "or \"stop\"\n"
        put: "or \"stop\"\n    if not tool_calls_made:\n        return finish_reason\n"
      - file: vllm/entrypoints/serve/utils/tool_calls_utils.py
        find: if tool_calls_made and finish_reason
        put: if finish_reason
  - id: wrapping-newlines-removed-by-affix
    area: parsers
    format: qwen3_coder
    effect: The newlines around a parameter's value are removed with removeprefix and removesuffix instead of slices, which leaves the same value.
    edits:
      - file: vllm/parser/qwen3.py
        find: "if value.startswith(\"\\n\"):\n        value = value[1:]\n    if value.endswith(\"\\n\"):\n        value = value[:-1]\n    return value"
        put: return value.removeprefix("\n").removesuffix("\n")
  - id: kimi-name-split-once
    area: parsers
    format: kimi_k2
    effect: A call's name is cut from its id with partition instead of split, which gives the same name.
    edits:
      - file: vllm/parser/kimi_k2.py
        find: tool_name = tool_id.split(":")[0].removeprefix("functions.")
        put: "qualified, _, _ = tool_id.partition(\":\")\n        tool_name = qualified.removeprefix(\"functions.\")"
