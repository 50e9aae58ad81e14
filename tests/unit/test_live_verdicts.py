"""Verdicts on servers that are broken, or healthy in an unusual way."""

import json
import math
import os
import threading
import time

import pytest
from commands import ENGINEGATE, gate, run
from fake_server import FakeServer, request, requests_file, slipping
from invented import chat_body

from enginegate.client import transport

ACCURACY = ("--suite", "accuracy", "--requests", "r.jsonl", "--no-remedy")
GOOD = slipping(0)


def matrix(url):
    return f"engines: [{url}]\nsuites: [accuracy]\naccuracy: {{requests: r.jsonl}}\n"


@pytest.mark.parametrize("answer", ["{}", "<html>", chat_body(False), 500, 400])
def test_two_servers_that_are_broken_alike_give_no_verdict(tmp_path, answer):
    with FakeServer(lambda *_: answer) as old, FakeServer(lambda *_: answer) as new:
        gate(tmp_path, "diff", old.url, new.url, "--no-remedy", "-n", "1").expect(3)


def test_a_model_that_says_nothing_to_one_kind_of_request_is_not_said_to_get_errors(tmp_path):
    def answer(number, body):
        return chat_body(body.get("stream"), "" if body.get("tool_choice") == "none" else "Hi.")

    with FakeServer(answer) as old, FakeServer(answer) as new:
        options = ("--suite", "enforcement", "--no-remedy", "-n", "1")
        text = " ".join(gate(tmp_path, "diff", old.url, new.url, *options).expect(3).text.split())
    assert "`tool_choice: none` got an error or an empty reply." in text


def test_one_new_500_among_many_good_replies_is_a_regression(tmp_path):
    requests_file(tmp_path / "r.jsonl", 400)
    with FakeServer(GOOD) as old, FakeServer(lambda n, b: 500 if n == 7 else GOOD(n, b)) as new:
        outcome = gate(tmp_path, "diff", old.url, new.url, *ACCURACY, "--no-early-stop", "-n", "1")
    assert outcome.expect(1).findings()["accuracy.server-error"]["cases"] == ["request-8"]


@pytest.mark.parametrize(("slipping_below", "status"), [(100, 0), (300, 1)])
def test_an_acceptance_covers_only_its_own_requests(tmp_path, write, slipping_below, status):
    lines = (request(n, id=f"{'legacy' if n < 100 else 'pay'}-{n}") for n in range(300))
    write("r.jsonl", "".join(json.dumps(line) + "\n" for line in lines))

    def worse(number, body):
        return slipping(2 if number < slipping_below else 0)(number, body)

    with FakeServer(GOOD) as old, FakeServer(worse) as new:
        settings = {
            "engines": [{"source": old.url, "label": "old"}, {"source": new.url, "label": "new"}],
            "baseline": "old",
            "suites": ["accuracy"],
            "accuracy": {"requests": "r.jsonl"},
            "accept": [{"id": "accuracy.usable-rate", "reason": "Retired.", "cases": ["legacy-*"]}],
        }
        write("matrix.yaml", json.dumps(settings))
        outcome = gate(tmp_path, "run", "--no-early-stop", "--no-remedy", "-n", "1").expect(status)
    cases = outcome.findings()["accuracy.usable-rate"]["cases"]
    assert {case.partition("-")[0] for case in cases} == {"pay" if status else "legacy"}
    assert "did not occur" not in outcome.text


def test_a_snapshot_of_a_run_that_mostly_failed_passes_no_gate(tmp_path, write):
    requests_file(tmp_path / "r.jsonl", 200)
    with FakeServer(lambda n, body: 400 if n % 10 else GOOD(n, body)) as server:
        write("matrix.yaml", matrix(server.url))
        gate(tmp_path, "run", "--no-remedy").expect(1)
        run([*ENGINEGATE, "approve", "out"], tmp_path)
        gate(tmp_path, "run", "--no-remedy", out="again").expect(3)


def test_a_baseline_alone_with_no_snapshot_passes_no_gate(tmp_path, write):
    requests_file(tmp_path / "r.jsonl", 150)
    with FakeServer(GOOD) as server:
        write("matrix.yaml", matrix(f"{{source: '{server.url}', label: a}}") + "baseline: a\n")
        assert "no snapshot" in " ".join(gate(tmp_path, "run").expect(3).text.split())


def test_the_verifiers_rows_may_share_an_index_and_bad_lines_are_no_pass(tmp_path, write):
    requests_file(tmp_path / "r.jsonl", 150)
    with FakeServer(GOOD) as server:
        k2vv = [*ENGINEGATE, "k2vv", "--base-url", server.url, "--model", "fake"]
        run([*k2vv, "r.jsonl", "--output", "old.jsonl"], tmp_path).expect(0)
        write("bad.jsonl", (tmp_path / "r.jsonl").read_text() + '{"oops":\n' * 500)
        run([*k2vv, "bad.jsonl", "--output", "x.jsonl"], tmp_path).expect(3)
    rows = map(json.loads, (tmp_path / "old.jsonl").read_text().splitlines())
    write("one.jsonl", "".join(json.dumps(row | {"data_index": 1}) + "\n" for row in rows))
    found = gate(tmp_path, "compare", "old.jsonl", "one.jsonl").expect(0).summary["accuracy"]
    assert [each["requests"] for each in found] == [150, 150]


def test_hiding_a_secret_changes_no_reply_before_it_is_judged(tmp_path):
    requests_file(tmp_path / "r.jsonl", 150)
    env = os.environ | {"LOG_KEY": "message", "DB_PASSWORD": "set_unit"}
    with FakeServer(GOOD) as server:
        gate(tmp_path, "check", server.url, *ACCURACY, env=env).expect(0)


def test_a_whole_reply_counts_though_its_socket_lingers(tmp_path):
    requests_file(tmp_path / "r.jsonl", 150, stream=True)

    def lingering(number, body):
        def send(handler):
            handler.send_response(200)
            handler.end_headers()
            handler.wfile.write(GOOD(number, body).encode())
            threading.Event().wait(0 if number % 50 else 30)

        return send

    with FakeServer(lingering) as server:
        gate(tmp_path, "check", server.url, *ACCURACY, "--timeout", "10").expect(0)


def test_the_time_out_covers_headers_that_trickle(tmp_path):
    requests_file(tmp_path / "r.jsonl", 1)
    finished = []

    def trickle(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n")
        for _ in range(100):
            handler.wfile.write(b"X-Wait: 1\r\n")
            threading.Event().wait(0.2)
        finished.append(True)

    with FakeServer(lambda *_: trickle) as server:
        outcome = gate(tmp_path, "check", server.url, *ACCURACY, "--timeout", "1")
    assert (outcome.status != 0, finished) == (True, [])


def test_a_base_url_need_not_end_in_v1_or_list_models_and_retry_after_is_kept(tmp_path):
    requests_file(tmp_path / "r.jsonl", 150)
    paths, open_at = set(), []

    def gateway(number, body):
        def send(handler):
            paths.add(handler.path)
            open_at[:] = open_at or [time.monotonic() + 3]
            if handler.path != "/v1/openai/chat/completions":
                handler.reply(404, "{}")
            elif (left := open_at[0] - time.monotonic()) > 0:
                handler.reply(429, "{}", headers={"Retry-After": str(math.ceil(left))})
            else:
                handler.reply(200, GOOD(number, body))

        return send

    with FakeServer(gateway) as server:
        server.lists_models = False
        where = ("--base-url", f"{server.url}/v1/openai", "--model", "fake", "--retries", "1")
        run([*ENGINEGATE, "k2vv", "r.jsonl", *where], tmp_path).expect(0)
    assert json.loads((tmp_path / "summary.json").read_bytes())["success_count"] == 150


def test_requests_go_through_the_users_proxy(monkeypatch):
    with FakeServer(lambda *_: lambda handler: handler.reply(200, handler.path)) as proxy:
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        url = "http://engine.invalid/v1/chat/completions"
        assert transport.post(url, request(1), {}, 10).body == url


@pytest.mark.parametrize(
    ("fate", "status"),
    [
        (307, 1),
        (lambda handler: handler.reply(200, '{"choices"', missing=99), 1),
        (lambda handler: threading.Event().wait(8), 3),
    ],
)
def test_no_rate_excuses_a_reply_that_never_came(tmp_path, fate, status):
    requests_file(tmp_path / "r.jsonl", 300)
    with FakeServer(lambda number, body: fate if number == 7 else GOOD(number, body)) as server:
        gate(tmp_path, "check", server.url, *ACCURACY, "--timeout", "4").expect(status)
