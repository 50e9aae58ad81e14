import json

import pytest
from invented import chat_body, check_plan, judged, observe

from enginegate import adapters
from enginegate.checks import expectation
from enginegate.config.case_file import read_cases
from enginegate.model.cases import Call
from enginegate.model.exchange import Exchange
from enginegate.model.records import Batch
from enginegate.runner.approve import approve
from enginegate.util.errors import UsageError

CASES = """\
anchors: {tool: &tool {name: f, parameters: {type: object}}}
cases:
  - id: mine
    format: hermes
    tools: [{<<: *tool, strict: true}]
    wants:
      - calls: [{name: f, arguments: {day: never}}]
      - calls: &right [{name: f, arguments: {day: 2026-01-31}}]
    expect: {calls: *right}
    fails_on: [0.31.0]
"""


def test_a_date_stays_text_and_a_case_runs_both_ways(write):
    (case,) = read_cases(write("cases.yaml", CASES))
    assert case.expect.calls[0].arguments == {"day": "2026-01-31"}
    assert [trial.key for trial in case.trials()] == ["mine", "mine stream"]


def test_a_case_with_drafts_runs_at_every_alignment(write):
    (case,) = read_cases(write("cases.yaml", CASES + "    server: {drafts: 2}\n    stream: false"))
    assert [trial.drafts.shift for trial in case.trials()] == [0, 1, 2]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("expect: {calls: *right}", "stream: true", r":3:5: 'mine' could never fail"),
        ("{calls: *right}", "{content: null}", r":3:5: 'mine' could never fail"),
        ("{calls: *right}", "{call: *right}", r":9:14: unknown key 'call'. Did you mean 'calls'"),
        ("format: hermes", "format: hermez", r":4:5: unknown format 'hermez'"),
        ("format: hermes", "request: {stream: true}", r":4:15: `stream` cannot be set in"),
        ("cases:", "case:", r":1:1: holds no cases"),
    ],
)
def test_an_error_names_its_place(write, old, new, message):
    with pytest.raises(UsageError, match=rf"cases\.yaml{message}"):
        read_cases(write("cases.yaml", CASES.replace(old, new)))


@pytest.mark.parametrize(("refused", "cases"), [(True, []), (False, [["mine"]])])
def test_the_verdict_is_what_the_engine_did_and_not_fails_on(tmp_path, write, refused, cases):
    def engine(job):
        return Batch(observations=[observe(case, refused) for case in job.trials])

    plan = check_plan(case_files=[write("cases.yaml", CASES)])
    assert [f.cases for f in judged(tmp_path / "run", plan, None, engine).findings] == cases


def drafting(accepted, proposed, grammar="structural_tag"):
    metrics = adapters.DEFAULT.metrics
    counters = {metrics.drafts_accepted: accepted, metrics.drafts_proposed: proposed}

    def seen(case):
        own = observe(case, refused=True)
        trace = own.trace.model_copy(update={"constraint_kind": grammar})
        return own.model_copy(update={"trace": trace})

    return lambda job: Batch(observations=list(map(seen, job.trials)), counters=counters)


@pytest.mark.parametrize(
    ("engine", "verdict"),
    [
        (drafting(0, 0), "inconclusive"),
        (drafting(0, 5), "inconclusive"),
        (drafting(6, 5), "inconclusive"),
        (drafting(5, 5, grammar=None), "inconclusive"),
        (drafting(4, 5, grammar=None), "pass"),
        (drafting(5, 5), "pass"),
    ],
)
def test_drafts_that_the_metrics_do_not_show_prove_nothing(tmp_path, write, engine, verdict):
    plan = check_plan(case_files=[write("cases.yaml", CASES + "    server: {drafts: 2}\n")])
    assert judged(tmp_path / "run", plan, None, engine).verdict == verdict


def test_a_snapshot_from_before_such_drafts_were_judged_still_gates(tmp_path, write):
    plain = "  - {id: plain, format: hermes, wants: [{text: hi}], expect: {content: hi}}\n"
    plan = check_plan(case_files=[write("cases.yaml", CASES + "    server: {drafts: 2}\n" + plain)])
    approve(judged(tmp_path / "old", plan, None, drafting(0, 0)).run, folder := tmp_path / "kept")
    for path in folder.glob("*.json"):
        path.write_text(json.dumps(json.loads(path.read_bytes()) | {"edition": 10}))
    plan = plan.model_copy(update={"snapshots": str(folder)})
    assert judged(tmp_path / "new", plan, None, drafting(5, 5)).verdict == "pass"


@pytest.mark.parametrize(
    ("exchange", "kind"),
    [
        (Exchange(status=500, body="oops"), "server-error"),
        (Exchange(status=400, body="{}"), "request-rejected"),
        (Exchange(status=200, body="<html>"), "malformed-reply"),
        (Exchange(status=200, body=chat_body(False, "text")), "call-lost"),
        (Exchange(status=200, body=chat_body(False, calls=[Call(name="f")])), "value-altered"),
        (Exchange(status=200, body=chat_body(False, calls=[Call(name="f")] * 2)), "call-invented"),
    ],
)
def test_each_kind_of_fault_is_told_apart(write, exchange, kind):
    trial = next(read_cases(write("cases.yaml", CASES))[0].trials())
    observation = observe(trial, refused=True).model_copy(update={"exchange": exchange})
    assert expectation.miss(observation).kind == kind


def test_values_are_compared_as_json():
    assert expectation.same({"a": [1]}, {"a": [1.0]})
    for left, right in ((1, True), ("1", 1), (None, False), (2**70 + 1, float(2**70))):
        assert not expectation.same([left], [right])


def expecting(write, expect, stream=False):
    text = CASES.replace("{calls: *right}", expect) + f"    stream: {str(stream).lower()}\n"
    return write("cases.yaml", text)


@pytest.mark.parametrize(
    ("path", "passing"), [(None, [400, 404, 413, 422]), ("/tokenise", [400, 413, 422])]
)
def test_only_an_error_about_the_request_itself_counts_as_a_rejection(write, path, passing):
    trial = next(read_cases(expecting(write, "{may_be_rejected: true}"))[0].trials())
    sent = observe(trial, refused=True).model_copy(
        update={"case": trial.model_copy(update={"path": path})}
    )
    misses = {
        status: expectation.miss(
            sent.model_copy(update={"exchange": Exchange(status=status, body="{}")})
        )
        for status in (400, 401, 403, 404, 405, 408, 413, 422, 429, 500)
    }
    assert [status for status, miss in misses.items() if miss is None] == passing


def seen(case):
    facts = {"prompt": "⟦<s>⟧Hi⟦</think>⟧", "sampling": {"temperature": 1.0, "stop": []}}
    return observe(case, refused=True, **facts)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("expect", "kind"),
    [
        ("{prompt: {equals: <s>Hi</think>, contains: Hi, lacks: [Bye]}}", None),
        ("{prompt: {equals: Hi}}", "prompt-altered"),
        ("{prompt: {ends_with: <think>}}", "prompt-altered"),
        ("{prompt: {contains: [Hi, Bye]}}", "prompt-altered"),
        ("{prompt: {lacks: Hi}}", "prompt-altered"),
        ("{sampling: {temperature: 1, stop: []}}", None),
        ("{sampling: {temperature: 0.5}}", "sampling-altered"),
        ("{raw: {choices.0.finish_reason: tool_calls, usage: $absent}}", None),
        ("{raw: {usage: null}}", "field-altered"),
        ("{raw: {choices.0.index: $absent}}", "field-altered"),
    ],
)
def test_a_case_can_expect_a_prompt_sampling_or_raw_field(write, expect, kind, stream):
    (case,) = read_cases(expecting(write, expect, stream))
    miss = expectation.miss(seen(case))
    assert (miss and miss.kind) == kind


def test_a_sampling_parameter_that_the_engine_lacks_is_not_judged(tmp_path, write):
    plan = check_plan(case_files=[expecting(write, "{sampling: {temprature: 1}}")])
    judgement = judged(
        tmp_path / "run", plan, None, lambda job: Batch(observations=list(map(seen, job.trials)))
    )
    assert (judgement.verdict, judgement.findings) == ("inconclusive", [])
    assert any("Did you mean 'temperature'" in gap.reason for gap in judgement.gaps)


@pytest.mark.parametrize(
    "expect", ["{prompt: {}}", "{sampling: {}}", "{raw: {}}", "{status: 400, sampling: {n: 1}}"]
)
def test_an_expectation_that_could_not_fail_is_refused(write, expect):
    with pytest.raises(UsageError, match=r"cases\.yaml:9:"):
        read_cases(expecting(write, expect))
