import contextlib
import json
import socket
import threading

import pytest
from hypothesis import given
from hypothesis import strategies as st
from invented import chat_body

from enginegate.checks.builders import round_trip, save, unit
from enginegate.client import connections, transport
from enginegate.client.relay import Relay
from enginegate.model import apis
from enginegate.model.cases import named
from enginegate.model.exchange import Exchange
from enginegate.model.reply import events
from enginegate.util.errors import CouldNotRun


def stream(api, *data):
    body = "".join(f"data: {json.dumps(each)}\n\n" for each in data)
    return apis.read(api, True, Exchange(status=200, body=body))


@given(st.lists(st.text()), st.sampled_from(["\n", "\r\n", "\r"]), st.sampled_from(["", " "]))
def test_events_are_read_whatever_they_hold(texts, newline, space):
    lines = (
        f": ping\nevent: x\ndata:{space}{json.dumps(t, ensure_ascii=False)}\n\n" for t in texts
    )
    assert list(events("".join(lines).replace("\n", newline))) == texts


@given(st.sampled_from(list(apis.APIS)), st.booleans(), st.text())
def test_garbage_is_never_a_crash_nor_a_finished_reply(api, streamed, text):
    for body in (text, f"data: {json.dumps(text)}\n\n", json.dumps({"choices": text})):
        assert apis.read(api, streamed, Exchange(status=200, body=body)).finish_reason is None


def test_an_error_inside_a_stream_counts_as_its_status():
    assert stream("chat", {"error": {"message": "boom", "code": 500}}).status == 500


def test_a_stream_without_its_end_is_flawed():
    body = chat_body(True, calls=[unit("c")]).replace("data: [DONE]", "")
    assert "stream-unfinished" in apis.read("chat", True, Exchange(status=200, body=body)).flaws


def test_a_responses_call_that_changes_its_id_is_flawed():
    item = {"type": "function_call", "call_id": "a", "name": "f", "arguments": ""}
    final = {"status": "completed", "output": [item | {"call_id": "b", "arguments": "{}"}]}
    reply = stream(
        "responses",
        {"type": "response.output_item.added", "item": item},
        {"type": "response.function_call_arguments.delta", "delta": "{}"},
        {"type": "response.completed", "response": final},
    )
    assert list(reply.flaws) == ["call-id-changed"]


def test_a_request_is_translated_for_each_api():
    request = {"tool_choice": named("save"), "max_tokens": 9, "parallel_tool_calls": False}
    case = round_trip("x", save("x"), request=request)
    responses, messages = (apis.APIS[api].request(case, 99) for api in ("responses", "messages"))
    assert responses["tool_choice"] == {"type": "function", "name": "save"}
    assert (responses["max_output_tokens"], messages["max_tokens"]) == (9, 9)
    assert messages["tool_choice"] == {
        "type": "tool",
        "name": "save",
        "disable_parallel_tool_use": True,
    }


@given(st.text(), st.lists(st.lists(st.text(), max_size=4), max_size=3), st.randoms())
def test_a_stream_reads_the_same_however_its_calls_are_cut_and_interleaved(text, pieces, random):
    waiting = [
        [{"name": f"f{n}"}, *({"arguments": p} for p in own)] for n, own in enumerate(pieces)
    ]
    deltas, begun = [{"content": text}], 0
    while ready := [n for n, own in enumerate(waiting[: begun + 1]) if own]:
        index = random.choice(ready)
        begun = max(begun, index + 1)
        deltas.append({"tool_calls": [{"index": index, "function": waiting[index].pop(0)}]})
    reply = stream("chat", *({"choices": [{"index": 0, "delta": delta}]} for delta in deltas))
    assert reply.content == text
    assert [(call.name, call.arguments) for call in reply.calls] == [
        (f"f{n}", "".join(own)) for n, own in enumerate(pieces)
    ]


def test_a_history_is_translated_for_each_api():
    parts = [{"type": "text", "text": "a"}]
    history = [{"role": "system", "content": parts}, {"role": "assistant", "reasoning": "r"}]
    case = round_trip("x", messages=history)
    responses, messages = (apis.APIS[api].request(case, 9) for api in ("responses", "messages"))
    assert [item["content"] for item in responses["input"][:2]] == [
        [{"type": "input_text", "text": "a"}],
        [{"type": "reasoning_text", "text": "r"}],
    ]
    assert (messages["system"], messages["messages"][0]["content"][0]["thinking"]) == (parts, "r")


def test_a_short_stream_that_ends_with_a_close_is_read_whole():
    head = b"HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n"
    with misbehaving(head + b"2\r\nab\r\n" * 3000 + b"0\r\n\r\n") as url:
        exchange = transport.post(url, {}, {}, 10, scripted=True)
    assert (exchange.body, exchange.broken) == ("ab" * 3000, None)


def test_a_reply_with_no_end_is_bounded_in_size(monkeypatch):
    monkeypatch.setattr(transport, "MOST_BYTES", 100)
    with misbehaving(b"HTTP/1.1 200 OK\r\n\r\n" + b"a" * 200, stall=True) as url:
        assert transport.get(url).broken == "the reply was too long"


@contextlib.contextmanager
def misbehaving(answer, *, stall=False):
    done = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def serve():
            with listener.accept()[0] as connection:
                seen = connection.recv(1 << 16)
                while seen.startswith(b"POST") and not seen.endswith(b"{}"):
                    seen += connection.recv(1 << 16)
                connection.sendall(answer)
                done.wait(10 if stall else 0)

        threading.Thread(target=serve, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"
        done.set()


@pytest.mark.parametrize(
    ("answer", "stall"),
    [
        (b"", True),
        (b"not http\r\n", False),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{", False),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\n{\r\n", False),
    ],
)
@pytest.mark.parametrize("scripted", [False, True])
def test_a_server_that_stalls_or_drops_gives_a_broken_exchange(answer, stall, scripted):
    with misbehaving(answer, stall=stall) as url:
        exchange = transport.post(url, {}, {}, 0.3 if stall else 10, scripted=scripted)
    assert (bool(exchange.broken), exchange.timed_out) == (True, stall)


@pytest.mark.parametrize(("status", "broken"), [(200, True), (400, False)])
def test_a_client_that_hangs_up_still_reads_an_error_whole(status, broken):
    answer = f"HTTP/1.1 {status} X\r\nContent-Length: 8\r\n\r\n12345678".encode()
    with misbehaving(answer, stall=False) as url:
        assert bool(transport.post(url, {}, {}, 10, hang_up_after=2).broken) == broken


def test_custom_and_namespaced_calls_are_read_alike_streamed_or_not():
    items = [
        {"type": "custom_tool_call", "call_id": "a", "name": "shell", "input": "ls"},
        {"type": "function_call", "call_id": "b", "namespace": "n", "name": "f", "arguments": "{}"},
    ]
    body = {"status": "completed", "output": items}
    streamed = stream(
        "responses",
        {"type": "response.output_item.done", "item": items[0]},
        {"type": "response.output_item.added", "item": items[1]},
        {"type": "response.completed", "response": body},
    )
    assert streamed == apis.read("responses", False, Exchange(status=200, body=json.dumps(body)))
    assert [(c.name, c.parsed) for c in streamed.calls] == [("shell", {"input": "ls"}), ("n.f", {})]


def test_reasoning_that_comes_only_as_a_summary_is_read():
    item = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "hm"}]}
    body = {"status": "completed", "output": [item]}
    streamed = stream(
        "responses",
        {"type": "response.reasoning_summary_text.delta", "delta": "hm"},
        {"type": "response.completed", "response": body},
    )
    whole = apis.read("responses", False, Exchange(status=200, body=json.dumps(body)))
    assert streamed.reasoning == whole.reasoning == "hm"


def test_a_proxy_that_cannot_be_used_is_an_error_of_the_run(monkeypatch):
    monkeypatch.setattr(connections, "_proxy", lambda url: "ftp://127.0.0.1:9")
    with pytest.raises(CouldNotRun, match="http_proxy must be"):
        transport.get("http://127.0.0.1:9/")


def test_the_relay_passes_on_a_hang_up_while_the_engine_is_silent():
    with socket.create_server(("127.0.0.1", 0)) as engine:
        target = f"http://127.0.0.1:{engine.getsockname()[1]}"
        with contextlib.closing(Relay(target, lambda path, body: body)) as relay:
            assert transport.post(f"{relay.url}/x", {}, {}, 0.2).timed_out
            with engine.accept()[0] as connection:
                connection.settimeout(10)
                assert connection.makefile("rb").read().endswith(b"{}")
