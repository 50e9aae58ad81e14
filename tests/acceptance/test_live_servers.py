"""Probes, given nothing but a URL."""

import contextlib
import json
import re
import shutil
import socket
import subprocess

import forking
import pytest
from commands import ENGINEGATE, gate, lacking, wait_for

from enginegate.client import transport
from enginegate.engines import weights

pytestmark = pytest.mark.acceptance
GRID = ("--suite", "enforcement")


@contextlib.contextmanager
def serving(*arguments):
    with subprocess.Popen(
        [*ENGINEGATE, "serve", *arguments], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.terminate()


def grid(outcome):
    (tables,) = outcome.summary["tables"].values()
    return {(c, s): level for c, row in tables["enforcement"].items() for s, level in row.items()}


def test_probes_agree_with_the_scripted_grid(tmp_path, small_model):
    patch = forking.patch(tmp_path / "all.patch", "0.30.0", forking.CONSTRAIN_EVERYTHING)
    engines = {
        "plain": ("0.30.0",),
        "fork": ("0.30.0", "--patch", patch),
        "upgrade": ("0.31.0",),
        "cured": ("0.31.0", "--args", "--tool-strict-level parameter"),
    }
    auto = {}
    for name, engine in engines.items():
        scripted = grid(
            gate(tmp_path, "check", *engine, *GRID, "--format", "hermes", "--no-reasoning")
        )
        with serving(*engine, "--weights", small_model) as url:
            probed = grid(gate(tmp_path, "check", f"{url}/v1", *GRID, out=name).expect(0))
        for (choice, strict), level in probed.items():
            allowed = [scripted[choice, strict], *["unknown"] * (choice in ("none", "auto"))]
            assert level in allowed, (name, choice, strict)
        auto[name] = probed["auto", "unset"]
    assert (auto["fork"], auto["plain"]) == ("arguments", "none")
    assert list(gate(tmp_path, "compare", "fork", "plain").expect(1).findings()) == [
        "enforcement.no-grammar"
    ]


@contextlib.contextmanager
def llama_server(model, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    command = ["llama-server", "-m", model, "--jinja", "--host", "127.0.0.1", "--port", port]
    with subprocess.Popen(
        [*command, "-np", "1", "--threads", "1", "--device", "none", *arguments],
        stderr=subprocess.DEVNULL,
    ) as server:
        try:
            url = f"http://127.0.0.1:{port}"
            wait_for(lambda: transport.get(f"{url}/health").status == 200, 120)
            yield url
        finally:
            server.kill()


@pytest.fixture(scope="module")
def gguf_file(tmp_path_factory, small_model):
    if not shutil.which("llama-server"):
        lacking("llama-server is not on PATH")
    from gguf_model import convert

    return convert(weights.fetch(small_model), tmp_path_factory.mktemp("gguf") / "model.gguf")


def test_a_probe_that_does_not_work_on_llama_cpp_is_not_believed(tmp_path, shared, gguf_file):
    template = shared / "data/chat-templates/ik-llama-cpp/Qwen-Qwen2.5-7B-Instruct.jinja"
    with llama_server(gguf_file, "--chat-template-file", template) as url:
        chosen = ("--case", "*-strict-true", "--case", "any-*", "--case", "prompt-length")
        outcome = gate(tmp_path, "check", url, *chosen, "--demand", "auto/true=arguments")
    # It has a grammar, and takes its logprobs before the mask.
    assert "masked logprobs" not in json.dumps(outcome.summary["tables"])
    assert "none" not in [level for (choice, _), level in grid(outcome).items() if choice != "none"]
    assert outcome.expect(3).summary["verdict"] == "inconclusive"


def test_llama_cpp_drops_the_tools_under_a_template_that_has_none(tmp_path, gguf_file):
    with llama_server(gguf_file) as url:
        finding = (
            gate(tmp_path, "check", url, "--case", "required-*")
            .expect(1)
            .findings()["enforcement.no-grammar"]
        )
    assert "required-strict-true" in finding["cases"]
    assert "set_unit" not in finding["example"]["replies"].popitem()[1]
