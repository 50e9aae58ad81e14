"""Each format spells a call as its vendor's chat template does."""

import json

import jinja2.sandbox
import pytest
from hypothesis import given
from hypothesis import strategies as st

from enginegate import formats
from enginegate.formats.base import spell_json
from enginegate.formats.notation import Notation
from enginegate.formats.template import chat_template
from enginegate.model.cases import Call, Want, named

VENDORS = {
    "hermes": "ik-llama-cpp/Qwen-Qwen3-0.6B",
    "kimi_k2": "ik-llama-cpp/Kimi-K2-Thinking",
    "qwen3_coder": "trl/qwen3_6",
    "glm47": "ik-llama-cpp/GLM-4.7-Flash",
    "deepseek_v31": "ik-llama-cpp/deepseek-ai-DeepSeek-V3.1",
    "deepseek_v32": "ik-llama-cpp/deepseek-ai-DeepSeek-V3.2",
    "deepseek_v4": "ik-llama-cpp/deepseek-ai-DeepSeek-V4",
    "llama3_json": "ik-llama-cpp/meta-llama-Llama-3.3-70B-Instruct",
    "minimax_m2": "llama-cpp-fork/MiniMax-M2",
    "mistral": "ik-llama-cpp/mistralai-Ministral-3-14B-Reasoning-2512",
    "openai": "ik-llama-cpp/openai-gpt-oss-120b",
}
ARGUMENTS = {"text": ' é "x"\n', "count": 3, "list": [1, {"a": None}], "on": True}
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)


def render(template, **variables):
    environment = jinja2.sandbox.SandboxedEnvironment(
        trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
    )
    environment.filters["tojson"] = lambda value, **_: json.dumps(value, ensure_ascii=False)
    environment.filters["from_json"] = json.loads
    environment.globals |= {"strftime_now": str, "bos_token": "", "eos_token": ""}
    return environment.from_string(template).render(**variables)


def history(calls):
    listed = [
        {"id": f"functions.{call.name}:{n}", "type": "function", "function": call.model_dump()}
        for n, call in enumerate(calls)
    ]
    return [
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": "", "tool_calls": listed},
    ]


@pytest.mark.parametrize("name", VENDORS)
def test_calls_are_spelled_as_the_vendor_spells_them(shared, name):
    format = formats.get(name)
    calls = [Call(name="f", arguments=ARGUMENTS), Call(name="g", arguments={"a": "b"})]
    calls = calls[:1] if format.one_call else calls
    template = (shared / "data/chat-templates" / f"{VENDORS[name]}.jinja").read_text()
    assert "".join(format.spell_calls(calls)) in render(template, messages=history(calls))


@pytest.mark.parametrize("name", ["hermes", "kimi_k2", "qwen3_coder", "glm47", "minimax_m2"])
def test_our_own_template_spells_history_as_the_model_would(name):
    format, calls = formats.get(name), [Call(name="f", arguments=ARGUMENTS)]
    assert "".join(format.spell_calls(calls)) in render(
        chat_template(format), messages=history(calls)
    )


@given(JSON)
def test_json_is_spelled_as_the_standard_library_spells_it(value):
    assert spell_json(value) == json.dumps(value, ensure_ascii=False)


def value_parts(format, value):
    """What must appear of a value. `test_deriving.py` holds other notations to real templates."""
    markup = format.markup
    nested_in_gemma = format.name == "gemma4" and isinstance(value, list | dict)
    own_syntax = nested_in_gemma or markup.notation != Notation() or markup.item
    bare = format.name == "gemma4" or (not format.json_arguments and markup.raw_strings)
    if isinstance(value, str) and bare:
        return [value]
    if type(value) in (int, float) or not (own_syntax or markup.literals):
        return [spell_json(value)]
    return []


@given(
    st.sampled_from(formats.names()),
    st.lists(st.dictionaries(st.sampled_from(["k1", "k-2", "k_3"]), JSON), min_size=1, max_size=3),
)
def test_every_format_spells_each_name_key_and_value_in_order(name, arguments):
    format = formats.get(name)
    calls = [Call(name=f"tool{n}", arguments=each) for n, each in enumerate(arguments)]
    calls = calls[:1] if format.one_call else calls
    rest = format.spell(Want(calls=tuple(calls)))
    for call in calls:
        parts = [call.name]
        for key, value in call.arguments.items():
            parts += [key, *value_parts(format, value)]
        for part in parts:
            rest = rest[rest.index(part) + len(part) :]


def test_a_forced_call_can_be_said_as_plain_json_but_not_under_another_name():
    def plain(choice):
        spellings = formats.get("glm47").spellings(Want(calls=(Call(name="f"),)), choice)
        return ["".join(parts) for parts in spellings[1:]]

    assert plain("required") == ['[{"name": "f", "parameters": {}}]']
    assert (plain(named("f")), plain(named("g")), plain("auto")) == (["{}"], [], [])
