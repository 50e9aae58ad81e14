"""Puts replies to vLLM's own parsers and grammars, with GPT-2's tokenizer and none of our code.

It runs in the engine's interpreter, as `engine_alone.py QUESTIONS.json ANSWERS.json`.
"""

import json
import sys
from pathlib import Path

import xgrammar
from transformers import AutoTokenizer
from vllm.entrypoints.openai.chat_completion.protocol import ChatCompletionRequest
from vllm.parser.parser_manager import ParserManager
from xgrammar.testing import _is_grammar_accept_string


def streamed(parser, tokenizer, ids, request):
    content, calls, sent = "", {}, ""
    for count in range(1, len(ids) + 1):
        text = tokenizer.decode(ids[:count], clean_up_tokenization_spaces=False).rstrip("\ufffd")
        new, sent = text[len(sent) :], text
        delta = parser.parse_delta(
            new, ids[count - 1 : count], request, [], finished=count == len(ids)
        )
        content += (delta and delta.content) or ""
        for call in delta.tool_calls if delta else ():
            own = calls.setdefault(call.index, ["", ""])
            own[0] += call.function.name or ""
            own[1] += call.function.arguments or ""
    return content, list(calls.values())


def accepted(request, texts):
    """Return whether the request's grammar accepts any of the texts, or None if it has none."""
    own = request.structured_outputs
    if own and own.structural_tag:
        grammar = xgrammar.Grammar.from_structural_tag(own.structural_tag)
    elif own and own.json:
        grammar = xgrammar.Grammar.from_json_schema(own.json)
    else:
        return None
    return any(_is_grammar_accept_string(grammar, text) for text in texts)


def answer(question):
    tokenizer = AutoTokenizer.from_pretrained("openai-community/gpt2")
    tokenizer.add_tokens(question["tokens"])
    request = ChatCompletionRequest(**question["request"])
    kind = ParserManager.get_parser(question["parser"], enable_auto_tools=True, tokenizer=tokenizer)
    parser = kind(tokenizer, request.tools, chat_template_kwargs={"enable_thinking": False})
    request = parser.adjust_request(request)
    text = question["said"]
    ids = tokenizer.encode(text)
    if request.stream:
        content, calls = streamed(parser, tokenizer, ids, request)
    else:
        _, content, found = parser.parse(text, request, True, ids)
        calls = [[call.name, call.arguments] for call in found or ()]
    return {
        "content": content or "",
        "calls": calls,
        "accepted": accepted(request, question["spellings"]),
    }


if __name__ == "__main__":
    questions = json.loads(Path(sys.argv[1]).read_bytes())
    Path(sys.argv[2]).write_text(json.dumps(list(map(answer, questions))))
