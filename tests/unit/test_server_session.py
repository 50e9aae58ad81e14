"""Finding the case that kills an engine, with a server that dies on demand."""

import time

import pytest
from invented import chat_body, check_plan

from enginegate.checks.builders import round_trip
from enginegate.checks.jobs import jobs
from enginegate.engines.server import RunningServer
from enginegate.model import apis
from enginegate.model.exchange import Exchange
from enginegate.model.reply import Reply
from enginegate.runner import server_session
from enginegate.util.errors import CouldNotRun


class Fragile(RunningServer):
    """Stands for the pool, its server and the network. `kills` says what a request does to it."""

    url, model = "http://127.0.0.1:9", "scripted"

    def __init__(self, kills):
        self.kills, self.alive, self.starts = kills, False, 0

    def start(self, cell):
        self.alive, self.starts = True, self.starts + 1
        return self

    def send(self, method, url, body, headers, seconds, **options):
        if self.kills(body.decode()):
            self.alive = False
        if not self.alive:
            return Exchange(status=500, body="dead")
        return Exchange(status=200, body=chat_body(False, "ok"))

    def healthy(self):
        return self.alive

    def take_events(self, key):
        return [{"event": "start"}]

    def log(self):
        return "AssertionError: boom"


@pytest.fixture
def observe(monkeypatch, tmp_path):
    def observe(engine, *texts):
        monkeypatch.setenv("ENGINEGATE_CACHE", str(tmp_path))
        monkeypatch.setattr(server_session.transport, "send", engine.send)
        monkeypatch.setattr(server_session.transport, "get", lambda url, headers: Exchange())
        monkeypatch.setattr(time, "sleep", lambda seconds: None)
        trials = [round_trip(text, text=text, stream=False) for text in texts]
        return server_session.ServerSession(engine, jobs(check_plan())[0].cell).observe(trials)

    return observe


def test_only_the_case_that_repeats_a_death_is_blamed_and_the_rest_go_on(observe):
    observations = observe(Fragile(lambda body: "poison" in body), "a", "poison", "b", "c")
    assert [each.died for each in observations] == [None, "AssertionError: boom", None, None]
    assert [each.reply.status for each in observations] == [200, 500, 200, 200]


def test_a_death_that_no_case_repeats_is_an_error(observe):
    engine = Fragile(lambda body: "once" in body and engine.starts == 1)
    with pytest.raises(CouldNotRun, match="no single case does it again"):
        observe(engine, "a", "once", "b")


def test_a_reply_that_our_model_did_not_write_is_an_error(observe):
    engine = Fragile(lambda body: False)
    engine.take_events = lambda key: []
    with pytest.raises(CouldNotRun, match="without passing the script"):
        observe(engine, "a")


def test_one_dropped_connection_is_no_finding(observe):
    engine, drops = Fragile(lambda body: False), [Exchange(broken="the connection failed")]
    send = engine.send

    def dropping(method, url, body, *rest, **options):
        return drops.pop() if drops and "unlucky" in str(body) else send(method, url, body, *rest)

    engine.send = dropping
    assert [each.reply.status for each in observe(engine, "a", "unlucky", "b")] == [200] * 3


def test_a_response_that_failed_before_it_reached_the_model_is_a_reply(observe, monkeypatch):
    engine = Fragile(lambda body: False)
    engine.take_events = lambda key: []
    failed = Reply(status=400, error="top_p is too large", finish_reason="stop")
    monkeypatch.setattr(apis, "read", lambda *_: failed)
    assert [each.reply.error for each in observe(engine, "a")] == [failed.error]
