"""From a user's traffic and flags to one decision."""

import dataclasses
import json
import os

import pytest
from commands import ENGINEGATE, run
from invented import HOSTILE, LAX, STRICT, diff_plan, judged, saying

from enginegate.checks.jobs import jobs
from enginegate.config.tool_file import read_clients
from enginegate.explain import advising, settings
from enginegate.judge.findings import Impact
from enginegate.model.origin import Origin
from enginegate.model.records import ParsedLine, Remedy, Search
from enginegate.model.results import Difference, Fault, Result
from enginegate.model.used_tool import count_tools
from enginegate.report import markdown, screen, summary, terminal

LOST = "enforcement.arguments-unconstrained"
TOOL = {"type": "function", "function": {"name": "f", "parameters": {"type": "object"}}}
REQUIRED = {"messages": [], "tools": [TOOL], "tool_choice": "required"}
CHAT_OR_MESSAGES = {"tools": [], "max_tokens": 9}
SYSTEM, USER = ({"role": role, "content": "a"} for role in ("system", "user"))
REMEDY = Remedy(text="--level high", args=("--level", "high"), checked_on=("hermes",))


def with_log(write, *requests, **chosen):
    lines = (json.dumps({"messages": [], "tools": [TOOL]} | each) for each in requests)
    plan = diff_plan(tool_files=[write("log.jsonl", "\n".join(lines))], **chosen)
    return plan.model_copy(update={"suites": ("enforcement",)})


def lost(judgement):
    return next(each for each in summary.summary(judgement)["findings"] if each["id"] == LOST)


def test_with_no_traffic_nothing_is_said_about_it(tmp_path):
    assert lost(judged(tmp_path, diff_plan(), STRICT, LAX))["affects_your_traffic"] is None


@pytest.mark.parametrize(("gate_on", "verdict"), [("all", "regressed"), ("traffic", "pass")])
def test_a_finding_in_other_squares_fails_only_the_whole_gate(tmp_path, write, gate_on, verdict):
    strict = {"tools": [TOOL | {"strict": True}], "tool_choice": "required"}
    plan = with_log(write, strict, {"tools": []}, gate_on=gate_on)
    judgement = judged(tmp_path / "run", plan, STRICT, LAX)
    assert (lost(judgement)["affects_your_traffic"], judgement.verdict) == (False, verdict)
    assert "restores nothing" in advising.advise(REMEDY, judgement.findings[:1], judgement).why_not


def test_the_requests_that_a_finding_affects_are_counted(tmp_path, write):
    sent = [*[{"tool_choice": "required"}] * 3, {"tool_choice": "none"}]
    judgement = judged(tmp_path / "run", with_log(write, *sent, gate_on="traffic"), STRICT, LAX)
    assert (lost(judgement)["affected"]["requests"], judgement.verdict) == (3, "regressed")
    assert "up to 3 requests" in screen.render(judgement)
    cured = judgement.findings[:1]
    assert advising.advise(REMEDY, cured, judgement).advised
    assert "break: x" in advising.advise(REMEDY, cured, judgement, ["x"]).why_not
    assert not advising.advise(
        REMEDY.model_copy(update={"checked_on": ()}), cured, judgement
    ).advised


@pytest.mark.parametrize(
    ("style", "edit"),
    [("line", "--level high"), ("list", "- --level=high"), ("config", "level: high")],
)
def test_a_remedy_is_written_as_the_users_file_would_have_it(tmp_path, style, edit):
    plan, origin = diff_plan(), {"origin": Origin(where="d:1", flag_style=style)}
    plan = plan.model_copy(update={"models": (plan.models[0].model_copy(update=origin),)})
    judgement = judged(tmp_path, plan, STRICT, LAX)
    assert advising.advise(REMEDY, judgement.findings[:1], judgement).edit == edit


def test_every_logged_tool_is_read_or_named(shared):
    read = read_clients(*sorted((shared / "traffic").glob("responses-log*.jsonl")))
    assert {(each.label.partition("~")[0], each.api) for each in read.tools} == {
        (name, "responses") for name in ("run", "depot.count_stock", "depot.order")
    }
    assert list(read.untested_tools) == ["patch"]


@pytest.mark.parametrize(
    "record",
    [
        {"messages": [], "request": REQUIRED},
        {"name": "POST", "body": json.dumps(REQUIRED)},
        {"messages": [], "model_parameters": {"tools": [TOOL], "tool_choice": "required"}},
    ],
)
def test_a_request_is_found_inside_a_logs_record(write, record):
    (used,) = read_clients(write("log.jsonl", json.dumps(record))).tools
    assert (used.tool.name, used.tool_choice) == ("f", "required")


@pytest.mark.parametrize(
    ("route", "api"),
    [
        ({"path": "/v1/chat/completions"}, "chat"),
        ({"url": "https://example.org/v1/messages?beta=true"}, "messages"),
        ({"path": ["/other"]}, None),
    ],
)
def test_a_logged_route_settles_the_api_where_the_body_does_not(write, route, api):
    body = {"messages": [], "max_tokens": 9}
    for record in (body, {"body": body}, {"request": {"body": body}}):
        (shape,) = read_clients(write("log.jsonl", json.dumps(route | record))).shapes
        assert shape.api == api


@pytest.mark.parametrize(
    ("cause", "probe", "sent", "affected"),
    [
        ("sampling.x", "defaults/chat/bare", {}, True),
        ("reply.x", "defaults/responses/bare", {}, False),
        ("reply.x", "defaults/messages/bare", CHAT_OR_MESSAGES, True),
        ("reply.x", "defaults/responses/bare", CHAT_OR_MESSAGES, False),
        ("sampling.top_p", "fields/chat/top_p", {}, False),
        ("sampling.top_p", "fields/chat/top_p", {"top_p": 0.9}, True),
        ("constraint.x", "constraints/chat/bounds", {"response_format": {}}, True),
        ("constraint.x", "constraints/chat/bounds", {}, False),
        ("prompt.x", "conversations/chat/late-system", {"messages": [SYSTEM, USER]}, False),
        ("prompt.x", "conversations/chat/late-system", {"messages": [USER, SYSTEM]}, True),
        ("events.x", "defaults/chat/bare", {}, False),
        ("events.x", "defaults/chat/bare", {"stream": True}, True),
        ("status.404-to-400", "invalid/v1:responses:resp_none/previous-response", {}, False),
        ("field.priority", "fields/chat/bare", {}, False),
        ("field.priority", "fields/chat/bare", {"priority": 1}, True),
    ],
)
def test_a_changed_default_affects_the_requests_that_can_meet_it(
    write, cause, probe, sent, affected
):
    plan = with_log(write, sent).model_copy(update={"suites": ("contract",), "depth": "full"})
    job, case = next((job, e) for job in jobs(plan) for e in job.trials if e.id == probe)
    difference = Difference("regressed", Fault(f"contract.{cause}", ""), None, Result("", "ok"))
    assert job.check.concerns(difference, case, plan.shapes[0]) == affected


@pytest.mark.parametrize(
    ("name", "sent", "affected"),
    [
        ("with-token-ids", {}, False),
        ("with-token-ids", {"return_token_ids": True}, True),
        ("with-null-fields", {"stop": "x"}, False),
        ("with-null-fields", {"stop": None}, True),
        ("with-penalties", {}, True),  # a server may apply these by default
    ],
)
def test_a_fault_with_one_field_affects_the_requests_that_send_it(write, name, sent, affected):
    plan = with_log(write, sent).model_copy(update={"suites": ("interactions",)})
    job, case = next((job, e) for job in jobs(plan) for e in job.trials if e.id == f"{name}/auto")
    difference = Difference("regressed", Fault("interactions.x", ""), None, Result("", "ok"))
    assert job.check.concerns(difference, case, plan.shapes[0]) == affected


@pytest.mark.parametrize(
    ("kind", "sent", "affected"),
    [
        ("call-invented", {}, False),
        ("call-invented", {"parallel_tool_calls": False}, True),
        ("call-invented", {"system": "Be brief."}, True),  # the Messages API
        ("call-lost", {}, True),
    ],
)
def test_a_second_call_affects_only_requests_that_may_ask_for_one_call(write, kind, sent, affected):
    plan = with_log(write, sent).model_copy(update={"suites": ("formats",)})
    listed = ((job, case) for job in jobs(plan) for case in job.trials)
    job, case = next(e for e in listed if (e[1].id, e[1].api) == ("parts-serial/auto", ("chat",)))
    difference = Difference("regressed", Fault(f"formats.chat.{kind}", ""), None, Result("", "ok"))
    assert job.check.concerns(difference, case, plan.shapes[0]) == affected


@pytest.mark.parametrize("affects", [True, False])
def test_giving_up_a_feature_is_shown_only_for_what_affects_the_traffic(tmp_path, write, affects):
    judgement = judged(tmp_path / "run", with_log(write, REQUIRED), STRICT, LAX)
    first = judgement.findings[0]
    remedy = Remedy(text="do not stream", drop="streaming")
    first.search = Search(remedy=remedy, tried=(), untried=0)
    first.impact = Impact(affects=affects)
    assert ("do not stream" in screen.render(judgement)) == affects


def test_a_remedy_that_breaks_what_a_list_of_tools_says_nothing_about_is_harmful(tmp_path, write):
    plan = diff_plan(tool_files=[write("tools.json", json.dumps([TOOL]))])
    plan = plan.model_copy(update={"suites": ("formats",), "only_cases": ("text-only",)})
    judgement = judged(
        tmp_path / "run", plan, saying("It is <b>warm</b>, {so} [they] say."), saying("No.")
    )
    assert advising.damages_of_theirs(judgement, judgement)


def saying_of_its_flags(engine, **said):
    return lambda job: engine(job).model_copy(update={"parsed_line": ParsedLine(**said)})


def test_a_lost_flag_leads_every_report(tmp_path):
    before = saying_of_its_flags(STRICT, deprecated={"--old": "Use --new."})
    after = saying_of_its_flags(
        LAX, refused={"--old": "unrecognized"}, unknown_variables=["VLLM_X"]
    )
    judgement = judged(tmp_path, diff_plan(), before, after)
    assert [each.id for each in judgement.findings[:2]] == ["startup.old", LOST]
    for text in (screen.render(judgement), markdown.render(judgement)):
        assert text.index("--old") < text.index("--new") < text.index("Arguments are not")
        assert "which 0.30.0 reads" in text
    assert "remove  --old" in screen.render(judgement)


def test_a_flag_that_the_baseline_refuses_too_is_no_regression_and_no_pass(tmp_path):
    both = saying_of_its_flags(STRICT, refused={"--typo": "no"})
    assert judged(tmp_path, diff_plan(), both, both).verdict == "inconclusive"


def test_the_baseline_goes_without_a_flag_that_the_file_has_for_the_candidate(tmp_path):
    plan, own = diff_plan(), {"origin": Origin(where="d", unused_args=("--new",))}
    plan = plan.model_copy(update={"models": (plan.models[0].model_copy(update=own),)})
    before = saying_of_its_flags(STRICT, refused={"--new": "no"})
    judgement = judged(tmp_path / "a", plan, before, saying_of_its_flags(STRICT))
    assert (judgement.verdict, "ran without it" in screen.render(judgement)) == ("pass", True)
    assert judged(tmp_path / "b", plan, before, before).verdict == "inconclusive"


def test_a_remedy_keeps_the_keys_of_the_users_own_json():
    assert settings.merged(("--a", '{"x": 0}'), ['--a={"y": 1}']) == ("--a", '{"x": 0, "y": 1}')
    assert settings.merged(("--a", "2"), ["--a", "1"]) == ("--a", "2")


def test_remedies_on_one_flag_are_joined_or_only_the_first_is_advised():
    each = [settings.Setting(args=a) for a in (("--a", '{"y": 0}'), ("--a", '{"x": 0}'), ("--b",))]
    joined = {settings.combined(one, each).args for one in each}
    assert joined == {("--a", '{"x": 0, "y": 0}'), ("--b",)}
    high, low = (Remedy(text=v, args=("--level", v), advised=True) for v in ("high", "low"))
    assert advising.beside(low, [high]).why_not == "It would undo high."
    assert advising.beside(Remedy(text="", args=("--b",), advised=True), [high]).advised


def test_a_flag_that_only_the_candidate_cannot_check_is_no_pass(tmp_path):
    after = saying_of_its_flags(STRICT, unchecked={"--odd": "ImportError"})
    judgement = judged(tmp_path, diff_plan(), saying_of_its_flags(STRICT), after)
    assert (judgement.verdict, "--odd" in screen.render(judgement)) == ("inconclusive", True)


def test_a_change_that_turns_tool_calls_off_is_no_pass(tmp_path):
    plan = diff_plan()
    origins = [Origin(where="d", unused_args=a) for a in (("--enable-auto-tool-choice",), ())]
    engines = [
        e.model_copy(update={"origin": o}) for e, o in zip(plan.engines, origins, strict=True)
    ]
    plan = plan.model_copy(update={"engines": tuple(engines)})
    assert judged(tmp_path, plan, STRICT, STRICT).verdict == "inconclusive"


def test_the_screen_is_short_and_its_text_accepts_the_finding(tmp_path):
    judged(tmp_path / "run", diff_plan(), STRICT, LAX)
    env = {name: value for name, value in os.environ.items() if name != "ENGINEGATE_VERBOSE"}
    text = run([*ENGINEGATE, "report", "run"], tmp_path, env=env).expect(1).text
    assert len(text.splitlines()) <= 30
    words = [w for line in text.splitlines() if "  --accept" in line for w in line.split()]
    run([*ENGINEGATE, "report", "run", *words], tmp_path, env=env).expect(0)


def test_an_engines_text_stays_text_on_the_screen(tmp_path):
    text = screen.render(judged(tmp_path, diff_plan(), STRICT, saying(HOSTILE)))
    assert "<script>" in text
    assert [each for each in ("\x1b", "##[", "\n::") if each in text] == []


def test_a_run_with_no_search_does_not_say_that_there_is_no_remedy(tmp_path):
    shown = screen.render(judged(tmp_path, diff_plan(), STRICT, LAX))
    assert ("did not search for remedies" in shown, "no advised" in shown) == (True, False)


def test_a_tool_that_is_sent_in_two_ways_counts_once(write):
    lines = (json.dumps(REQUIRED | {"tool_choice": each}) for each in ("auto", "required"))
    labels = [each.label for each in read_clients(write("log.jsonl", "\n".join(lines))).tools]
    assert (len(labels), count_tools([*labels, "g"])) == (2, 2)


def test_verbose_lists_every_failing_finding_with_the_traffic_that_it_affects(tmp_path, write):
    judgement = judged(tmp_path / "run", with_log(write, REQUIRED), STRICT, LAX)
    first = judgement.findings[0]
    impacts = [*(Impact(affects=True, requests=n) for n in range(2, 52)), Impact(affects=False)]
    judgement.findings[:] = [dataclasses.replace(first, impact=each) for each in impacts]
    assert "... and 43 more, listed by --verbose" in screen.render(judgement)
    listed = terminal.render(judgement)
    assert listed.count(f"--accept {LOST}") == 51 + 1
    assert f"To accept them all: --accept {LOST}\n" in listed
    assert f"{LOST}  (your traffic: up to 51 requests)" in listed
    assert f"{LOST}  (your traffic: not affected)" in listed


def test_verbose_lists_every_regression_that_the_gate_on_traffic_lets_through(tmp_path):
    judgement = judged(tmp_path, diff_plan(), STRICT, LAX)
    spared = dataclasses.replace(judgement.findings[0], impact=Impact(affects=False), ungated=True)
    judgement.findings[:] = [spared] * 12
    assert terminal.render(judgement).count("affected)") == 12


def test_the_options_that_accept_all_include_a_lost_flag(tmp_path):
    after = saying_of_its_flags(LAX, refused={"--old": "unrecognized"})
    judgement = judged(tmp_path, diff_plan(), saying_of_its_flags(STRICT), after)
    judgement.findings.extend([judgement.findings[1]] * 9)
    assert f"them all: --accept startup.old --accept {LOST}" in terminal.render(judgement)
