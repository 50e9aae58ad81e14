"""The API key reaches no output, no output replaces an input, and text stays text."""

import gzip
import json
import os

import pytest
from commands import ENGINEGATE, gate, run
from fake_server import FakeServer, requests_file, slipping
from invented import chat_body

CORE = "Xw7Lm4Tt2Bb8"


def in_an_error(handler, sent):
    handler.reply(400, json.dumps({"error": {"message": f"bad key {sent}"}}).replace("/", "\\/"))


def in_the_text(handler, sent):
    handler.reply(200, chat_body(False, f"Your key is {sent}"))


@pytest.mark.parametrize(
    ("key", "echo"),
    [
        (f"sk-{CORE}\r\n", in_an_error),
        (f"sk-a/{CORE}", in_an_error),
        (f" sk-{CORE}", in_the_text),
        (f"sk-{CORE}\nline 2", in_the_text),
    ],
)
def test_the_key_reaches_no_file_however_it_is_pasted_or_echoed(tmp_path, key, echo):
    requests_file(tmp_path / "r.jsonl", 5)

    def answer(*_):
        return lambda handler: echo(handler, handler.headers["Authorization"].split(" ", 1)[1])

    with FakeServer(answer) as server:
        env = os.environ | {"ENGINEGATE_API_KEY": key}
        outcome = gate(
            tmp_path, "check", server.url, "--requests", "r.jsonl", "--no-remedy", env=env
        )
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    texts = [
        gzip.decompress(p.read_bytes()) if p.suffix == ".gz" else p.read_bytes() for p in files
    ]
    assert (bool(server.asked), outcome.status == 2) == ("line" not in key, "line" in key)
    assert not [text for text in (outcome.text.encode(), *texts) if CORE.encode() in text]


def test_no_output_replaces_an_input(tmp_path, write):
    counts = ("success_count", "finish_tool_calls", "successful_tool_call_count")
    totals = json.dumps(dict.fromkeys(counts, 900) | {"failure_count": 0, "finish_stop": 0})
    inputs = [write("old/summary.json", totals), write("new/summary.json", totals)]
    inputs.append(requests_file(tmp_path / "r.jsonl", 5))
    (tmp_path / "link.jsonl").symlink_to("r.jsonl")
    before = [path.read_bytes() for path in inputs]
    gate(tmp_path, "compare", *inputs[:2], out="new").expect(2)
    with FakeServer(slipping(0)) as server:
        k2vv = [*ENGINEGATE, "k2vv", "r.jsonl", "--base-url", server.url, "--model", "fake"]
        for output in (("--output", "link.jsonl"), ("--summary", "./r.jsonl")):
            assert "is an input" in run([*k2vv, *output], tmp_path).expect(2).text
    assert [path.read_bytes() for path in inputs] == before


def test_an_error_that_quotes_a_file_starts_no_workflow_command(tmp_path, write):
    write("matrix.yaml", "engines: [0.31.0]\nmodels: [hermes]\n")
    schema = {"properties": {"a\n::error::x\r ::error::x\n##[error]x": {"type": 5}}}
    write("t.json", json.dumps([{"name": "f", "parameters": schema}]))
    text = run([*ENGINEGATE, "plan", "--tools", "t.json"], tmp_path).expect(2).text
    assert not [line for line in text.splitlines() if line.lstrip().startswith("::")]
    assert "##[" not in text
