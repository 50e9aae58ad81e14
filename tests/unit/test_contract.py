"""The contract suite on a made-up engine, which is changed in one way at a time."""

import json
from types import SimpleNamespace

import pytest
from enginegate.suites.contract import changes, echoed, metrics, openapi, replies, table
from enginegate.suites.contract.probes import API_NAMES, ProbeName, listed_fields
from hypothesis import given, settings
from hypothesis import strategies as st
from invented import check_plan, diff_plan, judged, record
from invented_contract import EVENTS, JSON, METRICS, document, engine, observed, where

from enginegate.checks.jobs import jobs
from enginegate.judge.verdict import judge
from enginegate.model.exchange import Exchange
from enginegate.model.records import Batch, Observation, Trace
from enginegate.runner.approve import approve
from enginegate.util.errors import UsageError


def always(**values):
    return where(lambda name: True, **values)


def entry(group, name, **values):
    return where(lambda own: (own.group, own.entry) == (group, name), **values)


def found(tmp_path, change, before=lambda name, does: None, **chosen):
    plan = diff_plan(suites=["contract"], **chosen)
    judgement = judged(tmp_path / "run", plan, engine(before), engine(change), only=observed)
    return judgement, {each.id.removeprefix("contract."): each.title for each in judgement.findings}


def without(key):
    return lambda values: {name: value for name, value in values.items() if name != key}


def replaced(old, new):
    return lambda text: text.replace(old, new)


REGRESSIONS = {
    "sampling.temperature": (
        always(sampling={"temperature": 0.7}),
        "temperature was 1, and is now 0.7 (all APIs)",
    ),
    "prompt.bare": (
        always(prompt=lambda old: "<s>" + old),
        'In the prompt for a bare request, "<s>" is new',
    ),
    "prompt.late-system": (
        where(lambda name: name.topic == "late-system", prompt=lambda old: "other" + old),
        "(chat, responses, messages)",
    ),
    "thinking": (
        where(lambda name: name.group == "defaults", prompt=replaced("⟦</think>⟧", "")),
        "Thinking by default was off, and is now on",
    ),
    "constraint.response_format": (always(constraint=None), "is now none"),
    "reply.extra": (always(reply=without("extra")), "`extra` was null, and is gone"),
    "reply.created": (
        always(reply=lambda old: old | {"created": 1700000000000}),
        "is now an integer of 13 digits",
    ),
    "reply.usage.tokens": (always(usage=lambda prompt, cached: prompt - cached), "is now"),
    "reply.error.type": (always(type="Other"), 'was "BadRequest", and is now "Other"'),
    "prefix-cache": (always(cached=0), "was 16, and is now 0"),
    "refused.nulls": (entry("limits", "nulls/more", status=400), "`nulls/more` was HTTP 200"),
    "http-5xx.invalid-top_p": (entry("invalid", "top_p", status=500), "HTTP 500"),
    "accepted.invalid-model": (entry("invalid", "model", status=200), "is now HTTP 200"),
    "status.400-to-422": (where(lambda name: name.invalid, status=422), "is now HTTP 422"),
    "route.v1.messages": (where(lambda name: name.target == "messages", status=404), "HTTP 404"),
    "field.level": (always(openapi=document(level={"enum": ["low"]})), "was high or low"),
    "metric.vllm_waiting": (always(metrics=replaced("gauge", "untyped")), "was a gauge"),
    "metric.vllm_prompt_tokens_total": (always(metrics=replaced("COUNT", "COUNT0")), "now 100"),
    "metric-label.model_name": (always(metrics=replaced('model_name="m"', "")), "is gone"),
    "config.enable_prefix_caching": (
        always(config=lambda old: old | {"cache.enable_prefix_caching": False}),
        "was true, and is now false",
    ),
}
CHANGES = {
    "new-reply-fields": (
        always(reply=lambda old: old | {"more": {"a": 1}, "extra": 2}),
        "extra, more",
    ),
    "new-metrics": (always(metrics=lambda old: old + "# TYPE new gauge\nnew 1\n"), ": new"),
    "new-request-fields": (always(openapi=document(level={"type": "string"}, more={})), "more"),
    "config": (
        always(config=lambda old: old | {"a.max_num_seqs": 128}),
        "Changed defaults: max_num_seqs from 256 to 128",
    ),
    "worker-fields": (always(sampling=lambda old: old | {"more": 1}), ": more"),
}


@pytest.mark.parametrize("cause", REGRESSIONS)
def test_one_cause_is_one_regression_that_names_it(tmp_path, cause):
    change, words = REGRESSIONS[cause]
    judgement, titles = found(tmp_path, change)
    assert (judgement.verdict, list(titles)) == ("regressed", [cause])
    assert words in titles[cause]


@pytest.mark.parametrize("cause", CHANGES)
def test_an_addition_is_listed_and_passes(tmp_path, cause):
    change, words = CHANGES[cause]
    judgement, titles = found(tmp_path, change)
    assert (judgement.verdict, list(titles)) == ("pass", [f"{cause}:changed"])
    assert titles[f"{cause}:changed"].endswith(words)


def test_a_title_names_only_the_apis_on_which_its_values_hold(tmp_path):
    def change(name, does):
        does["sampling"] |= {"temperature": 0.7 if name.target == "chat" else 0.2}

    title = found(tmp_path, change)[1]["sampling.temperature"]
    assert "is now 0.7 (chat; 1 is now 0.2 on completions, responses" in title


def test_a_title_says_if_the_other_apis_change_only_with_our_own_flags(tmp_path):
    def change(name, does):
        if name.target == "completions":
            does["sampling"] |= {"temperature": 0.7}
        elif name.group == "overrides":
            does["sampling"] |= {"temperature": 0.2}

    title = found(tmp_path, change)[1]["sampling.temperature"]
    assert "0.7 (completions; 1 is now 0.2 on chat" in title
    assert title.endswith("messages with the flags of the `overrides` group)")


def test_a_title_says_if_the_change_was_seen_with_our_own_flags_alone(tmp_path):
    change = where(lambda name: name.group == "overrides", sampling={"temperature": 0.7})
    assert "of the `overrides` group)" in found(tmp_path, change)[1]["sampling.temperature"]


def test_what_varies_between_runs_is_no_difference(tmp_path):
    change = always(
        reply=lambda old: old | {"id": "chatcmpl-fedcba9876543210", "created": 1800000000},
        config=lambda old: old | {"instance_id": "2"},
        sampling={"temperature": 1, "skip_clone": False},
    )
    judgement, titles = found(tmp_path, change)
    assert (judgement.verdict, titles) == ("pass", {})


HIT = {"details": {"prompt_tokens_details": {"cached_tokens": 1}}}
NO_HIT = {"details": {"prompt_tokens_details": None}}


@pytest.mark.parametrize(
    ("group", "cached", "regresses"),
    [
        ("fields", (1, 0), False),
        ("fields", (1, 2), True),
        ("fields", (0, 0), True),
        ("fields", (0, 1), True),
        ("cache", (1, 0), True),
    ],
)
def test_a_count_of_cached_tokens_may_be_left_out_after_a_chance_miss(
    tmp_path, group, cached, regresses
):
    before = entry(group, "bare", cached=cached[0], reply=lambda old: old | HIT)
    after = entry(group, "bare", cached=cached[1], reply=lambda old: old | NO_HIT)
    _, titles = found(tmp_path, after, before)
    assert ("reply.details.prompt_tokens_details" in titles) == regresses
    assert bool(titles) == regresses


@pytest.mark.parametrize("counted", [True, False], ids=["scripted", "echo"])
@pytest.mark.parametrize(
    ("field", "causes"),
    [("return_cached_tokens_details", []), ("return_routed_experts", ["reply.sglext"])],
)
def test_a_chance_miss_excuses_only_a_field_about_cached_tokens(counted, field, causes):
    def side(cached, **more):
        facts = {"status": "200"} | ({"tokens cached": cached} if counted else {}) | more
        return {f"fields/completions/{field}/True": facts}

    lost = changes.between(side("1", **{"reply sglext": "an object"}), side("0"))
    assert [each.cause for _, each in lost] == causes


def test_a_request_for_cached_tokens_excuses_no_other_lost_field():
    key, status = "fields/completions/return_cached_tokens_details/True", {"status": "200"}
    fields = {"reply model": '"m"', "reply usage": "an object", "reply usage.total_tokens": "2"}
    lost = changes.between({key: status | fields}, {key: status})
    assert [each.cause for _, each in lost] == ["reply.model", "reply.usage"]


def test_a_request_that_was_refused_and_is_accepted_passes(tmp_path):
    judgement, titles = found(tmp_path, always(), before=entry("limits", "nulls/more", status=400))
    assert (judgement.verdict, list(titles)) == ("pass", ["newly-accepted:changed"])


@pytest.mark.parametrize("broken", [always(status=400), always(**{"no script": True})])
def test_two_engines_that_show_nothing_do_not_pass(tmp_path, broken):
    assert found(tmp_path, broken, before=broken)[0].verdict == "inconclusive"


def test_an_accepted_cause_hides_no_other_in_the_same_reply(tmp_path):
    both = always(sampling={"temperature": 0.7}, reply=without("extra"))
    judgement, _ = found(tmp_path, both, accept=["contract.sampling.temperature"])
    assert [each.id for each in judgement.findings if each.fails] == ["contract.reply.extra"]


@pytest.mark.parametrize(
    ("status", "failing"), [(400, []), (501, []), (500, ["http-5xx.invalid-n"])]
)
def test_check_fails_only_on_a_server_error(tmp_path, status, failing):
    behave = engine(entry("invalid", "n", status=status))
    judgement = judged(
        tmp_path / "run", check_plan(suites=["contract"]), None, behave, only=observed
    )
    assert [each.id for each in judgement.findings] == [f"contract.{id}" for id in failing]
    assert judgement.verdict == ("regressed" if failing else "pass")


def test_a_field_with_no_effect_and_one_that_was_not_sent_are_named(tmp_path):
    def change(name, does):
        does["prompt"] = "the same"
        does["sampling"] = {"temperature": 0.5 if name.topic == "temperature" else 1}
        does["openapi"] = document(options={"type": "object"})

    gaps = {gap.reason: gap.places for gap in found(tmp_path, change, before=change)[0].gaps}
    (no_effect,) = (places for reason, places in gaps.items() if "change nothing" in reason)
    assert "chat.top_p" in no_effect
    assert "chat.temperature" not in no_effect
    assert [places for reason, places in gaps.items() if "not sent" in reason] == [["chat.options"]]


def test_a_snapshot_gates_as_a_baseline_does_and_a_damaged_one_is_named(tmp_path):
    plan = check_plan(suites=["contract"]).model_copy(update={"snapshots": str(tmp_path / "s")})

    def against_the_snapshot(change):
        return judge(record(tmp_path / "new", plan, {"0.31.0": engine(change)}, observed))

    approve(record(tmp_path / "old", plan, {"0.31.0": engine()}, observed), tmp_path / "s")
    assert against_the_snapshot(always()).findings == []
    (finding,) = against_the_snapshot(REGRESSIONS["reply.extra"][0]).findings
    assert (finding.id, finding.fails) == ("contract.reply.extra", True)
    path = tmp_path / "s/hermes.observed.json"
    path.write_text(path.read_text().replace("status = 200", "status: 200", 1))
    with pytest.raises(UsageError, match=r"hermes\.observed\.json: is not a snapshot"):
        against_the_snapshot(always())


def stream(*pieces, **last):
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in pieces)]
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices[-1]["finish_reason"] = "stop"
    chunks = [{"id": "a", "choices": [choice]} for choice in choices]
    chunks[-1] |= last
    body = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
    return Exchange(status=200, body=body, headers=EVENTS)


def test_how_a_stream_is_split_changes_only_the_count_of_events():
    whole, split = (replies.facts(s, values=True) for s in (stream("Six."), stream("S", "ix", ".")))
    assert [name for name in whole | split if whole.get(name) != split.get(name)] == ["deltas"]
    assert whole["events"] == "role, content, finish_reason, [DONE]"
    assert replies.facts(stream("S", id="b"), values=True)["reply id of each chunk"] == "another"


def calls_of_three_choices(order, ids):
    """Each choice sends its role, a call and its finish reason, when `order` names it."""
    left = [
        [
            {"delta": {"role": "assistant"}},
            {"delta": {"tool_calls": [{"index": 0, "id": id, "function": {"name": "f"}}]}},
            {"delta": {}, "finish_reason": "tool_calls"},
        ]
        for id in ids
    ]
    chunks = ({"id": "a", "choices": [{"index": n, **left[n].pop(0)}]} for n in order)
    body = "".join(f"data: {json.dumps(chunk)}\n\n" for chunk in chunks) + "data: [DONE]\n\n"
    return replies.facts(Exchange(status=200, body=body, headers=EVENTS), values=True)


@given(st.permutations([0, 1, 2] * 3))
def test_how_choices_interleave_changes_no_fact(order):
    ids = ("functions.f:0", "functions.f:0", "functions.f:1")
    found = calls_of_three_choices(order, ids)
    assert found == calls_of_three_choices(sorted(order), ids)
    repeats = [found[f"id choices[{n}].delta.tool_calls[0].id"] for n in range(3)]
    assert repeats == ["a new id", "an earlier id", "a new id"]


def test_an_error_inside_a_stream_is_its_status():
    assert replies.status(stream("S", error={"code": 400})) == "400 in a stream"
    assert replies.status(Exchange(status=200, broken="closed")) == "0"


def test_of_a_real_model_only_names_and_types_are_kept():
    first, second = stream("Yes", usage={"tokens": 3}), stream("N", "o", usage={"tokens": 4})
    assert replies.facts(first, values=False) == replies.facts(second, values=False)
    assert replies.facts(first, values=False)["reply usage.tokens"] == "a number"


def test_both_formats_of_a_metrics_page_give_the_same_facts():
    page = METRICS.replace("COUNT", "1")
    other = page.replace("prompt_tokens_total counter", "prompt_tokens counter") + "# EOF\n"
    assert metrics.facts(other, values=True) == metrics.facts(page, values=True) != {}


@pytest.mark.parametrize(
    ("schema", "values"),
    [
        ({"anyOf": [{"type": "boolean"}, {"type": "null"}]}, [True, False]),
        ({"type": "integer", "minimum": 5.0}, [5]),
        ({"type": "array", "items": {"enum": ["a", "b"]}}, [["a"]]),
        ({"type": "object"}, []),
    ],
)
def test_a_new_field_gets_values_from_its_schema(schema, values):
    assert openapi.samples({}, schema) == values


TEXT = st.text(st.sampled_from('a =\\"[]\n é'), max_size=8)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.dictionaries(TEXT, TEXT, max_size=3), min_size=1, max_size=4))
def test_facts_survive_being_written_as_text(trials):
    facts = {f"group/chat/{number} stream": each for number, each in enumerate(trials)}
    assert table.decode(table.encode(facts)) == facts


def test_building_the_cases_again_gives_the_same():
    plan = check_plan(suites=["contract"])
    assert [job.trials for job in jobs(plan)] == [job.trials for job in jobs(plan)]


def asking_for_min_p(name, does):
    does["sampling"] = {"min_p": 0.125 if name.topic == "min_p" else 0}


def test_a_requested_parameter_that_no_longer_reaches_the_worker_is_a_regression(tmp_path):
    _, titles = found(tmp_path, always(sampling={}), before=asking_for_min_p)
    assert list(titles) == ["sampling.min_p.of-a-request", "worker-fields:changed"]


@pytest.mark.parametrize(
    ("accepted", "change", "left"),
    [
        ("sampling.min_p", always(sampling={"min_p": 0.5}), "sampling.min_p.of-a-request"),
        (
            "sampling.min_p.of-a-request",
            where(
                lambda name: name.topic == "min_p", sampling={"min_p": 0}, reply=without("extra")
            ),
            "reply.extra",
        ),
        (
            "thinking",
            where(lambda name: name.group == "defaults", prompt=replaced("⟦</think>⟧", " more")),
            "prompt.bare",
        ),
    ],
)
def test_an_acceptance_hides_no_other_change_of_the_same_request(tmp_path, accepted, change, left):
    def both(name, does):
        asking_for_min_p(name, does)
        change(name, does)

    judgement, _ = found(tmp_path, both, before=asking_for_min_p, accept=[f"contract.{accepted}"])
    assert [each.id for each in judgement.findings if each.fails] == [f"contract.{left}"]


def test_a_snapshot_does_not_hide_the_loss_of_what_the_baseline_has_gained(tmp_path):
    plan = diff_plan(suites=["contract"]).model_copy(update={"snapshots": str(tmp_path / "s")})
    approve(
        record(tmp_path / "old", plan, {"0.30.0": engine(), "0.31.0": engine()}, observed),
        tmp_path / "s",
    )
    drifted = always(sampling={"temperature": 0.7}, reply=lambda old: old | {"more": 1})
    candidate = always(sampling={"temperature": 0.7})
    judgement = judged(tmp_path / "new", plan, engine(drifted), engine(candidate), only=observed)
    assert "contract.reply.more" in [each.id for each in judgement.findings if each.fails]


@pytest.mark.parametrize(
    ("old", "new"),
    [({"default": True}, {"default": False}), ({"maximum": 9}, {"maximum": 5})],
)
def test_a_field_that_is_turned_off_or_narrowed_in_the_document_is_a_regression(tmp_path, old, new):
    before, after = (always(openapi=document(level={"type": "integer"} | s)) for s in (old, new))
    assert list(found(tmp_path, after, before=before)[1]) == ["field.level"]


def test_a_baseline_without_an_openapi_document_hides_no_field(tmp_path):
    def ignoring_top_p(name, does):
        does["openapi"] = document(top_p={"type": "number"})
        does["sampling"] = {"temperature": 0.5 if name.topic == "top_p" else 1}

    _, titles = found(tmp_path, ignoring_top_p, before=entry("fields", "openapi", status=404))
    assert "sampling.temperature" in titles


@pytest.mark.parametrize("broken", [always(metrics="{ not a metric"), always(openapi=[])])
def test_a_page_that_cannot_be_read_is_no_pass(tmp_path, broken):
    assert found(tmp_path, broken, before=broken)[0].verdict == "inconclusive"


@pytest.mark.parametrize(
    "schema", [True, {"anyOf": [True]}, {"type": ["string", "null"]}, {"$ref": 7}, {"enum": 7}]
)
def test_an_odd_schema_in_the_document_is_no_crash(schema):
    assert "field chat odd" in openapi.facts(document(odd=schema))
    assert openapi.samples({}, schema) in ([], ["x"], [7])


def test_an_accepted_lost_event_hides_no_further_one(tmp_path):
    only = {"only_cases": ["replies"], "accept": ["contract.events.a"]}
    assert found(tmp_path / "a", always(events=lambda sent: sent[1:]), **only)[0].verdict == "pass"
    judgement, titles = found(tmp_path / "b", always(events=lambda sent: sent[2:]), **only)
    assert (judgement.verdict, list(titles)) == ("regressed", ["events.b", "events.a"])


def test_an_accepted_prompt_hides_no_other_value_in_its_reply(tmp_path):
    before = always(reply={"ending": "stop"})
    changed = {"prompt": lambda old: f"Now {old}", "reply": {"ending": "abort"}}
    after = where(lambda name: name.topic == "stop", **changed)

    def change(name, does):
        before(name, does)
        after(name, does)

    accept = ["contract.prompt.stop"]
    judgement, _ = found(tmp_path, change, before, only_cases=["replies"], accept=accept)
    assert [each.id for each in judgement.findings if each.fails] == ["contract.reply.ending"]


def test_an_api_that_mostly_fails_on_both_engines_gives_no_verdict(tmp_path):
    broken = where(lambda name: name.target == "responses", status=500)
    judgement, _ = found(tmp_path, broken, before=broken)
    assert judgement.verdict == "inconclusive"
    assert "requests to /v1/responses get a server error" in judgement.gaps[0].reason


def test_a_server_error_on_a_field_that_only_the_engine_lists_fails_a_check(tmp_path):
    behave = engine(where(lambda name: name.topic == "level", status=500))

    def with_follow_ups(job):
        first = behave(job).observations
        more = behave(SimpleNamespace(trials=job.check.follow_up(first))).observations
        return Batch(observations=first + more)

    plan = check_plan(suites=["contract"], only_cases=["fields"])
    judgement = judged(tmp_path / "run", plan, None, with_follow_ups, only=observed)
    assert [each.id for each in judgement.findings if each.fails] == ["contract.http-5xx.level"]


def test_quick_sends_each_field_that_is_kept_from_getting_a_made_up_value():
    trials = [trial for job in jobs(check_plan(suites=["contract"])) for trial in job.trials]
    named = [(ProbeName.of(each.key).target, each) for each in trials if each.path]
    sent = {(api, field) for api, trial in named for field in trial.request}
    listed = {each for each in listed_fields() if each[0] in API_NAMES and each[1][0] != "$"}
    assert listed - sent == set()


def test_a_reply_with_no_text_does_not_prove_a_constraint(tmp_path):
    def silent(job):
        body = json.dumps({"choices": [{"message": {"content": ""}, "finish_reason": "stop"}]})
        exchange = Exchange(status=200, body=body)
        return Batch(observations=[Observation(case=t, exchange=exchange) for t in job.trials])

    plan = check_plan(suites=["contract"], only_cases=["text-before-reasoning"])
    (finding,) = judged(tmp_path / "run", plan, None, silent).findings
    assert finding.id == "contract.text-before-reasoning.content-altered"


@pytest.mark.parametrize(("steps", "shown"), [(29, 29), (30, 30), (31, 30), (46, 30), (47, 47)])
def test_only_a_few_steps_past_a_stop_string_are_left_out_of_the_metrics(steps, shown):
    page = (
        "# TYPE vllm:prompt_tokens counter\nvllm:prompt_tokens_total 20\n"
        "# TYPE vllm:generation_tokens counter\nvllm:generation_tokens_total 10\n"
        f"# TYPE vllm:iteration_tokens_total histogram\nvllm:iteration_tokens_total_sum {steps}\n"
    )
    assert metrics.increases("", page)["increase vllm:iteration_tokens_total_sum"] == str(shown)


def echo_facts(text, trace, id="fields/chat/bare", **more):
    trials = (each for job in jobs(check_plan(suites=["contract"])) for each in job.trials)
    case = next(each for each in trials if each.id == id)
    reply = {"id": "chatcmpl-1", "choices": [{"message": {"content": text}}], **more}
    exchange = Exchange(status=200, body=json.dumps(reply), headers=JSON)
    seen = Observation(case=case, exchange=exchange, trace=trace)
    return {case.key: {"status": "200"} | echoed.facts(seen)}


@pytest.mark.parametrize("miss", [{"cached_tokens": 0}, None])
@pytest.mark.parametrize(
    ("id", "compared"),
    [
        ("cache/chat/warm", True),
        ("cache/completions/warm/prompts", False),
        ("cache/chat/warm/choices", True),
    ],
)
def test_the_echo_models_cache_hits_are_compared_only_for_a_single_prompt(id, compared, miss):
    trace = Trace(prompt_tokens=150)
    hit, missed = (
        echo_facts("Six", trace, "cache/chat/bare")
        | echo_facts("Six", trace, id, usage={"prompt_tokens_details": details})
        for details in ({"cached_tokens": 128}, miss)
    )
    assert any(each.regressed for _, each in changes.between(hit, missed)) == compared
    assert bool(list(changes.between(missed, hit))) == compared

    older_snapshot = {key: without(echoed.SEVERAL_PROMPTS)(facts) for key, facts in hit.items()}
    assert list(changes.between(older_snapshot, hit)) == []
    assert bool(list(changes.between(older_snapshot, missed))) == compared


@pytest.mark.parametrize("on_the_candidate", [False, True])
@pytest.mark.parametrize(
    ("fields", "cause"),
    [({"usage": {}}, "reply.model"), ({"model": "echo", "usage": None}, "reply.usage")],
)
def test_a_reply_that_leaves_its_script_hides_no_lost_field(on_the_candidate, fields, cause):
    sides = [("Six<|im_end|>", None), ("Six", Trace(prompt_tokens=23))]
    old, new = reversed(sides) if on_the_candidate else sides
    found = changes.between(echo_facts(*old, model="echo", usage={}), echo_facts(*new, **fields))
    assert {each.cause for _, each in found if each.regressed} - {"reply.text"} == {cause}


def test_nor_does_it_hide_a_field_that_an_event_has_lost():
    trials = (each for job in jobs(check_plan(suites=["contract"])) for each in job.trials)
    case = next(each for each in trials if each.id == "defaults/messages/streamed")

    def facts(trace, **message):
        events = [{"type": "message_start", "message": message}, {"type": "message_stop"}]
        body = "".join(f"data: {json.dumps(each)}\n\n" for each in events)
        exchange = Exchange(status=200, body=body, headers={"content-type": "text/event-stream"})
        seen = Observation(case=case, exchange=exchange, trace=trace)
        return echo_facts("Six", None) | {case.key: {"status": "200"} | echoed.facts(seen)}

    found = changes.between(facts(None, model="echo"), facts(Trace(prompt_tokens=23)))
    assert [each.cause for _, each in found if each.regressed] == ["reply.model"]


@pytest.mark.parametrize("on_the_candidate", [False, True])
def test_an_echo_reply_that_leaves_its_script_on_one_side_is_one_change(on_the_candidate):
    sides = [echo_facts("Six<|im_end|>", None), echo_facts("Six", Trace(prompt_tokens=23))]
    found = changes.between(*(reversed(sides) if on_the_candidate else sides))
    assert [(each.cause, each.regressed) for _, each in found] == [("reply.text", on_the_candidate)]
