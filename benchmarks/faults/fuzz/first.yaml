# Model-written edits of vLLM 0.35.0, written without sight of the fuzzer. Each fault needs several
# ordinary conditions at once, which the fixed suites do not combine. Each harmless change should pass.
faults:
  - id: results-of-one-turn-reversed
    area: request
    format: hermes
    effect: On the Messages API, when one user turn holds the results of several calls, the model is shown them in reverse order.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: "msg.content:\n            cls."
        put: |-
          cls._results_first(msg.content):
                      cls.
      - file: vllm/entrypoints/anthropic/serving.py
        find: 'def _convert_block('
        put: |-
          def _results_first(cls, blocks: list) -> list:
                  ordered: list = []
                  for block in blocks:
                      at = 0 if block.type == "tool_result" else len(ordered)
                      ordered.insert(at, block)
                  return ordered

              @classmethod
              def _convert_block(

  - id: stop-sequence-after-several-calls-hides-tool-use
    area: streaming
    format: hermes
    effect: In a Messages stream, when a stop sequence ends the reply after two or more complete calls, the stop reason is stop_sequence instead of tool_use.
    edits:
      - file: vllm/entrypoints/anthropic/serving.py
        find: 'last_tool_args = []'
        put: ''

  - id: call-split-from-its-reasoning-and-text
    area: request
    format: qwen3_coder
    effect: On the Responses API, when an earlier turn has reasoning, text and a call, the prompt puts the call in an assistant turn of its own.
    edits:
      - file: vllm/entrypoints/openai/responses/utils.py
        find: 'prev_msg if prev_msg and'
        put: |-
          prev_msg
                  if prev_msg
                  and not (prev_msg.get("reasoning") and prev_msg.get("content"))
                  and

  - id: earlier-arguments-remembered-by-call-id
    area: templates
    format: kimi_k2
    effect: When two turns of the history call the same tool under the same id, as when each turn numbers its calls from 0, the prompt shows the first call's arguments for both.
    edits:
      - file: vllm/renderers/chat_utils/chat_message.py
        find: 'format) to dict'
        put: |-
          format) to dict
              decoded: dict = {}
      - file: vllm/renderers/chat_utils/chat_message.py
        find: 'parsed = json.loads(content)'
        put: |-
          key = (item.get("id"), function.get("name"))
                                          if key not in decoded:
                                              decoded[key] = json.loads(content)
                                          parsed = decoded[key]

  - id: cut-off-named-call-says-stop
    area: request
    format: kimi_k2
    effect: On the chat and Messages APIs, when max_tokens cuts off the call of a named tool_choice, the reply is reported as finished instead of as cut by length.
    edits:
      - file: vllm/entrypoints/serve/utils/tool_calls_utils.py
        find: 'finish_reason == "stop" and not forced_named_tool:'
        put: |-
          forced_named_tool:
                  return "stop"
              if tool_calls_made and finish_reason == "stop":

  - id: cut-off-marks-every-call-incomplete
    area: request
    format: qwen3_coder
    effect: In a Responses reply that is not streamed, when the token limit cuts off a later call, the complete calls before it are marked incomplete too.
    edits:
      - file: vllm/entrypoints/openai/responses/utils.py
        find: 'status=last_item_status if is_last else "completed"'
        put: 'status=last_item_status'

  - id: forced-call-beside-text-format-rejected
    area: request
    format: hermes
    effect: A Responses request that has a JSON text format and a required or named tool_choice is rejected with status 400.
    edits:
      - file: vllm/parser/abstract_parser.py
        find: 'request.text = None'
        put: |-
          if output_format is not None:
                          request.text = None

  - id: serial-calls-open-a-json-reply-to-calls
    area: tags
    format: qwen3_coder
    effect: With a response format, tools that are not strict, tool_choice auto and parallel_tool_calls false, the grammar admits a call where it admitted only the JSON reply.
    edits:
      - file: vllm/parser/abstract_parser.py
        find: ' and not (is_auto and structured_outputs is not None)'
        put: ''

  - id: json-object-beside-strict-tool-admits-any-json
    area: tags
    format: hermes
    effect: With the response format json_object beside a strict tool under tool_choice auto, the reply can be an array, a string or a number.
    edits:
      - file: vllm/parser/abstract_parser.py
        find: '{"type": "object"}'
        put: 'True'

  - id: null-leaves-a-strict-enum
    area: tags
    format: kimi_k2
    effect: When a strict tool has an enum that lists null, the grammar refuses null there, so the model must give another value.
    edits:
      - file: vllm/tool_parsers/structural_tag_registry.py
        find: 'dumped_tools = [_dump_tool_for_xgrammar(tool)'
        put: |-
          def without_none(node):
                  if isinstance(node, dict):
                      return {k: without_none(v) for k, v in node.items() if v is not None}
                  if isinstance(node, list):
                      return [without_none(v) for v in node if v is not None]
                  return node

              dumped_tools = [without_none(_dump_tool_for_xgrammar(tool))

  - id: definitions-used-by-definitions-pruned
    area: tags
    format: hermes
    effect: When a strict tool has a definition that only another definition refers to, the request is rejected because its grammar cannot be built.
    edits:
      - file: vllm/tool_parsers/structural_tag_registry.py
        find: 'return function.parameters if'
        put: |-
          if function.parameters and function.parameters.get("$defs"):
                  # Unused definitions only slow the compiler down.
                  schema = dict(function.parameters)
                  defs = schema.pop("$defs")
                  text = json.dumps(schema, ensure_ascii=False)
                  schema["$defs"] = {k: v for k, v in defs.items() if f"#/$defs/{k}" in text}
                  return schema
              return function.parameters if

  - id: empty-nullable-string-becomes-null
    area: parsers
    format: qwen3_coder
    effect: When an argument may be a string or null and the model gives the empty string, the client gets null.
    edits:
      - file: vllm/tool_parsers/utils.py
        find: 'value.lower() == "null"'
        put: 'not value or value.lower() == "null"'

  - id: argument-types-remembered-across-tools
    area: parsers
    format: qwen3_coder
    effect: When one reply calls two tools that have an argument of the same name and different types, the later call's value is converted to the earlier tool's type.
    edits:
      - file: vllm/parser/engine/parser_engine.py
        find: '_suppress_tool_calls: bool = False'
        put: |-
          _suppress_tool_calls: bool = False
                  self._arg_schemas: dict[str, dict] = {}
      - file: vllm/parser/engine/parser_engine.py
        find: '_, changed = self._coerce_dict(args, properties)'
        put: |-
          for key, schema in properties.items():
                      self._arg_schemas.setdefault(key, schema)
                  _, changed = self._coerce_dict(args, self._arg_schemas)

  - id: trailing-backslash-garbles-later-arguments
    area: streaming
    format: qwen3_coder
    effect: In a stream, when a string argument ends with a backslash and another argument follows it, the arguments come out garbled and are not valid JSON.
    edits:
      - file: vllm/parser/engine/parser_engine.py
        find: "\"\\\\\":\n                    escape = True\n                elif c == '\"':"
        put: "'\"' and json_str[i - 1] != \"\\\\\":"

  - id: drafted-call-marker-skips-the-grammar
    area: masks
    format: qwen3_coder
    effect: With drafts and a required call, when the call's opening marker itself ends the reasoning inside a draft, the next masks are one token behind, so a valid call is refused or the request fails.
    edits:
      - file: vllm/v1/structured_output/__init__.py
        find: 'i >= grammar_start'
        put: 'apply_bitmask'

harmless:
  - id: tag-overlap-tries-only-likely-starts
    area: parsers
    format: hermes
    effect: The search for a partial tag at the end of a text skips the places that do not hold the tag's first character, and finds the same overlap.
    edits:
      - file: vllm/tool_parsers/utils.py
        find: 'if text.endswith(tag[:k]):'
        put: 'if text[-k] == tag[0] and tag.startswith(text[-k:]):'

  - id: drafts-trimmed-with-one-slice
    area: masks
    format: qwen3_coder
    effect: Drafts are cut after the first token that the grammar refuses with one slice instead of two, which keeps the same tokens.
    edits:
      - file: vllm/v1/structured_output/__init__.py
        find: "        prefix = spec_tokens[:grammar_start]\n"
        put: ''
      - file: vllm/v1/structured_output/__init__.py
        find: 'prefix + spec_tokens[grammar_start :'
        put: 'spec_tokens[:'

  - id: stop-search-starts-at-an-absolute-offset
    area: output
    format: kimi_k2
    effect: The search for a stop string starts at an offset counted from the start of the text instead of from its end, which is the same place.
    edits:
      - file: vllm/v1/engine/detokenizer.py
        find: 'stop_index = output_text.find(stop_str, 1 - new_char_count - stop_string_len)'
        put: |-
          searched = len(output_text) - new_char_count
                  stop_index = output_text.find(stop_str, max(searched - stop_string_len + 1, 0))
