"""The fuzzer's inputs, and what they expect."""

import json
import subprocess
import sys
from random import Random

import pytest
from enginegate.suites.fuzz import changed_lines, corpus, fields, rare_options, rules, values
from enginegate.suites.fuzz.choices import parsed, without
from enginegate.suites.fuzz.inputs import FuzzAbout, InputMaker
from enginegate.suites.fuzz.shrinking import Shrinker
from enginegate.suites.fuzz.test_fuzz import servers
from invented import NOTHING

from enginegate import adapters, formats
from enginegate.checks import Context
from enginegate.client import script
from enginegate.config import direct
from enginegate.config.selection import Selection
from enginegate.model.cases import Case
from enginegate.model.records import Observation, Trace
from enginegate.schemas.oracle import Oracle, schema_fault

WORDS = ["\t", "a/b,c=d", "512", "name", "<function="]


def makers(format, words=(), **chosen):
    plan = direct.with_model(direct.check("0.31.0", NOTHING), [format], {})
    plan = Selection(**chosen).apply(plan)
    context = Context(plan, plan.deployments()[0])
    return [InputMaker(context, server, words) for server in servers(context)]


def made(format, id, server=0):
    return makers(format)[server].of(parsed(id)).trials


@pytest.mark.parametrize("format", formats.names())
def test_every_input_is_a_valid_case_that_its_id_builds_again(format):
    for maker in makers(format, WORDS):
        for number in range(8):
            drawn = maker.drawn(1, number)
            input = maker.mutated(drawn, maker.drawn(2, number), Random(number))
            for each in (drawn, input):
                assert maker.of(parsed(each.id)).trials == each.trials
            for case in input.trials:
                assert [case] == list(case.trials())
                Case.model_validate(case.model_dump())
                json.dumps(script.request(case, script.script(case, maker.format, False), "m"))


@pytest.mark.parametrize("beside", ["plain", "call0", "response-format=schema"])
def test_every_rare_option_makes_a_valid_case(beside):
    maker = makers("hermes")[0]
    for option in rare_options.each():
        for case in maker.of(parsed(beside) | option).trials:
            Case.model_validate(case.model_dump())


@pytest.mark.parametrize("format", ["hermes", "qwen3_coder"])
def test_what_must_come_back_is_valid_and_what_must_be_refused_is_not(format):
    maker, counts = makers(format, WORDS)[0], {"valid": 0, "refused": 0}
    for number in range(600):
        case = maker.drawn(3, number).trials[0]
        schemas = {tool.name: tool.parameters or {} for tool in case.tools}
        for call in case.expect.calls or ():
            assert Oracle(schemas[call.name]).valid(call.arguments), case.id
            counts["valid"] += 1
        if case.expect.refused and (calls := case.wants[0].calls):
            strict = [c for c in calls if any(t.strict and t.name == c.name for t in case.tools)]
            assert not all(Oracle(schemas[c.name]).valid(c.arguments) for c in strict), case.id
            counts["refused"] += 1
        if number < 100:
            assert not any(map(schema_fault, schemas.values())), case.id
    assert min(counts.values()) >= 5


def test_a_seed_draws_the_same_inputs_in_another_process():
    code = (
        "import sys; sys.path[:0] = ['tests', 'tests/unit']; from test_fuzz_inputs import makers;"
        "print([makers('hermes')[0].drawn(7, n).id for n in range(20)])"
    )
    other = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    own = [[makers("hermes")[0].drawn(seed, n).id for n in range(20)] for seed in (7, 8)]
    assert other.stdout.strip() == str(own[0]) != str(own[1])


def test_any_part_of_an_input_can_be_left_out():
    maker = makers("kimi_k2")[-1]
    for input in (maker.drawn(4, number) for number in range(20)):
        for path in input.choices:
            assert maker.of(without(input.choices, [path])).size < input.size


@pytest.mark.parametrize(
    ("format", "id", "exact"),
    [
        ("hermes", "call0,call0.arg0,call0.arg0.type=integer,call0.arg0.schema0=anyOf-string", 1),
        ("glm47", "call0,call0.arg0,call0.arg0.type=integer,call0.arg0.schema0=anyOf-string", 0),
        ("glm47", "call0,call0.arg0,call0.arg0.type=integer,call0.arg0.schema0=anyOf-null", 1),
        ("glm47", "call0,call0.arg0,call0.arg0.string=like-a-number", 1),
        ("glm47", "call0,call0.arg0,call0.arg0.string=like-a-number,call0.arg0.schema0=untyped", 0),
        ("hermes", "call0,call0.arg0,call0.arg0.string=marker", 1),
        ("glm47", "call0,call0.arg0,call0.arg0.string=marker", 0),
        ("hermes", "text=marker", 0),
        ("hermes", "text=like-json", 1),
        ("llama3_json", "text=like-json", 0),
    ],
)
def test_a_reply_with_two_readings_is_only_compared_with_its_plainest_form(format, id, exact):
    case, *reference = made(format, f"stream,api=messages,{id}")
    assert (case.expect.calls is not None, len(reference)) == (bool(exact), 1 - exact)
    assert [(each.api, each.stream) for each in reference] in ([], [(("chat",), False)])


def test_a_wrong_value_must_be_refused_only_by_a_strict_tool_that_tells_it_from_a_valid_one():
    wrong = "call0,call0.arg0,call0.arg0.wrong-type"
    assert made("hermes", wrong + ",call0.strict=true")[0].expect.refused
    assert not made("hermes", wrong)[0].expect.refused
    assert not made("qwen3_coder", wrong + ",call0.strict=true")[0].expect.refused


def test_on_the_messages_api_the_results_of_one_turn_are_sent_together():
    (case,) = made("hermes", "api=messages,turn0,turn0.earlier-call0,turn0.earlier-call1")
    assert [block["tool_use_id"] for block in case.messages[-1]["content"]] == [
        call["id"] for call in case.messages[-2]["tool_calls"]
    ]


def test_prose_must_be_refused_only_where_the_api_can_ask_for_json():
    id = "response-format=object,response-format.other-reply=prose"
    assert made("hermes", id)[0].expect.refused
    assert not made("hermes", f"api=messages,{id}")[0].expect.refused


def test_a_grammar_may_refuse_keys_out_of_order():
    (case,) = made("hermes", "call0,call0.arg0,call0.arg1,call0.object=reordered")
    assert FuzzAbout.of(case.about).may_be_refused


def test_a_users_tool_is_a_seed_and_its_text_is_in_no_id(write):
    schema = {"type": "object", "properties": {"secret_key": {"enum": ["hush"]}}}
    tools = write("tools.json", json.dumps([{"name": "private_tool", "parameters": schema}]))
    maker = makers("hermes", tool_files=[tools])[0]
    inputs = [maker.drawn(1, number) for number in range(40)]
    calls = [call for each in inputs for call in each.trials[0].expect.calls or ()]
    assert {"secret_key": "hush"} in [c.arguments for c in calls if c.name == "private_tool"]
    assert not any(word in each.id for each in inputs for word in ("private", "secret", "hush"))


def test_the_corpus_is_kept_and_a_damaged_one_is_filled_again(tmp_path, monkeypatch):
    monkeypatch.setenv("ENGINEGATE_CACHE", str(tmp_path))
    corpus.add("hermes", failing=[{"stream": "yes"}])
    corpus.add("hermes", failing=[{"api": "messages"}], covering=[{}])
    assert corpus.read("hermes") == ([{"api": "messages"}, {"stream": "yes"}], [{}])
    (tmp_path / "corpus/hermes.json").write_text("{")
    corpus.add("hermes", covering=[{"call0": "yes"}])
    assert corpus.read("hermes") == ([], [{"call0": "yes"}])


def test_changed_lines_are_statements_and_code_that_only_moved_is_not_one():
    kept = "def kept(a):\n    return a\n"
    old = 'def f(a):\n    """Old."""\n    b = g(\n        a,\n    )\n    log(b)\n    return b\n'
    new = 'def f(a):\n    """New."""\n    b = g(\n        a + "\\t",\n    )\n    return b\n'
    found = changed_lines.compare({"a.py": old + kept}, {"a.py": new, "b.py": kept})
    assert found.statements == {"a.py": {3: range(3, 6), 6: range(6, 7)}}
    assert found.words == ["\t"]
    blanked = changed_lines.compare({"a.py": old}, {"a.py": old.replace("log(b)", "")})
    assert list(blanked.statements["a.py"]) == [3, 7]


@pytest.mark.parametrize("way", ["deferred", "searched", "added"])
def test_tools_that_are_declared_late_are_sent_once_and_compared_on_their_own_api(way):
    id = f"api=responses,stream,call0,call0.tool-kind=namespaced,call0.strict=true,declared={way}"
    case, reference = made("hermes", id)
    body = script.plain_request(case, "m")
    (namespace,) = [tool for item in body["input"] for tool in item.get("tools", ())]
    assert (namespace["name"], namespace["tools"][0]["name"]) == ("files", "get_weather")
    assert (namespace in body["tools"], case.wants[0].calls[0].name) == (
        False,
        "files__get_weather",
    )
    assert (case.expect.calls, reference.api, reference.stream) == (None, ("responses",), False)


def test_a_line_of_a_closing_marker_is_a_marker():
    assert "</function>" in values.markers(makers("qwen3_coder")[0].format)


@pytest.mark.parametrize("more", ["mistake=regex", "rare-field0=regex", "rare-prefill"])
def test_an_unusual_request_need_not_refuse_a_wrong_value(more):
    id = f"call0,call0.arg0,call0.arg0.wrong-type,call0.strict=true,{more}"
    case = made("hermes", id)[0]
    assert (case.expect.refused, FuzzAbout.of(case.about).may_be_rejected) == (None, True)


def test_a_response_format_may_be_rejected_only_beside_tools():
    cases = (
        made("hermes", "response-format=schema" + more)[0] for more in ("", ",unused-tool=last")
    )
    assert [FuzzAbout.of(each.about).may_be_rejected for each in cases] == [False, True]


def test_an_effort_has_a_right_reply_only_where_the_model_thinks():
    cases = (made("glm47", "field0=effort", server)[0] for server in (0, 1))
    assert [each.expect.content for each in cases] == [None, "It is warm."]


def test_a_nullable_enum_may_be_given_null():
    value = "call0.arg0.keyword=enum,call0.arg0.schema0=nullable,call0.arg0.null-given"
    assert made("hermes", f"call0,call0.arg0,{value}")[0].expect.calls[0].arguments == {
        "city": None
    }


def test_a_users_log_makes_requests_like_theirs_common(write):
    tool = {"type": "function", "name": "f", "parameters": {"type": "object"}}
    request = {"input": "hush", "stream": True, "top_p": 0.3, "tools": [tool]}
    log = write("log.jsonl", json.dumps(request))

    def like_it(maker):
        cases = (maker.drawn(1, number).trials[0] for number in range(100))
        return sum(c.api == ("responses",) and c.stream and "top_p" in c.request for c in cases)

    assert like_it(makers("hermes")[0]) < 5 < 20 < like_it(makers("hermes", tool_files=[log])[0])


def test_a_function_that_moved_and_became_public_is_unchanged():
    old = {"a.py": "def _read(a):\n    b = a\n    return b\n"}
    new = {"b.py": "def read(a):\n    b = a\n    return [b]\n"}
    assert list(changed_lines.compare(old, new).statements["b.py"]) == [3]


def test_a_part_that_only_aligns_the_drafts_is_shrunk_away():
    maker = makers("hermes")[-1]

    def still_fail(inputs):
        cases = (each.trials[0] for each in inputs)
        return [
            (c.drafts.shift + bool(c.wants[0].text)) == 1 and "described" in c.id for c in cases
        ]

    input = maker.of(parsed("call0,call0.described,text-before"))
    small = Shrinker(maker, still_fail, lambda: True).shrunk(input)
    assert set(small.choices) == {"call0", "call0.described", "shift"}


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_no_usual_field_overwrites_one_on_which_an_expectation_rests(api):
    rests_on = {"text", "response_format", "chat_template_kwargs", "tool_choice", "input", "tools"}
    assert not any(own.keys() & rests_on for own in fields.for_api("fields", api).values())
    sent = (fields.for_api(each, api) for each in ("fields", "rare-fields", "mistakes"))
    carriers = {adapter.script_field for adapter in adapters.ADAPTERS.values()}
    assert not any(own.keys() & carriers for section in sent for own in section.values())


def test_a_users_tool_that_speaks_of_effort_keeps_its_right_reply():
    maker = makers("glm47", ["effort"])[0]
    case = maker.of(parsed("call0,call0.name-word=effort,field0=seed")).trials[0]
    assert [call.name for call in case.expect.calls] == ["effort_it"]


def test_each_rare_option_is_tried_once():
    options, maker = list(rare_options.each()), makers("hermes")[0]
    sent = [each.choices.items() for each in maker.with_each_rare_option(1)]
    assert len(sent) == len(options) > 100
    for option in options:
        made = {path: value for path, value in option.items() if value}
        assert any(made.items() <= each for each in sent), option


@pytest.mark.parametrize(("kind", "constrained"), [("object", False), ("schema", True)])
def test_a_reference_on_chat_has_a_format_only_if_the_messages_request_has(kind, constrained):
    own, reference = made("hermes", f"api=messages,response-format={kind},ending=max_tokens")
    assert ("output_config" in own.request) is constrained
    assert ("response_format" in reference.request) is constrained


@pytest.mark.parametrize(
    ("kind", "name"), [("start", "get_we"), ("end", "eather"), ("longer", "my_get_weather_too")]
)
def test_an_unused_tool_may_be_named_like_the_called_one(kind, name):
    (case,) = made("qwen3_coder", f"call0,unused-tool=first,unused-tool.similar-name={kind}")
    assert [tool.name for tool in case.tools] == [name, "get_weather"]
    assert [call.name for call in case.expect.calls] == ["get_weather"]


def test_a_stop_token_is_one_that_the_model_says_and_drafts_must_not_move_the_end():
    case, reference = made("hermes", "stop-token", -1)
    assert (case.request["stop_token_ids"], case.token_bytes) == ([ord(" ")], 1)
    assert (case.drafts.kind, reference.drafts.kind) == ("right", "wrong")
    assert reference.request == case.request


@pytest.mark.parametrize("more", ["response-format=object", "unused-tool=first", "api=messages"])
def test_no_stop_token_is_sent_where_a_grammar_may_mask_it_or_the_api_has_none(more):
    assert "stop_token_ids" not in made("hermes", f"stop-token,{more}")[0].request


def test_a_stop_string_may_come_just_before_the_end_of_the_reply():
    (case,) = made("hermes", "ending=stop,ending.near-the-end")
    assert (case.request["stop"], case.expect.content) == (["rm."], "It is wa")


@pytest.mark.parametrize(
    ("id", "reason"), [("field0=stop_token_ids,ending=max_tokens", "length"), ("stop-token", None)]
)
def test_a_stop_token_that_is_never_said_does_not_excuse_a_wrong_finish_reason(id, reason):
    case, unfinished = (
        made("hermes", id)[0],
        Trace.model_construct(said=None, tokens=3, refusals=()),
    )
    seen = rules.as_far_as_seen(Observation.model_construct(case=case, trace=unfinished))
    assert rules.expected(seen).finish_reason == reason
    assert seen.trace.tokens == (3 if reason else None)


def test_a_namespace_is_always_tried_both_listed_and_loaded_by_a_search():
    found = set()
    for input in makers("hermes")[0].with_each_rare_option(1):
        body = script.plain_request(input.trials[0], "m")
        if input.choices.get("declared") == "searched" and "input" in body:
            loaded = [tool for item in body["input"] for tool in item.get("tools", ())]
            found |= {
                listed == late
                for listed in body["tools"]
                for late in loaded
                if listed["type"] == late["type"] == "namespace"
            }
    assert found == {True, False}
