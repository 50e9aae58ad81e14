"""Mistakes in users' files that could otherwise change, unseen, what is tested."""

import json

import pytest

from enginegate import adapters
from enginegate.checks.jobs import jobs
from enginegate.config import direct
from enginegate.config.case_file import read_cases
from enginegate.config.deployment import read_serving
from enginegate.config.from_serving import matrix_text
from enginegate.config.load import load
from enginegate.config.tool_file import read_tools
from enginegate.engines import builds
from enginegate.util import secrets
from enginegate.util.errors import UsageError


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("engines: 0.31.0\nmodels: hermes\nflags: {default: , reasoning: -x}", "would be named"),
        ("engines: http://127.0.0.1:9\nflags: {strict: --x}", "cannot be given the flags"),
    ],
)
def test_a_matrix_whose_cells_would_not_be_what_it_says(write, text, message):
    with pytest.raises(UsageError, match=message):
        jobs(load(write("m.yaml", text)))


def test_a_bare_accuracy_key_runs_the_suite(write):
    assert "accuracy" in load(write("m.yaml", "engines: http://127.0.0.1:9\naccuracy:")).suites


def test_a_misspelled_pin():
    engine = direct.engine("0.31.0", direct.Settings(pin=["xgramar==0.2.3"]))
    with pytest.raises(UsageError, match="Did you mean xgrammar"):
        builds._require_pinned(engine, {"xgrammar": "0.2.7"}, adapters.DEFAULT.project)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"name": "a", "params": {"properties": {}}}, "schema under `params`"),
        ({"tools": [], "tool_choice": {"type": "function", "function": "a"}}, "tool_choice"),
    ],
)
def test_a_tool_file(write, value, message):
    with pytest.raises(UsageError, match=rf"t\.json:1.*{message}"):
        read_tools(write("t.json", json.dumps(value)))


def test_a_yaml_key_that_is_a_number_is_sent_as_text(write):
    (used,) = read_tools(write("t.yaml", "name: a\nparameters: {properties: {404: {}}}"))
    assert list(used.tool.parameters["properties"]) == ["404"]


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("expect: {content: a}, server: {drafts: 3, method: eagel}", "eagle"),
        ("expect: {calls: [{name: a, arguments: '{}'}]}", "not a string"),
    ],
)
def test_a_case_file(write, rest, message):
    with pytest.raises(UsageError, match=message):
        read_cases(write("c.yaml", f"cases: [{{id: a, wants: [{{text: a}}], {rest}}}]"))


def test_a_container_named_vllm_is_read_and_its_secrets_are_left_out():
    line = "docker run --name vllm vllm/vllm-openai:v0.30.0 m --tool-call-parser hermes"
    text, left_out = matrix_text(read_serving(f"""{line} --extra '{{"token": "s3cret"}}'"""), None)
    assert ('"0.30.0"' in text, "s3cret" in text, left_out) == (True, False, ["--extra"])


def test_secrets_inside_values_are_hidden_and_a_name_for_ssh_is_not():
    args = ["--config", '{"token": "s3cret-1", "a": "kept"}', "--hf-token=s3cret-2"]
    env = {"PGPASSWORD": "s3cret-3", "OTHER": "authorization=Bearer s3cret-4"}
    shown = str([secrets.hide_in_args(args), secrets.hide_in_env(env)])
    assert ("s3cret" in shown, "kept" in shown) == (False, True)
    assert "s3cret" not in secrets.scrub("s3cret-1 s3cret-2", secrets.in_args(args))
    assert secrets.scrub("ssh://git@a ssh://u:p@a") == "ssh://git@a ssh://<hidden>@a"
