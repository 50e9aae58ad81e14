"""vLLM's own CPU model runner serves the echo model, in a container that we start."""

import images
import pytest
from commands import gate

from enginegate.util.files import cache, locked

pytestmark = pytest.mark.docker


def test_the_real_runner_has_the_scripted_grid_and_counts_real_drafts(tmp_path, runner_image):
    cases = ("--case", "required-*", "--case", "auto-strict-true", "--case", "drafted-wrong-call")
    options = (*images.RUNNER_OPTIONS, "--format", "hermes", "--no-reasoning", *cases)
    with locked(cache("docker-tests")):
        outcome = gate(tmp_path, "agree", runner_image, *options, "-n", "1").expect(0)
    assert "disagree on 0 of" in outcome.text
    outcome.out /= "echo"
    summary = outcome.summary
    assert (summary["verdict"], summary["evidence"]) == ("pass", ["echo"])
    assert [gap for gap in summary["not_judged"] if "draft" in gap["reason"].lower()] == []
    levels = [outcome.grid["required", strict] for strict in ("unset", "true")]
    assert levels == ["envelope", "arguments"]
    assert summary["engines"][0]["versions"]["xgrammar"] == "0.2.7"
