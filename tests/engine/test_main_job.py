"""One real diff of one format, and what must hold of real engines' processes."""

import functools
import os
import signal
import subprocess

import psutil
import pytest
from commands import ENGINEGATE, alive, gate, wait_for

pytestmark = pytest.mark.engine
GRID = ("--format", "hermes", "--suite", "enforcement")
ONE_SQUARE = (*GRID, "--case", "auto-strict-true", "--no-reasoning")
DRAFTED_CALL = """
cases:
  - id: drafted-calls
    server: {drafts: 3}
    tools: [{name: f, parameters: {type: object, properties: {unit: {enum: [c]}}}}]
    request: {tool_choice: required}
    wants: [{calls: &right [{name: f, arguments: {unit: c}}]}]
    expect: {calls: *right}
"""
SABOTAGE = """
from enginegate_inside.scripted_model import ScriptedModel
ScriptedModel.step = lambda *arguments: 1 / 0
"""


def test_the_upgrade_to_0_31_loses_enforcement(tmp_path):
    outcome = gate(tmp_path, "diff", "0.30.0", "0.31.0", *GRID, "--fresh").expect(1)
    (finding,) = outcome.summary["findings"]
    lost = "required and named calls with strict unset fell from arguments to envelope"
    assert (finding["change"], lost in finding["title"]) == ("regressed", True)
    assert lost in " ".join(outcome.text.split())
    assert f"found a regression, and going on: {finding['id']}" in outcome.text
    assert finding["remedy"]["args"] == ["--tool-strict-level", "parameter"]
    assert "kelvin" in finding["example"]["replies"]["0.31.0"]
    assert "kelvin" not in finding["example"]["replies"]["0.30.0"]
    for engine in outcome.summary["engines"]:
        assert list(engine["versions"]) == ["vllm", "xgrammar", "transformers", "torch"]
        assert engine["commands"][f"{engine['label']}-hermes"][:2] == ["vllm", "serve"]


def test_drafts_are_judged_where_a_flag_gives_every_call_a_grammar(tmp_path, write):
    """The metrics leave out a draft that a grammar forbids, so these cases show no rejection."""
    write("cases.yaml", DRAFTED_CALL)
    cases = ("--cases", "cases.yaml", "--suite", "cases,interactions", "--case", "drafted-calls")
    server = ("--format", "hermes", "--no-reasoning", "--args", "--tool-strict-level parameter")
    outcome = gate(tmp_path, "check", "0.31.0", *cases, *server).expect(0)
    assert "metrics do not show" not in str(outcome.summary)


def test_a_diff_that_is_run_again_reuses_both_sides_and_says_so(tmp_path):
    command = ("diff", "0.30.0", "0.31.0", *GRID, "--case", "required-strict-unset", "--no-remedy")
    first, again = (gate(tmp_path, *command, *more).expect(1).summary for more in (["--fresh"], []))
    assert [[each["reused"] for each in run["engines"]] for run in (first, again)] == [
        [False, False],
        [True, True],
    ]
    assert again["findings"] == first["findings"] != []


def test_a_deployments_flags_are_put_to_each_releases_parser(tmp_path):
    script = (
        "VLLM_NO_SUCH=1 vllm serve m -tp 8 --tool-call-parser hermes --tool-strict-level function"
    )
    square = ("--suite", "enforcement", "--case", "auto-strict-true")
    outcome = gate(tmp_path, "diff", "0.31.0", "0.30.0", "--from", "-", *square, input=script)
    assert list(outcome.expect(1).findings()) == ["startup.tool-strict-level"]
    assert outcome.summary["notices"] == ["0.30.0 ignores VLLM_NO_SUCH."]
    assert [list(grid.values()) for grid in outcome.summary["tables"].values()] == [
        [{"auto": {"true": "arguments"}}]
    ] * 2


def test_a_crash_of_the_scripted_model_is_an_error_and_no_finding(tmp_path, write):
    write("site/sitecustomize.py", SABOTAGE)
    planted = ("--env", f"PYTHONPATH={tmp_path / 'site'}")
    outcome = gate(tmp_path, "check", "0.31.0", *ONE_SQUARE, *planted).expect(3)
    assert (outcome.summary["verdict"], outcome.summary["findings"]) == ("error", [])
    assert "The scripted model crashed: ZeroDivisionError" in outcome.text
    assert "| Traceback" in outcome.text


def test_an_engine_that_does_not_start_gives_the_cause_and_its_log(tmp_path):
    flag = ("--args", "--tool-strict-level parameter")
    outcome = gate(tmp_path, "check", "0.30.0", *ONE_SQUARE, *flag).expect(3)
    assert "it has no flag --tool-strict-level" in outcome.text
    assert "| vllm: error: unrecognized arguments" in outcome.text


def ctrl_c(pid):
    os.killpg(pid, signal.SIGINT)


def ctrl_c_that_only_the_workers_notice(pid):
    for worker in psutil.Process(pid).children():
        worker.send_signal(signal.SIGINT)


def kill_the_harness_alone(pid):
    os.kill(pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("stop", "status"),
    [(ctrl_c, 130), (ctrl_c_that_only_the_workers_notice, 130), (kill_the_harness_alone, -9)],
)
def test_no_process_is_left_behind(tmp_path, stop, status):
    command = [*ENGINEGATE, "check", "0.31.0", "--suite", "enforcement", "--out", "out", "-n", "2"]
    command.append("--fresh")
    # A background job inherits an ignored SIGINT, and a terminal's does not.
    as_in_a_terminal = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    options = {"cwd": tmp_path, "start_new_session": True, "preexec_fn": as_in_a_terminal}
    with subprocess.Popen(command, **options) as harness:
        try:
            wait_for(lambda: list(tmp_path.glob("out/record/batches/*.gz")), 600)
            started = psutil.Process(harness.pid).children(recursive=True)
        finally:
            stop(harness.pid)
    assert (harness.returncode, len(started) >= 4) == (status, True)
    assert wait_for(lambda: not alive(started), 60)
