"""Ordinary tests with the `engine` fixture, run in an empty folder as a user would."""

import os
import re
import sys

import pytest
from commands import ROOT, gate, run
from fake_server import FakeServer
from manual import blocks

PYTEST = [sys.executable, "-m", "pytest", "-p", "enginegate.plugin", "-rA"]
CLIENTS = """
import anthropic, openai, pytest
from enginegate import Call, Want

pytestmark = pytest.mark.enginegate("0.31.0", format="hermes")
SCHEMA = {"type": "object", "properties": {"unit": {"enum": ["c", "f"]}}, "required": ["unit"]}
ASK = [{"role": "user", "content": "Go."}]


def wants(*units):
    return [Want(calls=[Call(name="f", arguments={"unit": unit})]) for unit in units]


@pytest.mark.parametrize("stream", [False, True])
def test_openai(engine, stream):
    client = openai.OpenAI(base_url=f"{engine.url}/v1", api_key="x")
    for text in ("One.", "Two."):
        engine.will_say(Want(text=text))
    client.models.list()
    reply = client.chat.completions.create(model=engine.model, messages=ASK, stream=stream)
    parts = [c.choices[0].delta for c in reply] if stream else [reply.choices[0].message]
    assert "".join(part.content or "" for part in parts) == "One."
    assert client.responses.create(model=engine.model, input="Go.").output_text == "Two."


@pytest.mark.parametrize("stream", [False, True])
def test_anthropic(engine, stream):
    client = anthropic.Anthropic(base_url=engine.url, api_key="x")
    engine.will_say(*wants("kelvin", "f"))
    tools = [{"name": "f", "input_schema": SCHEMA, "strict": True}]
    asked = dict(model=engine.model, messages=ASK, max_tokens=200, tools=tools)
    if stream:
        with client.messages.stream(**asked, tool_choice={"type": "any"}) as events:
            message = events.get_final_message()
    else:
        message = client.messages.create(**asked, tool_choice={"type": "any"})
    assert [block.input for block in message.content if block.type == "tool_use"] == [{"unit": "f"}]


@pytest.mark.enginegate("0.31.0", format="hermes", args="--served-model-name support help")
def test_the_deployments_own_model_name(engine):
    client = openai.OpenAI(base_url=f"{engine.url}/v1", api_key="x")
    engine.will_say(Want(text="Yes."))
    assert client.responses.create(model="help", input="Go.").output_text == "Yes."
    with pytest.raises(openai.NotFoundError):
        client.chat.completions.create(model="another", messages=ASK)


def test_a_script_that_is_not_used(engine):
    engine.will_say(Want(text="Left over."))


def test_a_request_with_no_script(engine):
    client = openai.OpenAI(base_url=f"{engine.url}/v1", api_key="x")
    reply = client.chat.completions.create(model=engine.model, messages=ASK)
    assert "held no script" in reply.choices[0].message.content


def test_that_kills_the_engine(engine):
    engine._session.server.stop()


def test_after_a_death(engine):
    assert openai.OpenAI(base_url=f"{engine.url}/v1", api_key="x").models.list().data
"""


def outcomes(text):
    return {
        name: word for word, name in re.findall(r"^(PASSED|FAILED|ERROR) \S+::(\S+)", text, re.M)
    }


@pytest.fixture
def documented():
    return blocks(ROOT / "docs/testing.md", "python")[0]


@pytest.mark.engine
def test_the_documented_test_passes_on_0_30_and_fails_its_assertion_on_0_31(
    tmp_path, write, documented
):
    write("test_agent.py", documented)
    text = run([*PYTEST, "-n", "2"], tmp_path).expect(1).text
    assert outcomes(text) == {
        "test_a_forced_call_keeps_to_its_enum[0.30.0-hermes]": "PASSED",
        "test_a_forced_call_keeps_to_its_enum[0.31.0-hermes]": "FAILED",
    }
    assert "AssertionError: assert {'unit': 'kelvin'} == {'unit': 'c'}" in text


@pytest.mark.engine
def test_unmodified_clients_get_the_scripted_replies(tmp_path, write):
    write("test_clients.py", CLIENTS)
    text = run(PYTEST, tmp_path).expect(1).text
    found = outcomes(text)
    assert found.pop("test_that_kills_the_engine[0.31.0-hermes]") == "FAILED"
    assert list(found.values()) == ["PASSED"] * 8
    assert "The engine died during this test." in text
    assert "Unused replies: 1" in text


@pytest.mark.engine
def test_an_unmarked_test_runs_on_the_matrix_and_its_failure_fails_the_gate(
    tmp_path, write, documented
):
    write("matrix.yaml", "engines: [0.31.0]\nmodels: [hermes]\nsuites: [enforcement]\n")
    write("test_agent.py", re.sub(r"@pytest.mark.enginegate.*\n", "", documented))
    write("test_engines.py", "from enginegate import bundled_checks\ntest_all = bundled_checks()")
    text = run([*PYTEST, "--gate-case", "auto-strict-true"], tmp_path).expect(1).text
    assert outcomes(text)["test_a_forced_call_keeps_to_its_enum[0.31.0-hermes]"] == "FAILED"
    assert "PASS  0.31.0" in text


@pytest.mark.engine
def test_the_example_format_of_release_0_1_runs_unchanged(tmp_path, write):
    write("site/longcat_format.py", (ROOT / "tests/released/longcat_format.txt").read_text())
    write("site/longcat-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: longcat\nVersion: 1\n")
    write(
        "site/longcat-1.dist-info/entry_points.txt",
        "[enginegate.formats]\nlongcat = longcat_format:LONGCAT\n",
    )
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    outcome = gate(
        tmp_path, "check", "0.35.0", "--format", "longcat", "--case", "one-call", env=env
    )
    assert (outcome.expect(0).summary["verdict"], outcome.summary["requests"]) == ("pass", 2)


@pytest.mark.parametrize(
    ("mark", "message"),
    [
        ("", "The `engine` fixture needs an engine"),
        ('("0.31.0")', "give engines and a format"),
        ('("0.31.0", format="hermse")', "Did you mean 'hermes'"),
        ('("0.31.0", format="hermes", arg="--x")', "Did you mean 'args'"),
        ('("0.3", format="hermes")', "older than"),
    ],
)
def test_a_wrong_or_missing_mark_is_an_error_with_its_cure(tmp_path, write, mark, message):
    decorator = mark and f"@pytest.mark.enginegate{mark}"
    write("test_a.py", f"import pytest\n{decorator}\ndef test_a(engine): pass\n")
    assert message in run(PYTEST, tmp_path).expect(2).text


def test_a_projects_own_engine_fixture_is_left_alone(tmp_path, write):
    write("conftest.py", "import pytest\n@pytest.fixture\ndef engine(): return 7\n")
    write("test_a.py", "def test_a(engine): assert engine == 7\n")
    assert outcomes(run(PYTEST, tmp_path).expect(0).text) == {"test_a": "PASSED"}


def test_a_mark_that_would_be_ignored_fails_the_test(tmp_path, write):
    write("conftest.py", "import pytest\n@pytest.fixture\ndef engine(): return 7\n")
    write(
        "test_a.py",
        "import pytest\nMARK = pytest.mark.enginegate('0.31.0', format='hermes')\n"
        "@MARK\ndef test_a(engine): pass\n"
        "@pytest.mark.parametrize('n', [pytest.param(1, marks=MARK)])\ndef test_b(n): pass\n",
    )
    text = run(PYTEST, tmp_path).expect(1).text
    assert outcomes(text) == {"test_a": "FAILED", "test_b[1]": "FAILED"}
    assert "hides enginegate's" in text


@pytest.mark.parametrize(
    ("marked", "option"), [(True, "--gate-matrix=matrix.yaml"), (False, "--gate-demand=arguments")]
)
def test_a_gate_option_that_no_selected_test_obeys_is_refused(tmp_path, write, marked, option):
    write("matrix.yaml", "engines: [0.31.0]\nmodels: [hermes]\n")
    mark = "@pytest.mark.enginegate('0.30.0', format='hermes')" * marked
    write("test_a.py", f"import pytest\n{mark}\ndef test_a(engine): pass\n")
    assert "no test of the matrix is selected" in run([*PYTEST, option], tmp_path).expect(2).text


def test_the_death_of_a_server_at_a_url_fails_the_test(tmp_path, write):
    source = """
import pytest, urllib.request

@pytest.mark.enginegate("URL", format="hermes")
def test_stops_it(engine):
    urllib.request.urlopen(engine.url + "/v1/chat/completions", b'{"messages": [{"content": ""}]}')
"""

    def stop(number, body):
        server.up = False
        return "{}"

    with FakeServer(stop) as server:
        write("test_it.py", source.replace("URL", server.url))
        assert "The engine died during this test." in run(PYTEST, tmp_path).expect(1).text
