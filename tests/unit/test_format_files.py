"""Formats by name and as files, and the reasoning parser that goes with one."""

import pytest
from invented import NOTHING, check_plan, observe, record

from enginegate import Server, adapters, formats
from enginegate.config import direct, load, own_format
from enginegate.config.models import one_model
from enginegate.config.selection import Selection
from enginegate.judge.verdict import judge
from enginegate.model.cases import Call, Want
from enginegate.model.cell import Cell
from enginegate.model.records import Batch
from enginegate.util.errors import UsageError

CALL = "{call: <c>$name$arguments</c>}"


@pytest.mark.parametrize("name", formats.names())
def test_a_printed_format_reads_back_the_same(write, name):
    printed = own_format.as_yaml(formats.as_data(formats.get(name)))
    format, ours = formats.read(write("f.yaml", printed)), formats.get(name)
    want = Want(text="a", reasoning="b", calls=(Call(name="f", arguments={"k": [None]}),))
    assert (type(format), format.markup, format.thinking) == (
        type(ours),
        ours.markup,
        ours.thinking,
    )
    assert format.spellings(want) == ours.spellings(want)
    assert set(format.markers) == set(ours.markers)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[]", ":1:1: a format is a mapping"),
        ("name: a\nextends: herms", ":2:1: unknown format 'herms'.*hermes"),
        ("extends: hermes\nmarkup:\n  cal: x", ":3:3: unknown key 'cal'.*call"),
        ("extends: hermes\nmarkup:\n  call: $name", r":3:3: .*must have \$arguments, \$name"),
        ("extends: hermes\nmarkup:\n  keys: '['", ":3:3: keys is not a regular expression"),
        ("extends: hermes\nclosers: [</fn>]", ":2:1: '</fn>' is not in the markup"),
        ("extends: hermes\nmarkup:\n  literals: {'True': x}", ":3:.*unknown literal 'True'"),
        ("extends: gemma4\nmarkup:\n  notation: {comma: ;}", ":3:3: the code of gemma4 does not"),
        ("extends: hermes\none_call: 7", ":2:1: one_call"),
        ("extends: hermes\nname: ../a", ":2:1: a name has only"),
        (f"name: a\nmarkup: {CALL}", "'turns' is missing"),
    ],
)
def test_a_mistake_in_a_file_is_located(write, text, message):
    with pytest.raises(UsageError, match=message):
        formats.read(write("f.yaml", text))


def test_a_file_may_change_part_of_a_format(write):
    file = str(write("f.yaml", f"name: mine\nextends: hermes\nmarkup: {CALL}"))
    plan = direct.with_model(direct.check("0.35.0", NOTHING), [file], {})
    (model,) = Selection(formats=[file]).apply(plan).models
    format = formats.of(model)
    assert (model.label, format.spell(Want(calls=(Call(name="f"),)))) == ("mine", "<c>f{}</c>")
    assert set(format.markers) == {"<c>", "</c>", "<think>", "</think>"}


def test_the_default_formats_stay_and_all_is_every_one(write):
    def planned(*chosen):
        plan = direct.with_model(direct.check("0.35.0", NOTHING), chosen, {})
        return [model.format for model in Selection(formats=chosen).apply(plan).models]

    assert planned() == [each.name for each in formats.BUILT_IN]
    assert planned("all") == formats.names()
    assert planned("granite,hermes") == ["hermes", "granite"]
    matrix = load.load(write("m.yaml", "engines: [0.35.0]\nmodels: [all]"))
    assert [model.label for model in matrix.models] == formats.names()


def test_a_reasoning_parser_brings_its_own_markup():
    model = one_model("llama3_json", {"reasoning_parser": "seed_oss"})
    format = formats.of(model)
    assert format.spell(Want(reasoning="r", text="t")) == "<seed:think>r</seed:think>\nt"
    assert (model.reasoning, "</seed:think>" in format.markers) == (True, True)
    with pytest.raises(UsageError, match="markup of the reasoning parser 'odd' is unknown"):
        one_model("llama3_json", {"reasoning_parser": "odd"})


@pytest.mark.parametrize(
    ("name", "arguments", "spelled"),
    [
        ("pythonic", {"a": [True, None], "b": "é"}, '[f(a=[True, None], b="é")]'),
        ("qwen3_5", {"a": True, "b": [True]}, "\nTrue\n</parameter>\n<parameter=b>\n[true]\n"),
        ("minicpm5", {"a": "<"}, '<param name="a"><![CDATA[<]]></param>'),
        ("minimax_m3", {"a": [{"b": 1}]}, "<a><item><b>1</b></item></a>"),
    ],
)
def test_values_are_written_in_the_formats_notation(name, arguments, spelled):
    text = formats.get(name).spell(Want(calls=(Call(name="f", arguments=arguments),)))
    assert spelled in text.replace("]<]minimax[>[", "")


@pytest.mark.parametrize(("name", "verdict"), [("pythonic", "inconclusive"), ("xlam", "regressed")])
def test_what_a_format_cannot_write_is_not_judged(tmp_path, write, name, verdict):
    call = "{calls: [{name: get-it, arguments: {}}]}"
    cases = write(
        "c.yaml", f"cases:\n- {{id: c, tools: [{{name: get-it}}], wants: [{call}], expect: {call}}}"
    )
    plan = direct.with_model(check_plan(case_files=[cases]), [name], {})
    plan = Selection(formats=[name], case_files=[cases]).apply(plan)

    def losing_every_call(job):
        lost = (observe(case.but(wants=(Want(text="x"),))) for case in job.trials)
        pairs = zip(lost, job.trials, strict=True)
        return Batch(observations=[each.model_copy(update={"case": case}) for each, case in pairs])

    assert judge(record(tmp_path / "run", plan, {"0.31.0": losing_every_call})).verdict == verdict


def test_a_file_keeps_the_parser_that_it_extends_and_gets_its_reasoning_tokens(write):
    text = "name: mine\nextends: qwen3_5\nthinking: {opening: <t>, closing: </t>}"
    format = formats.read(write("f.yaml", text))
    assert (format.tool_parser, {"<t>", "</t>"} <= set(format.markers)) == ("qwen3_coder", True)


def test_a_files_parser_is_never_skipped_as_absent(write):
    model = one_model(str(write("f.yaml", "extends: hermes\nparser: hermez")), {})
    plan = check_plan().model_copy(update={"models": (model,)})
    cell = Cell(plan.deployments()[0], Server())
    assert adapters.DEFAULT.lacking(cell, {"tool_parsers": [], "reasoning_parsers": []}) is None


def test_all_does_not_quietly_stand_for_a_matrixs_formats(write):
    with pytest.raises(UsageError, match=r"models: \[all\]"):
        Selection(formats=["all"]).apply(load.load(write("m.yaml", "engines: [0.35.0]")))
