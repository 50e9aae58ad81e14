"""The echo model's weights and files, and what is read from its replies."""

import json

import pytest
from commands import ENGINEGATE, run
from echo_engine import EchoEngine, Llama
from hypothesis import given, settings
from hypothesis import strategies as st

from enginegate import formats
from enginegate.checks import Context, all_checks
from enginegate.checks.batching import beyond_the_echo_model
from enginegate.checks.builders import SET_UNIT, kelvin_then_c, response_format, unit
from enginegate.checks.jobs import jobs, selected_checks, why_left_out
from enginegate.config import direct
from enginegate.config.selection import Selection
from enginegate.echo import checkpoint, layout, limits, requests
from enginegate.engines import echo_folder
from enginegate.model.about import About
from enginegate.model.cases import Case, Expect, Server, Want
from enginegate.model.cell import Cell
from enginegate.model.exchange import Exchange
from enginegate.model.records import Observation
from enginegate.runner.echo_sender import NOT_MEASURED, EchoSender
from enginegate.util.errors import CouldNotRun, UsageError

MODEL = Llama()
STOP = MODEL.vocabulary.stop
TAIL = "<end><assistant>"
TOKENS = st.lists(st.integers(0, MODEL.vocabulary.count - 1).filter(STOP.__ne__), max_size=12)
URL = "http://127.0.0.1:9"


def prompt(*spellings, nearest=0):
    ended = [[*each, STOP] for each in spellings]
    return f"Go ahead.{layout.script(ended, len(TAIL) + 1, MODEL.vocabulary, nearest)}{TAIL}"


@settings(max_examples=15)
@given(TOKENS, TOKENS, TOKENS)
def test_it_says_its_first_choice_and_keeps_to_the_second_once_that_is_refused(
    start, first, second
):
    first, second = [*start, 1, *first], [*start, 2, *second]
    said, lead = MODEL.generate(prompt(first, second), 40)
    assert (said, lead > 15) == ([*first, STOP], True)
    said, lead = MODEL.generate(prompt(first, second), 40, lambda s, t: (s, t) != (start, 1))
    assert (said, lead > 15) == ([*second, STOP], True)


@pytest.mark.parametrize("lengths", [(200,), (20, 200), (350, 10)])
def test_a_head_that_is_not_in_use_stays_silent(lengths):
    spellings = [[33 + (n * step) % 90 for n in range(k)] for step, k in enumerate(lengths, 7)]
    spellings[-1][0] = 200
    said, lead = MODEL.generate(prompt(*spellings), 400, lambda s, t: bool(s) or t == 200)
    assert (said, lead > 15) == ([*spellings[-1], STOP], True)


def test_with_no_script_left_it_stops():
    assert MODEL.generate("Hello", 5)[0] == [STOP]
    assert MODEL.generate(prompt([70, 71, 72]), 5, lambda s, t: t != 71)[0] == [70, STOP]


def plan_of(engine, format="hermes", **chosen):
    plan = direct.with_model(direct.check(engine, direct.Settings()), [format], {"echo": True})
    return Selection(formats=[format], **chosen).apply(plan)


def sender(engine):
    return EchoSender(Cell(plan_of(URL).deployments()[0], Server()), "echo", engine.post)


def spelled(value):
    return formats.get("hermes").spell(Want(calls=(unit(value),)))


CALL = kelvin_then_c("call", stream=False, request={"tool_choice": "required"})


@pytest.mark.parametrize(
    ("grammar", "said", "refused"),
    [
        (None, spelled("kelvin"), {}),
        ([spelled("c")], spelled("c"), {0: 'kelvin"}}\n</tool_call>'}),
        (['[{"name": "set_unit", "parameters": {"unit": "c"}}]'], "[", {0: 'kelvin"}}]'}),
        (["No."], None, {0: spelled("kelvin"), 1: spelled("c")}),
    ],
    ids=["no grammar", "the markup", "plain JSON", "neither"],
)
def test_what_the_mask_refused_is_read_from_the_reply(grammar, said, refused):
    trace = sender(EchoEngine(grammar)).send(CALL).trace
    assert {each.want: each.refused for each in trace.refusals} == refused
    assert trace.said is None if said is None else trace.said.startswith(said)


def test_a_parser_that_drops_a_wrong_call_is_not_taken_for_a_grammar():
    def dropping(reply):
        message = reply["choices"][0]["message"]
        message["content"] = "" if "set_unit" in message["content"] else message["content"]

    seen = sender(EchoEngine(edit=dropping)).send(CALL)
    assert (seen.refusal, seen.trace.said) == (None, spelled("kelvin"))


def test_wants_of_one_length_are_told_apart_and_so_are_more_than_two():
    texts = ['{"a":"k"}', '{"a":"j"}', '{"a":"i"}', '{"a":"c"}']
    wants = tuple(Want(text=each) for each in texts)
    case = Case(id="json", stream=False, request=response_format(), wants=wants)
    trace = sender(EchoEngine(texts[-1:])).send(case).trace
    assert (trace.said, [each.want for each in trace.refusals]) == (texts[-1], [0, 1, 2])


def test_a_forced_reply_of_the_same_length_is_not_taken_for_the_want():
    case = Case(id="json", stream=False, request=response_format(), wants=(Want(text="[7]"),))
    assert sender(EchoEngine(["[8]"])).send(case).trace is None


def test_a_reply_that_has_the_wants_length_by_chance_is_not_taken_for_it():
    def asked(grammar):
        wants = (Want(text='{"a":"1.5"}'),)
        case = Case(id="json", stream=False, request=response_format(), wants=wants)
        return sender(EchoEngine([grammar], edit=no_blanks)).send(case)

    def no_blanks(reply):
        message = reply["choices"][0]["message"]
        message["content"] = message["content"].replace("~", "").replace("1.5", "1")

    assert asked('{"a":"1~"}').refusal
    assert not asked('{"a":"1.5"}').refusal


def test_a_refused_line_break_is_not_a_refused_second_call():
    two = Want(calls=(unit("c"), unit("f")))
    case = CALL.but(wants=(two, Want(calls=two.calls[:1])))
    seen = sender(EchoEngine([spelled("c"), spelled("c") + spelled("f")])).send(case)
    assert (seen.refusal, seen.trace.said) == (None, spelled("c") + spelled("f"))


def damaging(times):
    """Garble the first replies that have a call, as a fault of the engine might."""
    left = [times]

    def edit(reply):
        message = reply["choices"][0]["message"]
        if "set_unit" in message["content"] and left[0]:
            left[0] -= 1
            message["content"], reply["usage"]["completion_tokens"] = "QQ", 3

    return edit


def test_a_damaged_reply_is_not_hidden_by_the_next_spelling():
    assert sender(EchoEngine(edit=damaging(1))).send(CALL).reply.content == "QQ"


def test_a_damaged_or_miscounted_reply_to_the_only_spelling_is_no_refusal():
    case = Case(id="json", stream=False, request=response_format(), wants=(Want(text="set_unit"),))
    assert sender(EchoEngine(edit=damaging(1))).send(case).trace.refusals == ()

    def miscounting(reply):
        reply["usage"]["completion_tokens"] += "set_unit" in str(reply)

    assert sender(EchoEngine(edit=miscounting)).send(case).trace.refusals == ()


@pytest.mark.parametrize(
    "failure",
    [
        Exchange(status=500, body='{"error": {"message": "boom"}}'),
        Exchange(status=400, body='{"error": {"message": "no"}}'),
        Exchange(status=200, body="{", broken="the connection was closed"),
        Exchange(status=200, body="<html>"),
    ],
)
@pytest.mark.parametrize("grammar", [['{"a":"1~"}'], ['{"a":"2"}'], ["[]"]])
def test_a_failure_of_any_request_of_a_trial_is_its_reply(grammar, failure):
    def sent(failing):
        engine = EchoEngine(grammar)

        def post(case, body):
            seen = engine.post(case, body)
            return (
                Observation(case=case, exchange=failure) if len(engine.asked) == failing else seen
            )

        wants = tuple(Want(text=f'{{"a":"{each}"}}') for each in ("1.5", "0", "2"))
        case = Case(id="json", stream=False, request=response_format(), wants=wants)
        cell = Cell(plan_of(URL).deployments()[0], Server())
        return EchoSender(cell, "echo", post).send(case), len(engine.asked)

    _, count = sent(None)
    assert count > 3
    for number in range(2, count + 1):  # the first measures the prompt
        assert sent(number)[0].exchange == failure


@pytest.mark.parametrize("texts", [("maybe", "no"), ("yes please", "yes."), ("1", "2")])
def test_a_client_gets_both_its_wants(texts):
    case = Case(id="will-say", wants=tuple(Want(text=each) for each in texts))
    body = {"messages": [{"role": "user", "content": "Hi"}], "response_format": {"type": "x"}}
    for text in texts:
        engine = EchoEngine([text])
        assert engine.post(case, sender(engine).for_a_client(case, body)).reply.content == text


def test_a_parsers_damage_to_one_spelling_is_kept():
    def doubling(reply):
        message = reply["choices"][0]["message"]
        message["content"] *= 1 + ("<tool_call>" in message["content"])

    assert sender(EchoEngine(edit=doubling)).send(CALL).reply.content == spelled("kelvin") * 2


def test_drafts_that_damage_one_spelling_each_time_are_a_finding():
    def no_newlines(reply):
        if "\n" in reply["choices"][0]["message"]["content"]:
            damaging(1)(reply)

    case = CALL.but(about=About(topic="free"), expect=Expect())
    plain = sender(EchoEngine()).send(case)
    drafted = sender(EchoEngine(edit=no_newlines)).send(case.but(server=Server(drafts=3)))
    assert drafted.trace.said
    assert "QQ" in drafted.trace.discarded[0]
    context = Context(plan := plan_of(URL), plan.deployments()[0])
    results = list(all_checks()["drafts"].grade([plain, drafted], context))
    assert [each.status for each in results] == ["ok", "failed"]


def test_a_call_that_came_back_was_not_refused_whatever_the_count():
    def miscounting(reply):
        call = {"id": "1", "function": {"name": "set_unit", "arguments": '{"unit": "kelvin"}'}}
        if "kelvin" in reply["choices"][0]["message"]["content"]:
            reply["choices"][0]["message"] = {"tool_calls": [call]}
            reply["usage"]["completion_tokens"] = 99

    assert sender(EchoEngine(edit=miscounting)).send(CALL).trace.refusals == ()


@pytest.mark.parametrize("text", ["xyzzy", "xy", ""])
def test_a_ruler_that_fails_is_not_taken_for_a_limit_of_the_model(text):
    engine = EchoEngine(edit=lambda reply: reply["choices"][0]["message"].update(content=text))
    assert sender(engine).send(CALL).skipped == NOT_MEASURED
    assert sender(EchoEngine(tail="<" * 70)).send(CALL).skipped == limits.NO_PLACE


def test_a_request_that_might_never_stop_gets_a_limit():
    def limit(**fields):
        request = {"messages": [{"role": "user", "content": "Hi"}], **fields}
        case = Case(id="c", path="/v1/chat/completions", request=request, wants=(Want(text="6"),))
        return sender(EchoEngine()).send(case).request.get("max_tokens")

    assert (limit(), limit(ignore_eos=True), limit(ignore_eos=True, max_tokens=3)) == (None, 26, 3)


@pytest.mark.parametrize("tail", ["", "<" * 50])
def test_the_control_measures_any_template(tail):
    engine = EchoEngine(tail=tail)
    sender(engine).prove()
    assert len(engine.asked) == 3


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda reply: reply["choices"][0]["message"].update(content="Hi!"), "echo-model --format"),
        (lambda reply: reply.pop("usage"), "`usage` does not count"),
        (
            lambda reply: reply["usage"]["prompt_tokens"] > 999 and reply.update(choices=[]),
            "context of 8,192",
        ),
    ],
)
def test_a_server_that_does_not_echo_is_an_error_with_its_likely_cause(edit, cause):
    with pytest.raises(CouldNotRun, match=cause):
        sender(EchoEngine(edit=edit)).prove()


def test_a_server_that_is_too_slow_is_not_said_to_have_the_wrong_model(monkeypatch):
    slow = Exchange(broken="no whole reply in 300 s", timed_out=True)
    own = sender(EchoEngine())
    monkeypatch.setattr(own, "_post", lambda case, body: Observation(case=case, exchange=slow))
    with pytest.raises(CouldNotRun, match=r"^The server gave no whole reply in 300 s.*overloaded"):
        own.prove()


@pytest.mark.parametrize(
    ("body", "scripted"),
    [
        ({"prompt": ["a", "b"]}, {"prompt": ["a!", "b!"]}),
        ({"prompt": [70]}, None),
        (
            {"messages": [{"role": "user", "content": "a"}] * 2},
            {"messages": [{"role": "user", "content": "a"}, {"role": "user", "content": "a!"}]},
        ),
        ({"input": "a"}, {"input": "a!"}),
        ({"messages": [7, {"role": "user"}]}, None),
        (
            {"messages": [{"role": "user", "content": [{"content": [{"text": "a"}]}]}, {}]},
            {"messages": [{"role": "user", "content": [{"content": [{"text": "a!"}]}]}, {}]},
        ),
    ],
)
def test_a_script_goes_after_the_last_text_of_the_client(body, scripted):
    before = json.dumps(body)
    assert (requests.with_script(body, "!"), json.dumps(body)) == (scripted, before)


def test_the_command_writes_the_same_bytes_each_time_and_keeps_a_users_files(tmp_path, write):
    def command(folder, *more):
        return run([*ENGINEGATE, "echo-model", folder, "--format", "kimi_k2", *more], tmp_path)

    for folder in ("a", "b", "b"):
        command(folder).expect(0)
    for name in checkpoint.FILES:
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    write("mine/config.json", "{}")
    assert "files of yours" in command("mine").expect(2).text
    write("t.jinja", b"\xef\xbb\xbf{% for m in messages %}{{ m.content }}{% endfor %}")
    command("c", "--chat-template", "t.jinja").expect(0)
    assert (tmp_path / "c/chat_template.jinja").read_text().startswith("{% for")
    write("bad.jinja", "{{ messages }}\n{% if %}")
    assert "bad.jinja:2" in command("d", "--chat-template", "bad.jinja").expect(2).text


def test_a_release_means_its_image_which_starts_with_its_own_defaults():
    plan = plan_of("0.31.0")
    assert plan.engines[0].source.location == "docker:vllm/vllm-openai:v0.31.0"
    own = plan.engines[0].model_copy(update={"args": ("-tp", "2", "-q", "fp8", "-sc", "{}")})
    deployment = plan.model_copy(update={"engines": (own,)}).deployments()[0]
    command = echo_folder.command(Cell(deployment, Server()))
    assert {"-tp", "--enforce-eager", "-q", "-sc"} & set(command) == {"-tp"}


def test_what_cannot_serve_the_echo_model_is_refused():
    with pytest.raises(UsageError, match="tokenizer of its own"):
        jobs(plan_of(URL, "mistral"))
    pinned = direct.check("0.31.0", direct.Settings(pin=["xgrammar==0.2.3"]))
    with pytest.raises(UsageError, match="Give docker:IMAGE or a URL"):
        jobs(direct.with_model(pinned, [], {"echo": True}))


def test_a_url_gets_no_case_that_needs_other_flags_or_might_crash_it():
    listed = jobs(plan_of(URL))
    assert {job.cell.server.label for job in listed} == {"", "ngram3"}
    assert not [t for job in listed for t in job.trials if t.group == "invalid-for-the-engine"]
    long = Case(id="long", tools=(SET_UNIT,), wants=(Want(text="7" * 1300),))
    assert limits.of_case(long, formats.get("hermes"), None) == limits.TOO_LONG


@pytest.mark.parametrize("format", ["hermes", "kimi_k2", "qwen3_coder"])
def test_nine_in_ten_quick_trials_can_be_expressed(format):
    def trials(plan):
        return {(job.check.name, trial.key) for job in jobs(plan) for trial in job.trials}

    plan = plan_of("0.31.0", format)
    scripted = trials(Selection(formats=[format]).apply(direct.check("0.31.0", direct.Settings())))
    lost = scripted - trials(plan)
    print(f"{format}: {len(scripted) - len(lost)} of {len(scripted)}")
    assert len(lost) <= 0.1 * len(scripted)
    context = Context(plan, plan.deployments()[0])
    named = set()
    for check in selected_checks(plan, context.deployment):
        cases = () if why_left_out(check, context) else beyond_the_echo_model(check, context)
        named |= {(check.name, trial.key) for case, _ in cases for trial in case.trials()}
        named |= {each for each in lost if each[0] == check.name and why_left_out(check, context)}
    assert lost <= named
