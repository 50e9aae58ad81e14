"""Whole accuracy runs, against servers that go wrong on demand."""

import json
import subprocess
import threading
from collections import Counter

import pytest
from commands import ENGINEGATE, gate, run, wait_for
from enginegate.suites.accuracy.rows import read_rows
from fake_server import FakeServer, requests_file, slipping
from invented import chat_body

SUITE = ("--suite", "accuracy", "--requests", "r.jsonl")


def rows(folder):
    return [row for path in folder.glob("record/rows/*") for row in read_rows(path)]


def test_a_drop_is_proven_early_and_sorted_by_cause(tmp_path):
    requests_file(tmp_path / "r.jsonl", 3000, stream=True)
    with FakeServer(slipping(0)) as old, FakeServer(slipping(10)) as new:
        outcome = gate(tmp_path, "diff", old.url, new.url, *SUITE, "-n", "2").expect(1)
    assert list(outcome.findings()) == ["accuracy.usable-rate"]
    before, after = outcome.summary["accuracy"]
    assert before["schema_valid"] == before["triggered"] == before["requests"]
    assert after["failures_by_tool"] == {"set_unit": {"enum": after["failures"]["enum"]}}
    assert after["comparison"]["trigger_similarity"]["f1"] == 1
    assert after["comparison"]["stopped_early"]
    assert min(len(old.asked), len(new.asked)) < 400
    again = run([*ENGINEGATE, "report", "out"], tmp_path).expect(1)
    assert again.summary["accuracy"] == [before, after]


@pytest.mark.parametrize(("count", "status"), [(30, 3), (400, 0)])
def test_no_change_passes_only_on_enough_requests(tmp_path, count, status):
    requests_file(tmp_path / "r.jsonl", count)
    with FakeServer(slipping(20)) as old, FakeServer(slipping(20)) as new:
        outcome = gate(tmp_path, "diff", old.url, new.url, *SUITE, "-n", "1").expect(status)
    assert ("would settle it" if status else "is not excluded") in " ".join(outcome.text.split())


def test_an_engine_that_stops_calling_does_not_score_better(tmp_path):
    requests_file(tmp_path / "r.jsonl", 200)

    def shy(number, body):
        return slipping(0)(number, body) if number % 3 else chat_body(False, text="Sure.")

    with FakeServer(slipping(0)) as old, FakeServer(shy) as new:
        outcome = gate(tmp_path, "diff", old.url, new.url, *SUITE, "-n", "1").expect(1)
    assert list(outcome.findings()) == ["accuracy.fewer-calls"]
    assert outcome.summary["accuracy"][1]["rates"]["schema_accuracy"]["value"] == 1


def test_one_invalid_call_under_strict_is_a_finding(tmp_path):
    path = requests_file(tmp_path / "r.jsonl", 200)
    path.write_text(path.read_text().replace('"name"', '"strict": true, "name"'))
    with FakeServer(slipping(1000)) as server:
        outcome = gate(tmp_path, "check", server.url, *SUITE).expect(1)
    assert outcome.findings()["accuracy.invalid-admitted"]["cases"] == ["request-1"]


def test_a_run_killed_half_way_and_resumed_has_each_request_once(tmp_path):
    requests_file(tmp_path / "r.jsonl", 200)
    release = threading.Event()

    def stalling(number, body):
        if len(server.asked) > 200:
            release.wait(60)
        return slipping(0)(number, body)

    with FakeServer(stalling) as server:
        command = ("check", server.url, *SUITE, "--repeats", "2")
        process = subprocess.Popen([*ENGINEGATE, *command, "--out", "out"], cwd=tmp_path)
        wait_for(lambda: len(rows(tmp_path / "out")) >= 190, 120)
        process.kill()
        process.wait()
        release.set()
        (file,) = (tmp_path / "out").glob("record/rows/*")
        file.write_bytes(file.read_bytes()[:-40])
        kept = len(rows(tmp_path / "out"))

        assert "--resume" in gate(tmp_path, *command).expect(2).text
        asked = len(server.asked)  # by now the server has read all that the killed run sent
        other = gate(tmp_path, *command, "--resume", "--temperature", "1").expect(2)
        assert "sampling settings" in other.text
        server.version = "2"
        assert "another engine" in gate(tmp_path, *command, "--resume").expect(2).text
        server.version = "1"
        outcome = gate(tmp_path, *command, "--resume").expect(0)
    assert len(server.asked) - asked == 400 - kept
    assert Counter((row.number, row.repeat) for row in rows(outcome.out)) == {
        (number, repeat): 1 for number in range(1, 201) for repeat in (0, 1)
    }
    assert outcome.summary["accuracy"][0]["requests"] == 400


def never_stopping(handler):
    handler.send_response(200)
    handler.end_headers()
    for _ in range(3000):
        handler.wfile.write(b'data: {"choices": [{"index": 0, "delta": {"content": "a"}}]}\n\n')
        threading.Event().wait(0.02)
    handler.wfile.write(slipping(0)(0, {"stream": True}).encode())


def test_retries_are_counted_and_a_broken_reply_is_not_retried(tmp_path):
    requests_file(tmp_path / "r.jsonl", 40, stream=True)

    def troubled(number, body):
        whole = slipping(0)(number, body)
        faults = {
            0: 429 if server.asked.count(0) < 3 else whole,
            1: lambda handler: handler.reply(200, whole[:30], missing=99),
            2: "<html>garbage</html>",
            3: lambda handler: threading.Event().wait(5),
            4: never_stopping,
        }
        return faults.get(number, whole)

    with FakeServer(troubled) as server:
        (found,) = gate(tmp_path, "check", server.url, *SUITE, "--timeout", "2").summary["accuracy"]
    assert (found["requests"], found["usable"], found["retries"]) == (40, 36, 2)
    assert [server.asked.count(number) for number in range(5)] == [3, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("fate", "said"), [(503, "died in mid-run"), (502, "HTTP 502"), (429, "HTTP 429")]
)
def test_a_dead_or_ever_busy_server_gives_no_verdict_and_keeps_the_rows(tmp_path, fate, said):
    requests_file(tmp_path / "r.jsonl", 200)

    def ending(number, body):
        if len(server.asked) <= 50:
            return slipping(0)(number, body)
        server.up = fate != 503
        return fate

    with FakeServer(ending) as server:
        outcome = gate(tmp_path, "check", server.url, *SUITE, "--retries", "1").expect(3)
    assert said in " ".join(outcome.text.split())
    assert outcome.findings() == {}
    assert 40 <= len(rows(outcome.out)) <= 50


def test_the_verifiers_command_line_and_files_work_in_place(tmp_path):
    requests_file(tmp_path / "r.jsonl", 200)
    for name, one_in in (("old", 0), ("new", 10)):
        with FakeServer(slipping(one_in)) as server:
            files = ("--output", f"{name}.jsonl", "--summary", f"{name}.json")
            where = ("--base-url", f"{server.url}/v1", "--model", "fake", "--api-key", "sk-secret1")
            run([*ENGINEGATE, "k2vv", "r.jsonl", *where, *files], tmp_path)
    totals = json.loads((tmp_path / "new.json").read_bytes())
    assert (totals["finish_tool_calls"], totals["successful_tool_call_count"]) == (200, 180)
    results = list(map(json.loads, (tmp_path / "new.jsonl").read_text().splitlines()))
    assert [each["data_index"] for each in results] == list(range(1, 201))
    assert [each["tool_calls_valid"] for each in results[:2]] == [False, True]
    assert not [p for p in tmp_path.rglob("*") if p.is_file() and b"sk-secret1" in p.read_bytes()]
    for old, new in (("old.jsonl", "new.jsonl"), ("old.json", "new.json")):
        found = gate(tmp_path, "compare", old, new).expect(1).summary["accuracy"]
        assert [each["schema_valid"] for each in found] == [200, 180]
    gate(tmp_path, "compare", "old.jsonl", "new.jsonl.run").expect(1)
    few = "".join((tmp_path / "old.jsonl").read_text().splitlines(keepends=True)[:150])
    (tmp_path / "few.jsonl").write_text(few)
    assert (
        "50 requests have no reply"
        in gate(tmp_path, "compare", "old.jsonl", "few.jsonl").expect(3).text
    )
    run(
        [*ENGINEGATE, "k2vv", "r.jsonl", *where, "--output", "few.jsonl", "--incremental"], tmp_path
    ).expect(2)
    assert (tmp_path / "few.jsonl").read_text() == few


def test_a_later_run_is_compared_with_the_approved_one(tmp_path, write):
    requests_file(tmp_path / "r.jsonl", 200)
    with FakeServer(slipping(0)) as server:
        matrix = f"engines: [{server.url}]\nsuites: [accuracy]\naccuracy: {{requests: r.jsonl}}\n"
        write("matrix.yaml", matrix)
        gate(tmp_path, "run").expect(0)
        run([*ENGINEGATE, "approve", "out"], tmp_path).expect(0)
        server.answer = slipping(10)
        (found,) = gate(tmp_path, "run").expect(1).summary["accuracy"]
    assert found["comparison"]["against"] == "the snapshot"
