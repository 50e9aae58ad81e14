# Model-written edits of vLLM 0.35.0, which test the suites:
# each fault should be caught, and each harmless change should pass.
faults:
  - id: messages-api-single-call-only-under-auto
    area: request
    format: hermes
    effect: On the Messages API, disable_parallel_tool_use is ignored beside tool_choice any, so several calls come back.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: '.disable_parallel_tool_use'
        put: '.disable_parallel_tool_use or anthropic_request.tool_choice.type != "auto"'

  - id: responses-history-keeps-last-parallel-call
    area: request
    format: kimi_k2
    effect: On the Responses API, of several function_call items in a row in the input, the model is shown only the last.
    edits:
      - file: vllm/entrypoints/openai/responses/utils.py
        find: 'if tool_calls is None:'
        put: 'if tool_calls is None or isinstance(tool_calls, list):'

  - id: all-optional-schema-is-not-enforced
    area: tags
    format: hermes
    effect: A strict tool that has no required property gets free arguments, so wrong types and unknown keys come back.
    edits:
      - file: vllm/tool_parsers/structural_tag_registry.py
        find: 'if function.parameters is not None else True'
        put: 'if (function.parameters or {}).get("required") else True'

  - id: response-format-beside-tools-admits-prose
    area: tags
    format: qwen3_coder
    effect: With a strict tool, tool_choice auto and a response_format, the model may answer in prose that is neither a call nor the format.
    edits:
      - file: vllm/parser/abstract_parser.py
        find: 'update={"tool_choice": "required"}'
        put: ''

  - id: lone-valid-draft-token-not-rolled-back
    area: masks
    format: kimi_k2
    effect: With drafts, when exactly one token of a draft fits the grammar, the grammar stays one token ahead, so the call is garbled or ends in an error.
    edits:
      - file: vllm/v1/structured_output/__init__.py
        find: 'state_advancements > 0'
        put: 'state_advancements > 1'

  - id: opener-that-ends-reasoning-skips-the-grammar
    area: masks
    format: qwen3_coder
    effect: With a reasoning parser, when the model opens a call without closing its reasoning, the grammar misses the opener, so under auto that call is free and under required a second opener is forced.
    edits:
      - file: vllm/v1/structured_output/__init__.py
        find: 'ConstraintBounds(end.offset,'
        put: 'ConstraintBounds(end.offset + 1,'

  - id: first-token-after-partial-prefill-unmasked
    area: scheduler
    format: hermes
    effect: When a prompt is prefilled in chunks or partly found in the prefix cache, the first token is not masked, so a model that wants prose in place of a required call gets an error.
    edits:
      - file: vllm/v1/core/sched/scheduler.py
        find: 'and not req.is_prefill_chunk)'
        put: |-
          and not req.is_prefill_chunk)
                      and (
                          req.num_output_tokens > 0
                          or scheduler_output.num_scheduled_tokens[req_id]
                          >= req.num_prompt_tokens
                      )

  - id: mask-owners-sorted-after-filling
    area: scheduler
    format: qwen3_coder
    effect: When several constrained requests share a step and their ids are not in batch order, they get each other's masks, so their calls are garbled or fail.
    edits:
      - file: vllm/v1/core/sched/scheduler.py
        find: 'GrammarOutput(structured_output_request_ids,'
        put: 'GrammarOutput(sorted(structured_output_request_ids),'

  - id: value-loses-its-first-indent
    area: parsers
    format: qwen3_coder
    effect: A string argument that begins with spaces, tabs or blank lines, such as indented code, comes back without them.
    edits:
      - file: vllm/parser/qwen3.py
        find: 'value[1:]'
        put: 'value.lstrip()'

  - id: dotted-tool-name-keeps-last-part
    area: parsers
    format: kimi_k2
    effect: A call to a tool whose name has a dot, such as files.read, comes back under the part after the last dot.
    edits:
      - file: vllm/parser/kimi_k2.py
        find: '.removeprefix("functions.")'
        put: '.rpartition(".")[2]'

  - id: messages-stream-later-calls-lose-arguments
    area: streaming
    format: hermes
    effect: In a Messages stream, the second and later calls of a reply arrive with their names but without their input.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: 'tool_index_to_id[tool_call.index]'
        put: 'tool_index_to_id[0]'

  - id: held-line-break-never-sent
    area: streaming
    format: qwen3_coder
    effect: In a streamed string argument, a line break that ends a chunk is lost, so a value of several lines arrives joined up or unfinished.
    edits:
      - file: vllm/parser/qwen3.py
        find: 'held + delta'
        put: 'delta'

  - id: tool-results-trimmed
    area: templates
    format: qwen3_coder
    effect: A tool result that begins or ends with white space, such as an indented file excerpt, is shown to the model without it.
    edits:
      - file: vllm/renderers/chat_utils/chat_message.py
        find: 'if isinstance(msg_content, list):'
        put: |-
          if isinstance(msg_content, str):
                          result_msg["content"] = msg_content.strip()
                      elif isinstance(msg_content, list):

  - id: text-beside-earlier-calls-dropped
    area: templates
    format: hermes
    effect: When an earlier assistant turn has both text and calls, its text is left out of the prompt.
    edits:
      - file: vllm/renderers/chat_utils/chat_message.py
        find: 'for item in tool_calls:'
        put: |-
          message["content"] = ""
                      for item in tool_calls:

harmless:
  - id: tag-wrapped-in-a-sequence-of-one
    area: tags
    format: hermes
    effect: The tag's format sits inside a sequence of one element, and admits the same texts.
    edits:
      - file: vllm/tool_parsers/structural_tag_registry.py
        find: "suffix_tag)\n\n\n@register_vllm_structural_tag(\"hermes\")"
        put: "SequenceFormat(elements=[suffix_tag]))\n\n\n@register_vllm_structural_tag(\"hermes\")"

  - id: ping-after-message-start
    area: streaming
    format: hermes
    effect: A Messages stream has a ping event after message_start, which the protocol allows and clients skip.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: '(data, "message_start")'
        put: |-
          (data, "message_start")
                              yield wrap_data_with_event('{"type":"ping"}', "ping")
