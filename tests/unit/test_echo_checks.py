"""The checks that only the echo model can run, on replies that a sound or a faulty engine gives."""

import json
from collections import Counter, defaultdict

import numpy
import pytest

from enginegate import formats
from enginegate.checks import Context, all_checks, ledger
from enginegate.config import direct
from enginegate.echo import vocabulary, weights
from enginegate.model.exchange import Exchange
from enginegate.model.records import Observation


def graded(check, reply):
    return [each.status for each in settled(check, reply).values()]


def settled(check, reply):
    """`reply` gives the text for a trial."""
    plan = direct.check("0.31.0", direct.Settings())
    plan = direct.with_model(plan, ["hermes"], {"echo": True, "reasoning": False})
    counters = defaultdict(Counter)
    context = Context(plan, plan.deployments()[0], counters)
    observations = []
    for batch in all_checks()[check].batches(context):
        drafts = {context.metrics.drafts_accepted: 1, context.metrics.drafts_proposed: 2}
        counters[batch.server.label].update(drafts)
        for trial in batch.trials:
            body = {"choices": [{"message": {"content": reply(trial)}, "finish_reason": "stop"}]}
            exchange = Exchange(status=200, body=json.dumps(body))
            observations.append(Observation(case=trial, exchange=exchange))
    return ledger.settle(all_checks()[check], observations, context)


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("QX}" * 13 + 'QX"' * 37, "ok"),
        ("QX}" * 24 + 'QX"' * 26, "failed"),
        ("QX}" * 5 + 'QX"' * 45, "failed"),
        ("QX}" * 13 + "QX!" + 'QX"' * 36, "failed"),
        ("", "failed"),
    ],
)
def test_a_drafted_token_must_keep_its_odds(text, status):
    assert graded("drafted-odds", lambda t: text if t.server.drafts else 'QX"' * 50) == [status]


def test_a_regex_that_fails_without_drafts_is_not_blamed_on_them():
    assert graded("drafted-odds", lambda trial: "") == ["unjudged"]


@pytest.mark.parametrize(
    ("biased", "plain", "status"),
    [("Q" * 9, "", "ok"), ("Q" * 9, "Q" * 9, "failed"), ("", "", "unjudged")],
)
def test_a_request_must_not_get_anothers_logit_bias(biased, plain, status):
    assert graded("sampler-state", lambda t: biased if "logit_bias" in t.request else plain) == [
        status
    ]


def test_an_empty_reply_that_is_expected_counts_as_an_answer():
    trials = []
    graded("sampler-state", lambda trial: trials.append(trial) or "")
    body = json.dumps({"choices": [{"message": {"content": ""}, "finish_reason": "stop"}]})
    seen = (Observation(case=each, exchange=Exchange(status=200, body=body)) for each in trials)
    answered = {each.case.id.rpartition("/")[2] for each in seen if not ledger.unanswered(each)}
    assert answered == {"plain"}


def test_seeded_requests_are_sent_after_the_short_ones():
    """They then move to other rows of the batch, which is where an engine can lose a seed."""
    trials = []
    graded("sampler", lambda trial: trials.append(trial) or "")
    assert ["seed" in each.request for each in trials[-4:]] == [False, True, True, True]
    assert trials[-4].request["max_tokens"] < trials[-1].request["max_tokens"] / 10


def test_top_p_is_tried_on_logits_at_which_vllms_gpu_kernel_does_not_underflow():
    """That kernel takes its softmax around the mean plus ten standard deviations, in float32."""
    trials = []
    graded("sampler", lambda trial: trials.append(trial) or "")
    head = weights.tensors(vocabulary.of(formats.get("hermes")), ())["lm_head.weight"]
    requests = [each.request for each in trials if each.request["top_p"] < 1]
    assert len(requests) == 2
    for request in requests:
        logits = head[:, weights.CONSTANT] * weights.LARGE
        for token, bias in request["logit_bias"].items():
            logits[int(token)] += bias
        logits /= request["temperature"]
        shares = numpy.exp(logits - logits.mean() - 10 * logits.std())
        assert shares.dtype == numpy.float32
        likeliest = sorted(shares / shares.sum())[-3:]
        assert likeliest == pytest.approx([0.19, 0.31, 0.51], abs=0.005)


def test_it_says_that_it_cannot_see_which_token_ended_a_reply():
    result = settled("beside-tools", lambda trial: "")["stop-token-after-a-call ending"]
    assert result.status == "unjudged"
    assert "own stop token was not judged" in result.detail
