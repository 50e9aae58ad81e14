"""Every parser of a release, by name."""

import json

import confirming
import pytest
from commands import gate

from enginegate import formats
from enginegate.judge.verdict import judge
from enginegate.store.run import Run

pytestmark = pytest.mark.acceptance
RELEASE = "0.35.0"
# The exit status of those that do not pass. docs/formats.md gives each reason.
NOT_PASSING = {
    **dict.fromkeys(("glm45", "hunyuan_a13b", "phi4_mini_json"), 1),
    **dict.fromkeys(("cohere_command3", "cohere_command4"), 3),
}
NOT_EXERCISED = {"cohere_command3", "cohere_command4", "hunyuan_a13b", "minimax_m2_append_think"}
NAMED_AS_A_PARSER = [n for n in formats.names() if formats.get(n).tool_parser == n and n != "jamba"]


@pytest.mark.parametrize("name", NAMED_AS_A_PARSER)
def test_one_call(tmp_path, name):
    outcome = gate(tmp_path, "check", RELEASE, "--format", name, "--case", "one-call")
    outcome.expect(NOT_PASSING.get(name, 0))


def test_each_reasoning_parser_returns_the_reasoning_and_the_text(tmp_path, write):
    own = {f.thinking.parser: f.name for f in map(formats.get, formats.names()[::-1]) if f.thinking}
    names = sorted({*own, *formats.reasoning_parsers()} - NOT_EXERCISED)
    models = [
        {"label": name, "format": own.get(name, "hermes"), "reasoning_parser": name}
        for name in names
    ]
    write("matrix.yaml", json.dumps({"engines": [RELEASE], "models": models}))
    said = {"reasoning": "The user greets me.", "text": "Good day."}
    case = {"id": "reasons", "server": {"reasoning": True}, "wants": [said]}
    case["expect"] = {"reasoning": said["reasoning"], "content": said["text"]}
    cases = write("cases.yaml", json.dumps({"cases": [case]}))
    outcome = gate(tmp_path, "run", "--cases", cases).expect(0)
    judgement = judge(Run(outcome.out))
    passed = {
        graded.deployment.model.label
        for graded in judgement.graded
        if graded.results and all(each.status == "ok" for each in graded.results.values())
    }
    engine = judgement.run.engine(RELEASE).capabilities
    assert set(engine["reasoning_parsers"]) - passed == NOT_EXERCISED
    assert sorted(engine["tool_parsers"]) == sorted(NAMED_AS_A_PARSER)


def test_the_newlines_of_glm_4_5_are_found_refused(tmp_path):
    outcome = gate(tmp_path, "diff", "0.30.0", RELEASE, "--format", "glm45", "--no-remedy")
    found = outcome.expect(1).findings("regressed")["formats.shapes.one-call.valid-refused"]
    assert "<arg_key>" in json.dumps(found)


def test_a_sample_of_the_findings_holds_without_our_harness(tmp_path):
    outcome = gate(tmp_path, "check", RELEASE, "--format", "all").expect(1)
    judgement = judge(Run(outcome.out))
    trials, every = confirming.sample(judgement, 20), confirming.candidates(judgement)
    assert len(trials) == 20
    for name in (name for name, status in NOT_PASSING.items() if status == 1):
        (one_call,) = (trial for id, trial in every[name].items() if ".one-call." in id)
        trials.append(one_call)
    assert confirming.unconfirmed(judgement, trials, tmp_path) == []
