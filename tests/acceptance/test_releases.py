"""What is known of real releases, found by running them."""

import re
import subprocess
import sys
import zipfile

import pytest
from commands import ROOT, gate, run
from uv import find_uv_bin

from enginegate import formats
from enginegate.engines import index
from enginegate.judge.verdict import judge
from enginegate.report import screen
from enginegate.store.run import Run

pytestmark = pytest.mark.acceptance
LOST = "required and named calls with strict unset fell from arguments to envelope"
WEAKER = "enforcement.arguments-unconstrained"
# With a later version, these two releases reject every chat request for Mistral's models.
FOR_MISTRAL = ("--pin", "mistral_common==1.12.0")


def test_0_31_loses_the_arguments_of_tools_that_do_not_say_strict(tmp_path):
    outcome = gate(tmp_path, "diff", "0.30.0", "0.31.0").expect(1)
    finding = outcome.findings()[WEAKER]
    assert LOST in finding["title"]
    assert set(finding["formats"]) >= set(formats.defaults()[:5])
    assert outcome.summary["errors"] == []
    assert finding["remedy"]["args"] == ["--tool-strict-level", "parameter"]
    assert "--tool-strict-level" in [
        c["name"] for c in outcome.summary["changed_defaults"]["0.31.0"]
    ]
    assert len(screen.render(judge(Run(outcome.out))).splitlines()) <= 40


def test_one_flag_cures_it(tmp_path):
    cure = ("--candidate-args", "--tool-strict-level parameter", "--suite", "enforcement")
    gate(tmp_path, "diff", "0.30.0", "0.31.0", *cure, *FOR_MISTRAL).expect(0)


def test_0_28_has_no_tool_grammar_beside_a_reasoning_parser(tmp_path):
    outcome = gate(tmp_path, "diff", "0.25.0", "0.28.0", "--format", "qwen3_coder", "--no-remedy")
    finding = outcome.expect(1).findings("regressed")["enforcement.no-grammar"]
    assert finding["conditions"] == ["a reasoning parser"]
    assert any("Drafts were not judged" in gap["reason"] for gap in outcome.summary["not_judged"])
    assert "formats.values.whitespace.value-altered:fixed" in outcome.findings()


def test_0_24_stops_constraining_auto_requests(tmp_path):
    options = ("--format", "qwen3_coder", "--env", "VLLM_ENFORCE_STRICT_TOOL_CALLING=1")
    outcome = gate(tmp_path, "diff", "0.23.0", "0.24.0", *options, "--no-remedy").expect(1)
    title = outcome.findings("regressed")["enforcement.no-grammar"]["title"]
    assert "auto calls with strict unset fell from arguments to none" in title


def test_a_release_does_not_differ_from_itself(tmp_path):
    outcome = gate(tmp_path, "diff", "0.35.0", "0.35.0", "--fresh").expect(0)
    assert outcome.findings("regressed", "fixed", "changed") == {}
    assert not any(engine["reused"] for engine in outcome.summary["engines"])
    # Every format passes its controls, and one with no grammar is reported so.
    assert not [id for id in outcome.findings() if id.startswith("enforcement.control")]
    assert "gemma4" in outcome.findings()["enforcement.no-grammar:still-failing"]["formats"]
    assert len(outcome.summary["tables"]) == 2 * len(formats.defaults())


def test_every_supported_release_runs_and_the_atlas_says_where_each_change_came(tmp_path):
    squares = ("--case", "[ar]*-strict-unset", "--case", "[ar]*-strict-true")
    outcome = gate(
        tmp_path, "atlas", "--format", "qwen3_coder", "--suite", "enforcement", *squares
    ).expect(0)
    assert "**arguments** 0.23.0 to 0.30.0; **envelope** 0.31.0 to" in outcome.text
    assert len(outcome.summary["engines"]) >= 15


@pytest.mark.parametrize("how", ["wheel", "git"])
def test_an_installed_copy_runs_from_an_empty_folder(tmp_path, how):
    uv, programs = find_uv_bin(), tmp_path / "venv/bin"
    wanted = f"git+file://{ROOT}"
    if how == "wheel":
        subprocess.run([uv, "build", "--wheel", "--out-dir", tmp_path, ROOT], check=True)
        (wanted,) = tmp_path.glob("*.whl")
        names = zipfile.ZipFile(wanted).namelist()
        assert "enginegate/bundled/suites/enforcement/test_grid.py" in names
        assert not [name for name in names if name.endswith((".pyc", ".log"))]
    subprocess.run([uv, "venv", "--python", sys.executable, tmp_path / "venv"], check=True)
    subprocess.run([uv, "pip", "install", "--python", programs / "python", wanted], check=True)
    (empty := tmp_path / "empty").mkdir()
    grid = ("--format", "kimi_k2", "--suite", "enforcement", "--no-remedy", "--out", "out")
    outcome = run([programs / "enginegate", "diff", "0.30.0", "0.31.0", *grid], empty).expect(1)
    assert LOST in outcome.findings()[WEAKER]["title"]

    run([programs / "enginegate", "init"], empty).expect(0)
    pytest_run = [programs / "pytest", "-n", "2", "--junitxml", "junit.xml"]
    if how == "wheel":
        assert "4 passed" in run(pytest_run, empty).expect(0).text
    else:
        matrix = empty / "matrix.yaml"
        matrix.write_text(matrix.read_text().replace("args: --tool-strict-level parameter", ""))
        printed = run(pytest_run, empty).expect(1).text
        assert f"finding[{WEAKER}]" in printed
        assert max(map(int, re.findall(r"\[ *(\d+)%\]", printed))) == 100
        assert LOST in " ".join((empty / "junit.xml").read_text().split())


def test_the_shipped_matrix_is_green(tmp_path):
    command = [sys.executable, "-m", "pytest", "suites", "-n", "2", "--gate-out", tmp_path / "out"]
    outcome = run(command, ROOT, tmp_path / "out").expect(0)
    assert outcome.summary["stale_acceptances"] == []


def test_the_watch_compares_each_new_release_once(tmp_path):
    pinned, newest = map(str, index.releases()[-2:])
    (tmp_path / "requirements.txt").write_text(f"vllm=={pinned}\n")
    square = "--format hermes --no-reasoning --suite enforcement --case required-strict-true"
    command = ("watch", "requirements.txt", "--options", square)
    gate(tmp_path, *command).expect(0)
    assert f"PASS: {pinned} -\\> {newest}" in (tmp_path / "out/issue.md").read_text()
    assert "no new release" in gate(tmp_path, *command).expect(0).text
    assert not (tmp_path / "out/issue.md").exists()


@pytest.mark.parametrize("attempt", range(5))
def test_no_default_changes_between_two_starts_of_a_release(tmp_path, attempt):
    outcome = gate(tmp_path, "diff", "0.35.0", "0.35.0", "--format", "kimi_k2", "--fresh").expect(0)
    assert outcome.findings("regressed", "changed", "fixed") == {}
    assert not any(outcome.summary["changed_defaults"].values())


def test_text_after_a_call_is_tried_once_the_reasoning_is_closed(tmp_path, shared):
    template = shared / "data/chat-templates/ik-llama-cpp/Qwen3.5-4B.jinja"
    model = ("--format", "qwen3_coder", "--reasoning", "--chat-template", template)
    outcome = gate(tmp_path, "diff", "0.30.0", "0.35.0", *model, "--case", "text-after-the-call")
    assert outcome.expect(0).findings() == {}
