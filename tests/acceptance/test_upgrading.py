"""From a deployment and its traffic to one decision, on real releases."""

import json
import os

import pytest
from commands import ENGINEGATE, gate, run

pytestmark = pytest.mark.acceptance
UPGRADE = ("diff", "0.30.0", "0.35.0")
LOST = "enforcement.arguments-unconstrained"
BRIEF = {name: value for name, value in os.environ.items() if name != "ENGINEGATE_VERBOSE"}
SCHEMA = {
    "type": "object",
    "required": ["status"],
    "properties": {"status": {"type": "string", "enum": ["open", "closed"]}},
}
REQUIRED = {
    "messages": [{"role": "user", "content": "Close it."}],
    "tools": [{"type": "function", "function": {"name": "set_status", "parameters": SCHEMA}}],
    "tool_choice": "required",
}
DEPLOYMENTS = {
    "compose-with-a-wrapper.yaml": "--tool-call-parser gemma4",
    "compose-with-variables.yaml": '{"temperature":0.8}',
    "kubernetes.yaml": "--max-num-seqs=64",
    "kustomize-patch.yaml": "--reasoning-parser=nemotron_v3",
    "production-stack-values.yaml": "--max-num-seqs 64",
    "serve-config.yaml": "--enable-prefix-caching",
}


@pytest.mark.parametrize("name", DEPLOYMENTS)
def test_each_deployment_reaches_the_engine(tmp_path, shared, name):
    file = shared / "deployments" / name
    run([*ENGINEGATE, "init", "--from", file, "--engine", "0.30.0"], tmp_path).expect(0)
    square = ("--suite", "enforcement", "--case", "auto-strict-true")
    outcome = gate(tmp_path, "diff", "0.30.0", "0.31.0", "--from", file, *square).expect(0)
    for engine in outcome.summary["engines"]:
        (command,) = engine["commands"].values()
        assert DEPLOYMENTS[name] in " ".join(command)


def test_a_lost_flag_is_named_first(tmp_path):
    flag = ("--format", "hermes", "--args", "--max-num-partial-prefills 1")
    outcome = gate(tmp_path, "diff", "0.25.0", "0.30.0", *flag, env=BRIEF).expect(1)
    assert next(iter(outcome.findings())) == "startup.max-num-partial-prefills"
    screen = outcome.text[outcome.text.index("REGRESSED") :].splitlines()
    assert "--max-num-partial-prefills" in screen[1]
    assert len(screen) <= 30
    assert "max-num-partial-prefills" in (outcome.out / "summary.md").read_text().split("To do")[1]


def test_a_flag_that_would_damage_their_tools_is_not_advised(tmp_path, shared):
    tools = ("--format", "qwen3_coder", "--tools", shared / "traffic/agent-tools.json")
    lost = gate(tmp_path, *UPGRADE, *tools).expect(1).findings()[LOST]
    remedy = lost["remedy"]
    assert remedy["args"] == ["--tool-strict-level", "parameter"]
    assert (lost["affects_your_traffic"], remedy["advised"]) == (False, False)
    assert "write_todos" in remedy["why_not"]


def test_the_same_flag_is_advised_for_required_calls(tmp_path, write):
    log = write("log.jsonl", f"{json.dumps(REQUIRED)}\n" * 3)
    outcome = gate(tmp_path, *UPGRADE, "--format", "qwen3_coder", "--tools", log).expect(1)
    lost = outcome.findings()[LOST]
    assert (lost["affects_your_traffic"], lost["affected"]["requests"]) == (True, 3)
    assert (lost["remedy"]["advised"], lost["remedy"]["args"][0]) == (True, "--tool-strict-level")


def test_a_warm_cache_is_not_taken_for_a_remedy(tmp_path):
    group = ("--format", "qwen3_coder", "--suite", "contract", "--case", "combinations")
    outcome = gate(tmp_path, *UPGRADE, *group, "--args=--enable-prompt-tokens-details").expect(1)
    assert outcome.findings()["contract.reply.usage.input_tokens"]["remedy"] is None


def test_what_a_forks_patch_forgave_is_lost_unless_a_grammar_prevents_it(tmp_path, shared):
    patch = shared / "deployments/quoted-parameter-names.patch"
    move = (*UPGRADE, "--baseline-patch", patch, "--suite", "formats", "--case", "*-name")
    line = "vllm serve m --enable-auto-tool-choice --tool-call-parser qwen3_coder"
    outcome = gate(tmp_path, *move, "--from", line, "--no-remedy").expect(1)
    assert list(outcome.findings("regressed")) == ["formats.slip-not-forgiven"]
    assert "vllm/parser/qwen3.py" in outcome.summary["notices"][0]
    gate(tmp_path, *move, "--from", f"{line} --tool-strict-level parameter").expect(0)
