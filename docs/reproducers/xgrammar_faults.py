"""Faults of xgrammar, which vLLM and SGLang both use. Run it where either is installed.

Each function returns whether the grammar accepts a text, and whether it should.
"""

import json

import xgrammar
from xgrammar.testing import _is_grammar_accept_string


def accepts_call(schema, *arguments):
    """The call is written as Qwen3-Coder's chat template writes it."""
    content = {"type": "json_schema", "style": "qwen_xml", "json_schema": schema}
    tag = {"type": "tag", "begin": "<function=f>\n", "content": content, "end": "\n</function>"}
    grammar = xgrammar.Grammar.from_structural_tag({"type": "structural_tag", "format": tag})
    written = "".join(f"<parameter={key}>\n{value}\n</parameter>\n" for key, value in arguments)
    return _is_grammar_accept_string(grammar, f"<function=f>\n{written}</function>")


def closed(**properties):
    listed = {"properties": properties, "required": list(properties)}
    return {"type": "object", **listed, "additionalProperties": False}


def key_with_a_dash():
    return accepts_call(True, ("max-items", "3")), accepts_call(True, ("max_items", "3"))


def no_arguments():
    return accepts_call(closed()), True


def string_runs_past_its_end():
    def accepts(first):
        schema = closed(a=first, b={"enum": ["listed"]}) | {"required": ["a"]}
        return accepts_call(schema, ("a", "abc"), ("b", "unlisted"))

    return accepts({"type": "string", "minLength": 3}), accepts({"type": "string"})


def listed_key_taken_for_another():
    def accepts(others):
        schema = {"type": "object", "properties": {"a": {"type": "integer"}}}
        return accepts_call(schema | {"additionalProperties": others}, ("a", "word"))

    return accepts({"type": "string"}), accepts(False)


def large_integer():
    def accepts(number):
        grammar = xgrammar.Grammar.from_json_schema({"const": number})
        return _is_grammar_accept_string(grammar, str(number))

    return accepts(10**20 + 1), accepts(10**10 + 1)


if __name__ == "__main__":
    for fault in (
        key_with_a_dash,
        no_arguments,
        string_runs_past_its_end,
        listed_key_taken_for_another,
        large_integer,
    ):
        got, right = fault()
        print(json.dumps({"fault": fault.__name__, "got": got, "right": right}))
