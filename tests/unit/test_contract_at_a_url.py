"""The contract suite from outside, on servers that change what a real one would not on demand."""

import json

import pytest
from commands import gate
from fake_server import FakeServer, Handler

KEY = "sk-not-to-be-recorded"


class AnyBody(Handler):
    def do_POST(self):
        sent = self.rfile.read(int(self.headers["Content-Length"]))
        if self.server.drops and sent == b"[]":
            self.close_connection = True
            return None
        if self.path != "/v1/chat/completions":
            return self.reply(404, "{}")
        if b"no-such-model" in sent:  # as a gateway answers for a model that the key may not use
            return self.reply(403, json.dumps(self.server.error))
        return self.reply(*self.server.answer(b'"stream": true' in sent))


def server(*, words="Yes", details=None, finish="finish_reason", end="data: [DONE]\n\n", kind=""):
    def answer(stream):
        choice = {"index": 0, "delta" if stream else "message": {"content": words}, finish: "stop"}
        choice["matched_stop"] = 7 if words == "Yes" else None
        usage = {"completion_tokens": len(words), "prompt_tokens_details": details}
        body = json.dumps({"choices": [choice], "usage": usage})
        headers = {"Content-Type": ("text/event-stream" if stream else "application/json") + kind}
        return 200, f"data: {body}\n\n{end}" if stream else body, 0, headers

    return serving(answer)


def serving(answer):
    fake = FakeServer(answer)
    fake.drops = False
    fake.error = {"message": f"No, says {fake.url}", "request_id": f"req-z{fake.server_port}"}
    fake.RequestHandlerClass = AnyBody
    return fake


def compared(tmp_path, **changes):
    with server(details={"cached_tokens": 16}) as before, server(**changes) as after:
        return gate(tmp_path, "diff", before.url, after.url, "--suite", "contract")


def test_other_words_and_a_cold_cache_are_no_difference(tmp_path):
    assert compared(tmp_path, words="Certainly not").expect(0).summary["findings"] == []


@pytest.mark.parametrize(
    ("changes", "ids"),
    [
        ({"finish": "finished"}, {"reply.finish_reason"}),
        ({"end": ""}, {"reply.last_event", "chat.stream-unfinished"}),
        ({"words": ""}, {"reply.text"}),
    ],
)
def test_what_every_client_reads_is_compared(tmp_path, changes, ids):
    found = compared(tmp_path, **changes).expect(1).findings("regressed")
    assert set(found) == {f"contract.{id}" for id in ids}


@pytest.mark.parametrize(
    ("body", "id"),
    [
        ("<html>Please log in</html>", "chat.malformed-reply"),
        ("{}", "chat.malformed-reply"),
        ('{"status": "failed", "choices": []}', "http-5xx.bare"),
    ],
)
def test_http_200_without_an_answer_is_no_pass(tmp_path, body, id):
    with serving(lambda stream: (200, body)) as broken:
        checked = gate(tmp_path, "check", broken.url, "--suite", "contract").expect(1)
        gate(tmp_path, "diff", broken.url, broken.url, "--suite", "contract").expect(3)
    assert f"contract.{id}:still-failing" in checked.findings()


def test_a_key_that_a_header_repeats_is_not_recorded(tmp_path, monkeypatch):
    monkeypatch.setenv("ENGINEGATE_API_KEY", KEY)
    outcome = compared(tmp_path, kind=f"; key={KEY}").expect(1)
    assert list(outcome.findings()) == ["contract.header.content-type"]
    assert KEY not in outcome.text + json.dumps(outcome.summary)


def test_a_refused_key_is_an_error_and_no_finding(tmp_path):
    with serving(lambda stream: (401, "{}")) as refusing:
        outcome = gate(tmp_path, "check", refusing.url, "--suite", "contract").expect(3)
    assert outcome.summary["findings"] == []
    assert "ENGINEGATE_API_KEY" in outcome.text


def test_a_connection_closed_on_a_malformed_request_counts_only_as_a_change(tmp_path):
    with server() as answering, server() as dropping:
        dropping.drops = True
        checked = gate(tmp_path, "check", dropping.url, "--suite", "contract").expect(0)
        diffed = gate(tmp_path, "diff", answering.url, dropping.url, "--suite", "contract")
    assert "closed the connection on some invalid requests" in checked.text
    assert list(diffed.expect(1).findings()) == ["contract.http-5xx.invalid-not-an-object"]
