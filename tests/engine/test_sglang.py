"""SGLang's official wheel, with the scripted model."""

import ipaddress
import subprocess

import psutil
import pytest
from commands import ENGINEGATE, alive, gate, wait_for
from planted import Change, Edit

pytestmark = pytest.mark.engine
ENGINE = "sglang:1.0.1"
FORMAT = ("--format", "qwen3_coder")


def test_the_grid_and_both_drafters(tmp_path):
    cases = ("--case", "required-*", "--case", "auto-strict-*", "--case", "drafted-wrong-call")
    outcome = gate(tmp_path, "check", ENGINE, *FORMAT, "--no-reasoning", *cases, "-n", "1")
    # With `strict` unset, this release enforces arguments on chat completions alone.
    assert list(outcome.expect(1).findings()) == ["formats.apis.grids-disagree"]
    squares = [("auto", "unset"), ("auto", "true"), ("required", "false"), ("required", "unset")]
    assert [outcome.grid[each] for each in squares] == [
        "none",
        "arguments",
        "envelope",
        "arguments",
    ]
    assert [gap for gap in outcome.summary["not_judged"] if "draft" in gap["reason"].lower()] == []


@pytest.mark.parametrize("name", ["deepseek_v4", "deepseek_v41"])
def test_our_tokenizer_has_the_markers_of_deepseek_prompts(tmp_path, name):
    # Without them the server does not start, or answers a request that has a `task` with HTTP 500.
    options = ("--format", name, "--suite", "contract", "--case", "fields", "-n", "1")
    assert gate(tmp_path, "check", ENGINE, *options).expect(0).findings() == {}


def patched(tmp_path, file, find, put):
    edit = Edit(file=f"sglang/srt/{file}", find=find, put=put)
    change = Change(id="c", area="", format="", effect="", edits=[edit])
    (tmp_path / "fork.patch").write_text(change.patch(ENGINE))
    options = ("--patch", "fork.patch", "--case", "one-call", "--no-reasoning", "-n", "1")
    return gate(tmp_path, "check", ENGINE, *FORMAT, *options)


def test_a_hook_that_does_not_take_is_an_error_at_start(tmp_path):
    renamed = "async def _handle_batch_output(", "async def _handle_outputs("
    outcome = patched(tmp_path, "managers/tokenizer_manager.py", *renamed).expect(3)
    assert "cannot hook" in outcome.summary["errors"][0]["cause"]


def test_a_gpu_kernel_that_is_missing_is_no_finding(tmp_path):
    line = "        sampling_info = forward_batch.sampling_info\n        maybe_detect_nan("
    needs_it = "        import sgl_kernel\n" + line
    outcome = patched(tmp_path, "sampling/sampling_pipeline.py", line, needs_it).expect(3)
    assert "a limit of enginegate" in outcome.summary["errors"][0]["cause"]
    assert outcome.findings() == {}


def test_a_server_listens_on_loopback_only_and_dies_with_the_harness(tmp_path):
    command = [*ENGINEGATE, "serve", "sglang:0.5.20", *FORMAT, "--port", "0"]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as harness:
        try:
            assert harness.stdout.readline().startswith("Serving at")
            started = psutil.Process(harness.pid).children(recursive=True)
            sockets = [each for process in started for each in process.net_connections()]
        finally:
            harness.kill()
    listening = [each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN]
    assert listening
    assert [ip for ip in listening if not ipaddress.ip_address(ip).is_loopback] == []
    assert len(started) >= 4  # the launcher, the API server, the scheduler and the detokenizer
    wait_for(lambda: not alive(started), 30)
