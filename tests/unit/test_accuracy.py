"""Reading requests, and scoring replies."""

import gzip
import json

import pytest
from enginegate.suites.accuracy import injected_errors, workload
from enginegate.suites.accuracy.rows import Row
from enginegate.suites.accuracy.scoring import Mark, derailments, score
from enginegate.suites.accuracy.tally import percent
from fake_server import TOOL, request

from enginegate.model.traffic import Traffic
from enginegate.schemas.oracle import schema_fault
from enginegate.util.errors import UsageError

RIGHT = '{"unit": "c"}'


def row(arguments=None, name="set_unit", text="", finish=None, answer=None, **fields):
    calls = [{"id": "1", "function": {"name": name, "arguments": arguments}}] * bool(arguments)
    finish = finish or ("tool_calls" if calls else "stop")
    choice = {"message": {"content": text, "tool_calls": calls}, "finish_reason": finish}
    place = {"id": "r", "number": 1, "key": "k", "place": 0, "places": 1}
    reply = {"status": 200, "response": {"choices": [choice]}}
    return Row(**place, **reply, request=request(1, **fields), answer=answer)


@pytest.mark.parametrize(
    ("cause", "seen"),
    [
        (None, row(RIGHT)),
        (None, row(text="It is warm.")),
        ("invented name", row(RIGHT, name="set_units")),
        ("wrong key", row('{"units": "c"}')),
        ("missing key", row("{}")),
        ("type", row("[1]")),
        ("enum", row('{"unit": "k"}')),
        ("broken JSON", row('{"unit": ')),
        ("fence", row(f"```json\n{RIGHT}\n```")),
        ("unparsed call", row(text='<tool_call>{"name": "set_unit"')),
        ("unparsed call", row(text='{"name": "set_unit", "arguments": {}}')),
        ("unparsed call", row(finish="tool_calls")),
        ("truncation", row(RIGHT, finish="length")),
        ("no call", row(text="No.", tool_choice="required")),
        ("empty reply", row()),
        ("HTTP error", row().model_copy(update={"status": 500, "response": None})),
    ],
)
def test_each_failure_has_its_cause_and_is_not_usable(cause, seen):
    outcome = score(seen)
    assert (outcome.failure and outcome.failure.cause) == cause
    assert bool(outcome.marks & Mark.USABLE) == (cause is None)


def test_the_verifiers_metrics_keep_its_blind_spots_and_ours_do_not():
    under_stop = score(row(RIGHT, finish="stop")).marks
    assert (Mark.TRIGGERED in under_stop, Mark.USABLE in under_stop) == (False, True)
    bare = {"type": "function", "function": {"name": "set_unit", "parameters": {}}}
    no_parameters = score(row("{}", tools=[bare])).marks
    assert (Mark.VALID in no_parameters, Mark.USABLE in no_parameters) == (False, True)


@pytest.mark.parametrize(("accepted", "right"), [(["c"], True), (["f"], False), (["", "f"], False)])
def test_values_are_scored_where_the_answer_is_known(accepted, right):
    marks = score(row(RIGHT, answer=[{"set_unit": {"unit": accepted}}])).marks
    assert (Mark.KNOWN in marks, Mark.RIGHT in marks) == (True, right)


def test_signs_of_derailing():
    looping = row(text="and so on, " * 30, finish="length")
    assert set(derailments(looping.reply)) == {"loops", "hit_the_limit"}
    assert list(derailments(row('{"unit":' + " " * 100).reply)) == ["whitespace_runs"]


def read(path, **settings):
    return list(workload.read(workload.counted(Traffic(requests=[str(path)], **settings))))


BODIES = [request(1), request(2)]
LINES = "".join(json.dumps(body) + "\n" for body in BODIES)


@pytest.mark.parametrize(
    "content",
    [
        LINES,
        gzip.compress(LINES.encode(), mtime=0),
        "\ufeff" + LINES.replace("\n", "\r\n\r\n"),
        LINES.encode("utf-16"),
        json.dumps(BODIES, indent=2),
        "".join(json.dumps({"custom_id": "a", "method": "POST", "body": b}) + "\n" for b in BODIES),
        "".join(json.dumps({"request": b | {"api_key": "k", "model": "m"}}) + "\n" for b in BODIES),
    ],
    ids=["lines", "gzip", "bom-crlf-blank", "utf-16", "array", "batch", "log"],
)
def test_requests_are_read_however_they_were_saved(write, content):
    assert [each.body for each in read(write("my requests.jsonl", content))] == BODIES


@pytest.mark.parametrize(
    "bad",
    [
        '{"messages": ',
        "[1]",
        '{"prompt": "x"}',
        json.dumps(request(1, tool_choice={"function": "a"})),
        json.dumps(request(1, stream_options="x")),
    ],
)
def test_a_bad_line_is_named_and_never_silently_dropped(write, bad):
    path = write("r.jsonl", f"{LINES}{bad}\n{LINES}")
    with pytest.raises(UsageError, match=r"(?s)r\.jsonl:3.*--skip-bad-lines"):
        read(path)
    counted = workload.counted(Traffic(requests=[str(path)], skip_bad_lines=True))
    assert (counted.count, len(counted.bad_lines)) == (4, 1)


def test_options_replace_what_each_request_says(write):
    settings = {"tool_choice": "named", "temperature": 0, "limit": 1}
    (only,) = read(write("r.jsonl", LINES), **settings)
    assert only.body["tool_choice"]["function"]["name"] == TOOL["function"]["name"]
    assert only.body["temperature"] == 0


def test_bfcl_is_read_with_its_answers_and_gets_sound_schemas(shared):
    found = read(shared / "data/bfcl/BFCL_v4_simple_python.json")
    assert len(found) == 400
    for each in found:
        (function,) = (tool["function"] for tool in each.body["tools"])
        assert not schema_fault(function["parameters"])
        assert list(each.answer[0]) == [function["name"]]


def test_the_bundled_requests_are_many_varied_and_have_valid_tools():
    found = list(workload.read(Traffic()))
    assert len({json.dumps(each.body) for each in found}) == len(found) >= 300
    assert sum(each.answer == [] for each in found) >= 30
    assert sum(len(each.body["messages"]) > 2 for each in found) >= 30
    functions = {json.dumps(tool["function"]) for each in found for tool in each.body["tools"]}
    assert not any(schema_fault(json.loads(each).get("parameters", {})) for each in functions)


def test_a_rate_with_a_failure_never_reads_as_all():
    assert [percent(share) for share in (1, 1999 / 2000, 0.5)] == ["100.0%", "99.9%", "50.0%"]


def test_the_set_rate_of_slips_is_met_even_where_all_requests_are_alike():
    rows = (row().model_copy(update={"number": number}) for number in range(1, 2001))
    assert sum(len(injected_errors.wants(each, 9)) > 1 for each in rows) == pytest.approx(
        180, abs=2
    )
