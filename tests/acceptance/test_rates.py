"""Rates on real releases, with a small real model and with a scripted one."""

import json

import forking
import pytest
from commands import gate

from enginegate.model.traffic import Traffic

pytestmark = pytest.mark.acceptance
CURE = ("--candidate-args", "--tool-strict-level parameter")


def test_a_real_model_loses_accuracy_and_its_replies_can_be_replayed(tmp_path, shared):
    requests = shared / "data/bfcl/BFCL_v4_simple_python.json"
    command = ("diff", "0.30.0", "0.31.0", "--format", "hermes")
    options = ("--suite", "accuracy", "--weights", "HuggingFaceTB/SmolLM2-360M-Instruct")
    options += ("--requests", requests, "--limit", "40", "--tool-choice", "required")
    outcome = gate(tmp_path, *command, *options, out="real").expect(1)
    before, after = outcome.summary["accuracy"]
    assert (before["requests"], after["requests"]) == (40, 40)
    assert before["schema_valid"] > after["schema_valid"]

    cured = gate(tmp_path, *command, *options, *CURE, out="cured")
    assert cured.summary["verdict"] in ("pass", "inconclusive")

    results = "real/k2vv/0.31.0-hermes/results.jsonl"
    replayed = gate(tmp_path, *command, "--replay", results, "--no-remedy").expect(1)
    assert list(replayed.findings("regressed")) == ["replay.invalid-admitted"]


def test_a_set_rate_of_slips_shows_on_upstream_and_not_on_the_fork(tmp_path):
    bundled = [request.body for request in Traffic().read()]
    with (tmp_path / "r.jsonl").open("w") as file:
        for number in range(2000):
            body = bundled[number % len(bundled)]
            messages = [{"role": "user", "content": f"Request {number}"}]
            print(json.dumps({"messages": messages, "tools": body["tools"][-3:]}), file=file)
    patch = forking.patch(tmp_path / "all.patch", "0.30.0", forking.CONSTRAIN_EVERYTHING)
    command = ("diff", "0.30.0", "0.31.0", "--baseline-patch", patch, "--format", "kimi_k2")
    options = ("--suite", "accuracy", "--requests", "r.jsonl", "--slip-rate", "9", "--no-remedy")

    def rates(outcome):
        return [each["schema_valid"] / 2000 for each in outcome.summary["accuracy"]]

    fork, upstream = rates(gate(tmp_path, *command, *options).expect(1))
    assert (fork, upstream) == (1, pytest.approx(0.91, abs=0.005))
    assert rates(gate(tmp_path, *command, *options, *CURE, out="cured").expect(0)) == [1, 1]


def test_the_constraints_cost_is_measured_where_the_grid_shows_that_it_is_on(tmp_path, small_model):
    options = ("--format", "hermes", "--weights", small_model, "--suite", "accuracy")
    traffic = ("--limit", "4", "--max-tokens", "32", "--tool-choice", "required")
    outcome = gate(tmp_path, "check", "0.31.0", *options, *traffic, "--constraint-cost")
    (found,) = outcome.summary["accuracy"]
    cost = found["constraint_cost"]
    assert [cost[arm]["enforced"] for arm in cost] == ["arguments", "envelope"]
    assert all(each["completion_tokens"] > 0 for each in cost.values())
