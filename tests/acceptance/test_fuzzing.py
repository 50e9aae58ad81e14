"""Long runs of the fuzzer. Each needs both cores."""

import json
import os
import re
import shlex
import subprocess
import sys

import planted
import pytest
from commands import ENGINEGATE, ROOT, gate, run

from enginegate.config import direct
from enginegate.engines import builds

pytestmark = pytest.mark.acceptance
TEN_MINUTES = ("--minutes", "10", "--seed", "1", "--fresh", "--no-remedy")
BATCHES = sorted(ROOT.glob("benchmarks/faults/fuzz/*.yaml"))


@pytest.mark.parametrize("release", ["0.35.0", "sglang:1.0.1"])
def test_a_release_passes_against_itself(tmp_path, release):
    outcome = gate(tmp_path, "fuzz", release, release, *TEN_MINUTES).expect(0)
    assert outcome.findings("regressed", "changed", "fixed") == {}
    assert len(outcome.findings()) <= 20
    assert [len(each["formats"]) for each in outcome.summary["fuzz"].values()] == [3]


@pytest.mark.parametrize(
    ("script", "release"), [("vllm", "0.36.0"), ("xgrammar", "0.36.0"), ("sglang", "sglang:1.0.1")]
)
def test_each_listed_fault_shows_with_the_engine_alone(tmp_path, script, release):
    build = builds.prepare(direct.engine(release, direct.Settings()))
    command = [build.python, "-P", ROOT / f"docs/reproducers/{script}_faults.py"]
    lines = run(command, tmp_path, env=os.environ | {"PYTHONPATH": ""}).expect(0).text.splitlines()
    shown = [json.loads(line) for line in lines if line.startswith('{"fault"')]
    page = (ROOT / "docs/fuzzing-faults.md").read_text()
    section = next(each for each in page.split("\n## ")[1:] if f"{script}_faults.py" in each)
    listed = re.findall(r"(?m)^\| `(\w+)`", section)
    assert [each["fault"] for each in shown if each["got"] != each["right"]] == listed != []


@pytest.mark.parametrize("batch", BATCHES, ids=lambda path: path.stem)
def test_it_finds_twelve_of_fifteen_planted_faults(batch):
    faults = [each.id for each in planted.Batch.read(batch).faults]
    command = [sys.executable, "benchmarks/planted.py", batch, "--depth", "fuzz", *faults]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=4 * 3600)
    print(done.stdout)  # so that -s shows the score
    assert re.search(r"caught 1[2-5] of 15 faults", done.stdout), done.stderr


def test_it_and_the_suites_reach_85_percent_of_the_changed_parser_and_api_lines(tmp_path):
    formats = "hermes,kimi_k2,qwen3_coder,glm47,deepseek_v4,kimi_k3,llama3_json,openai"
    suites = ("--suite", "enforcement,formats,interactions,contract")
    options = ("--format", formats, *suites, "--candidate-env", "ENGINEGATE_COVERAGE=1")
    outcome = gate(tmp_path, "fuzz", "0.30.0", "0.35.0", *options, *TEN_MINUTES).expect(1)
    assert outcome.summary["errors"] == []
    (fuzzed,) = outcome.summary["fuzz"].values()
    parts = [fuzzed["parts"][name] for name in ("parsers", "APIs")]
    assert sum(p["reached"] for p in parts) >= 0.85 * sum(p["changed_lines"] for p in parts) > 0


def test_the_harmless_changes_pass(tmp_path):
    changes = [each for batch in BATCHES for each in planted.Batch.read(batch).harmless]
    together = changes[0].model_copy(update={"edits": [e for c in changes for e in c.edits]})
    (patch := tmp_path / "harmless.patch").write_text(together.patch())
    gate(tmp_path, "fuzz", "0.35.0", "0.35.0", "--candidate-patch", patch, *TEN_MINUTES).expect(0)


def test_a_lost_constraint_has_its_remedy_and_its_command_shows_it_again(tmp_path):
    id = "server=fuzz,call0,call0.arg0,call0.arg0.wrong-type,tool_choice=required"
    outcome = gate(tmp_path, "fuzz", "0.30.0", "0.31.0", "--format", "kimi_k2", "--case", id)
    found = outcome.expect(1).findings("regressed")[
        "fuzz.call+tool_choice-required+wrong-type.invalid-admitted"
    ]
    assert found["remedy"]["args"] == ["--tool-strict-level", "parameter"]
    again = [*ENGINEGATE, *shlex.split(found["reproduce"])[1:], "--no-remedy", "--out", "again"]
    assert found["id"] in run(again, tmp_path, "again").expect(1).findings("regressed")


def test_it_runs_with_the_echo_model_in_the_engines_own_model_runner(tmp_path, runner_image):
    import images

    settings = (*images.RUNNER_OPTIONS, "-n", "1")
    options = ("--echo", "--format", "hermes", "--no-reasoning", "--minutes", "1", "--seed", "1")
    outcome = gate(tmp_path, "fuzz", runner_image, *settings, *options)
    assert (outcome.summary["evidence"], outcome.summary["errors"]) == (["echo"], [])
    assert [each["inputs"] > 100 for each in outcome.summary["fuzz"].values()] == [True]
