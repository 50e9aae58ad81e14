"""Deriving a format from a chat template, or from an example of a reply."""

import json

import pytest
from commands import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from invented import observe, record
from made_up_model import TEMPLATE
from manual import blocks

from enginegate import formats
from enginegate.config import deployed, direct, load
from enginegate.config.deployment import read_serving
from enginegate.config.models import one_model
from enginegate.config.selection import Selection
from enginegate.engines.model_folder import users_model
from enginegate.formats import deriving
from enginegate.formats.base import Markup
from enginegate.formats.deriving import calls, conversations
from enginegate.judge.verdict import judge
from enginegate.model.cases import Call, Want
from enginegate.model.records import Batch
from enginegate.util.errors import UsageError

RENDER_NO_CALLS = {"LFM2.5-Instruct", "ibm-granite-granite-3.3-2B-Instruct"}
AGREE = {
    "hermes": ("Hermes", "Qwen-Qwen", "MiMo-VL", "granite-4.0", "qwen3.", "qwen3_instruct"),
    "kimi_k2": ("Kimi-K2",),
    "qwen3_coder": ("qwen3_6",),
    "qwen3_5": ("Qwen3-Coder", "Qwen3.5", "Nemotron"),
    "step3p5": ("StepFun",),
    "glm45": ("GLM-4.6", "glm4moe"),
    "glm47": ("GLM-4.7", "GLM-5"),
    "deepseek_v3": ("deepseekv3",),
    "deepseek_v31": ("V3.1",),
    "deepseek_v32": ("V3.2",),
    "deepseek_v4": ("V4",),
    "llama3_json": ("meta-llama",),
    "mistral": ("Ministral", "Devstral"),
    "mistral_v3": ("Nemo-Instruct",),
    "openai": ("gpt-oss",),
    "apertus": ("Apertus",),
    "seed_oss": ("Seed-OSS",),
    "cohere_command3": ("Cohere",),
    "gigachat3": ("GigaChat",),
    "minimax_m2": ("MiniMax-M2",),
}
# Where history is not what the model generates: the format, and the text that differs.
DIFFER = {
    "google-gemma-4-31B-it": ("gemma4", "None", "null"),
    "Mistral-Small-3.2-24B-Instruct-2506": ("mistral_v11", "[CALL_ID]call00000", ""),
}
CALL = Call(name="f", arguments={"a": "x", "b": None})
NO_CALLS = "{% for m in messages %}<|t|>{{ m.content }}<|e|>{% endfor %}<|t|>"


def derived(text, **options):
    return deriving.derive("x", deriving.Template(text, "t.jinja"), **options)


def test_every_public_template_gives_the_format_that_we_have_for_it(shared):
    paths = sorted((shared / "data/chat-templates").glob("*/*.jinja"))
    assert len(paths) > 35
    for path in paths:
        if path.stem in RENDER_NO_CALLS:
            with pytest.raises(UsageError, match=r"renders no tool calls.*--example-reply"):
                derived(path.read_text())
            continue
        format = derived(path.read_text())
        if path.stem in DIFFER:
            name, theirs, ours = DIFFER[path.stem]
            spelled = format.spell(Want(calls=(CALL,))).removesuffix("".join(format.endings))
            assert spelled.replace(theirs, ours) == formats.get(name).spell(Want(calls=(CALL,)))
            continue
        (name,) = (n for n, parts in AGREE.items() if any(part in path.name for part in parts))
        ours = formats.get(name)
        assert deriving.spell_alike(format, ours), path.name
        if format.thinking and ours.thinking:
            assert format.thinking.closing == ours.thinking.closing, path.name


def test_new_markers_become_tokens():
    format = derived(TEMPLATE)
    assert format.spell(Want(text="Hi", calls=(CALL, Call(name="g")))) == (
        'Hi<use>f<with>a<is>"x"</is><with>b<is>null</is></use><use>g</use>'
    )
    assert {"<use>", "</use>", "<with>", "<is>"} <= set(format.markers)
    assert (format.turns.stop, format.special, format.thinking) == ("<|over|>", ("<|turn|>",), None)


WORD = st.text("abc", min_size=1, max_size=3)
SPACE = st.sampled_from(["", " ", "\n", "$"])


@settings(max_examples=40)
@given(st.lists(WORD, min_size=4, max_size=4, unique=True), st.lists(SPACE, min_size=4, max_size=4))
def test_any_tags_are_inferred_from_two_calls(tags, spaces):
    (block, call, key, value), (a, b, c, d) = tags, (each.replace("$", "$$") for each in spaces)
    markup = Markup(
        opening=f"<{block}>",
        call=f"<{call} n=$name>{a}${{arguments}}</{call}>{b}",
        argument=f"<{key}>$key</{key}>{c}<{value}>${{value}}</{value}>{d}",
        closing=f"</{block}>",
    )
    examples = {
        name: calls.ExampleReply("".join(markup.spell_calls(own)), own)
        for name, own in conversations.CALLS.items()
    }
    inferred = calls.infer([examples[name] for name in ("two", "types", "empty")])
    assert all(calls.spells(inferred, each) for each in examples.values())


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("a\n{% if %}", r"t\.jinja:2: .*Jinja"),
        ('{"chat_template": "x"}', "does not write the user's message"),
        ("{{ messages.__class__.__mro__ }}", "SecurityError"),
        ("{% include 'other' %}", "no loader"),
        ("{{ 'x' * (2 * 10 ** 9) }}", "MemoryError|1 GiB"),
        (TEMPLATE.replace("{{ value | tojson }}</is>", "{{ value }},"), "cannot be read back"),
        (
            TEMPLATE.replace("value | tojson", "value | tojson | replace('-', '')"),
            "fails its check",
        ),
    ],
)
def test_a_template_that_cannot_be_trusted_is_refused(template, message):
    with pytest.raises(UsageError, match=message):
        derived(template)


def test_the_manuals_example_reply_and_format_file_work(write):
    reply, file = blocks(ROOT / "docs/formats.md", "yaml")
    files = {"chat_template": write("t.jinja", NO_CALLS), "example_reply": write("r.yaml", reply)}
    model = one_model(None, {"parser": "mine"} | {key: str(path) for key, path in files.items()})
    assert "".join(formats.of(model).spell_calls([CALL])) == (
        '<use>f<with>a="x"</with><with>b=null</with></use>'
    )
    assert formats.read(write("f.yaml", file)).markers == ("<use>", "</use>")


def test_a_template_has_a_time_limit(monkeypatch):
    monkeypatch.setattr(conversations, "SECONDS", 1)
    loop = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}"
    with pytest.raises(UsageError, match="did not render"):
        derived(loop)


def test_an_example_stands_in_for_a_template_with_no_calls(write):
    example = {
        "reply": '<go>[book(city="Oslo", day="Monday"), pay(card="visa")]</go><|e|>',
        "calls": [
            {"name": "book", "arguments": {"city": "Oslo", "day": "Monday"}},
            {"name": "pay", "arguments": {"card": "visa"}},
        ],
    }
    given = {"parser": "p", "chat_template": str(write("t.jinja", NO_CALLS))}
    given["example_reply"] = str(write("e.yaml", json.dumps(example)))
    format = formats.of(one_model(None, given))
    assert format.spell(Want(calls=(Call(name="f", arguments={"n": -1, "s": '"'}),))) == (
        '<go>[f(n=-1, s="\\"")]</go>'
    )
    write("e.yaml", json.dumps(example).replace('"name": "pay"', '"name": "buy"'))
    with pytest.raises(UsageError, match=r"e\.yaml: no markup spells"):
        one_model(None, given)


@pytest.mark.parametrize(
    "files",
    [
        {"chat_template.jinja": TEMPLATE},
        {"chat_template.json": json.dumps({"chat_template": TEMPLATE})},
        {"tokenizer_config.json": json.dumps({"chat_template": TEMPLATE})},
        {
            "tokenizer_config.json": json.dumps(
                {
                    "chat_template": [
                        {"name": "default", "template": NO_CALLS},
                        {"name": "tool_use", "template": TEMPLATE},
                    ]
                }
            )
        },
    ],
)
def test_the_template_is_found_in_a_tokenizers_folder(write, tmp_path, files):
    for name, text in ({"tokenizer.json": "{}"} | files).items():
        write(f"model/{name}", text)
    model = one_model(None, {"parser": "p", "tokenizer": str(tmp_path / "model")})
    assert "<use>" in formats.of(model).markers


def test_a_matrix_and_a_deployment_derive_it_too(write):
    template = write("t.jinja", TEMPLATE)
    matrix = write("m.yaml", "engines: [0.35.0]\nmodels: [{parser: p, chat_template: t.jinja}]")
    serving = read_serving(f"vllm serve m --tool-call-parser p --chat-template {template}")
    plan, name = deployed.plan_with(direct.check("0.35.0", direct.Settings()), [serving], (), {})
    for model in (*load.load(matrix).models, *plan.models):
        assert (name, model.label, formats.of(model).markup) == ("p", "p", derived(TEMPLATE).markup)


def test_the_parser_does_not_change_what_the_template_says(write):
    given = {"parser": "hermes", "chat_template": str(write("t.jinja", TEMPLATE))}
    assert formats.of(one_model(None, given)).markup == derived(TEMPLATE).markup


def public(shared, name):
    return str(next((shared / "data/chat-templates").glob(f"*/*{name}*.jinja")))


def with_example(write, reply, parser="p", template=None):
    calls = [{"name": "book", "arguments": '{"city": "Oslo", "day": "Monday"}'}]
    given = {"parser": parser, "chat_template": template or str(write("t.jinja", NO_CALLS))}
    example = write("e.yaml", json.dumps({"reply": reply, "calls": calls}))
    return one_model(None, given | {"example_reply": str(example)})


BOOK = '<c>{"name": "book", "arguments": {"city": "Oslo", "day": "Monday"}}</c>'


@pytest.mark.parametrize(
    "reply", [f"Let me see {BOOK}", f"Sure.\n{BOOK}", f"{BOOK} Done!", f"<think>a</think>{BOOK}"]
)
def test_text_in_an_example_is_not_taken_for_markup(write, reply):
    with pytest.raises(UsageError, match=r"e\.yaml: the reply has text beside its calls"):
        with_example(write, reply)


def test_the_reasoning_in_an_example_is_left_out(write, shared):
    model = with_example(write, f"<think>\nSo.\n</think>\n\n{BOOK}", "p", public(shared, "Qwen3-0"))
    assert formats.of(model).markup.call == '<c>{"name": "$name", "arguments": $arguments}</c>'
    assert "tested only with --reasoning-parser" in model.format_notes[-1]


def test_a_type_that_no_example_shows_is_taken_from_a_format_alike_or_not_judged(write):
    reply = '<|tool_call_start|>[book(city="Oslo", day="Monday")]<|tool_call_end|>'
    unknown, known = (formats.of(with_example(write, reply, parser)) for parser in ("p", "lfm2"))
    assert "type null" in unknown.why_unspellable(CALL)
    assert known.why_unspellable(CALL) is None
    assert '[f(a="x", b=None)]' in known.spell(Want(calls=(CALL,)))


def test_a_file_that_holds_only_the_reply_is_told_the_shape(write):
    given = {"chat_template": write("t.jinja", NO_CALLS), "example_reply": write("e.txt", BOOK)}
    with pytest.raises(UsageError, match=r"e\.txt:1.*with `reply:` and `calls:"):
        one_model(None, {"parser": "p"} | {key: str(path) for key, path in given.items()})


def test_blank_lines_at_the_end_of_a_template_change_no_markup():
    assert derived(TEMPLATE + "\n\n\n").markup == derived(TEMPLATE).markup


def deployed_plan(parser, *templates, chosen=()):
    lines = [
        f"vllm serve m --tool-call-parser {parser}" + f" --chat-template {path}" * bool(path)
        for path in templates
    ]
    none = direct.Settings()
    plan = direct.diff("0.30.0", "0.35.0", none, none, none)
    plan = plan.model_copy(update={"engines": plan.engines[: len(lines)]})
    return deployed.plan_with(plan, list(map(read_serving, lines)), chosen, {})[0]


def test_a_deployments_template_overrules_the_name_of_its_parser(shared):
    def model(parser, template):
        return deployed_plan(parser, public(shared, template)).models[0]

    assert deriving.spell_alike(formats.of(model("glm45", "GLM-4.7")), formats.get("glm47"))
    assert model("glm45", "GLM-4.6").format_data is None
    assert model("glm45", "GLM-4.6").format_notes == ()


def test_the_report_says_when_a_deployments_format_is_only_assumed(write):
    template = write("t.jinja", NO_CALLS)
    line = write("serve.sh", f"vllm serve m --tool-call-parser hermes --chat-template {template}")
    matrix = write("m.yaml", f"engines: [0.35.0]\nmodels: [{{from: {line}}}]")
    for plan in (deployed_plan("hermes", template), load.load(matrix)):
        assert plan.models[0].format_data is None
        assert "the format hermes is assumed" in plan.models[0].format_notes[0]


@pytest.mark.parametrize(
    "text", [TEMPLATE.replace("value | tojson", "value | string | length"), "{% if %}"]
)
def test_a_deployments_template_that_cannot_be_read_never_gets_the_parsers_format(write, text):
    template = write("t.jinja", text)
    with pytest.raises(UsageError, match=r"cannot tell whether .* give --format hermes"):
        deployed_plan("hermes", template)
    assert deployed_plan("hermes", template, chosen=["hermes"]).models[0].format == "hermes"


def test_the_model_writes_as_the_baselines_template_says(write):
    template = write("t.jinja", TEMPLATE)
    dropped, added = (
        deployed_plan("hermes", template, None),
        deployed_plan("hermes", None, template),
    )

    assert "<use>" in formats.of(dropped.models[0]).markup.call
    assert added.models[0].format_data is None
    for plan, has_it in ((dropped, [True, False]), (added, [False, True])):
        assert plan.models[0].chat_template is None
        assert ["--chat-template" in engine.args for engine in plan.engines] == has_it
        assert "assumed to write calls as before" in plan.models[0].format_notes[-1]


def test_the_report_keeps_what_was_not_shown_and_cases_can_name_the_format(tmp_path, write):
    given = {"parser": "p", "chat_template": str(write("t.jinja", TEMPLATE))}
    case = "{id: c, format: p, wants: [{text: a}], expect: {content: a}}"
    selection = Selection(case_files=[write("c.yaml", f"cases: [{case}]")])
    plan = selection.apply(direct.with_model(direct.check("0.31.0", direct.Settings()), (), given))

    def engine(job):
        return Batch(observations=list(map(observe, job.trials)))

    judgement = judge(record(tmp_path / "run", plan, {"0.31.0": engine}))
    assert judgement.verdict == "pass"
    assert any("not tested: text after a call, reasoning" in g.reason for g in judgement.gaps)


def test_the_engine_gets_the_template_that_was_derived_from(tmp_path, write):
    names = ["additional_chat_templates/tool_use.jinja", "tokenizer.json"]
    write(f"model/{names[0]}", TEMPLATE)
    write(f"model/{names[1]}", '{"model": {"vocab": {}}}')
    model = one_model(None, {"parser": "p", "tokenizer": str(tmp_path / "model")})
    assert (users_model(model, formats.of(model)) / names[0]).read_text() == TEMPLATE
