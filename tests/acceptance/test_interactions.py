import contextlib
import subprocess
import sys

import pytest
from commands import gate

pytestmark = pytest.mark.acceptance
SUITE = ("--suite", "interactions", "--format", "hermes,kimi_k2,qwen3_coder")


@pytest.mark.parametrize(
    ("release", "id", "symptom", "grammar"),
    [
        ("0.24.0", "interactions.drafts.server-error", "HTTP 500", "a tool grammar"),
        (
            "0.25.0",
            "interactions.drafts.json.value-altered",
            "brace is doubled",
            "a response format",
        ),
    ],
)
def test_a_draft_that_spans_the_end_of_reasoning(tmp_path, release, id, symptom, grammar):
    outcome = gate(tmp_path, "diff", "0.30.0", release, *SUITE, "--no-remedy").expect(1)
    finding = outcome.findings("regressed")[id]
    assert symptom in finding["title"]
    assert "</think> was draft" in finding["title"]
    assert set(finding["conditions"]) == {"a reasoning parser", "speculative decoding", grammar}


@contextlib.contextmanager
def busy(processes):
    spin = "import time\nend = time.time() + 900\nwhile time.time() < end: pass"
    started = [subprocess.Popen([sys.executable, "-c", spin]) for _ in range(processes)]
    try:
        yield
    finally:
        for process in started:
            process.kill()
            process.wait()


def test_five_fresh_runs_give_the_same_findings(tmp_path):
    seen = []
    for load in (0, 0, 0, 0, 2):
        with busy(load):
            summary = gate(tmp_path, "check", "0.25.0", *SUITE[:3], "hermes").expect(1).summary
        findings = [(f["id"], f["title"], f["formats"], f["cases"]) for f in summary["findings"]]
        seen.append((findings, summary["not_judged"], summary["errors"]))
    assert seen == [seen[0]] * 5
