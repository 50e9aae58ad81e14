"""Probes, given nothing but a URL."""

import contextlib
import json
import re
import subprocess

import forking
import pytest
from commands import ENGINEGATE, gate
from other_engines import llama_server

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
        scripted = gate(
            tmp_path, "check", *engine, *GRID, "--format", "hermes", "--no-reasoning"
        ).grid
        with serving(*engine, "--weights", small_model) as url:
            probed = gate(tmp_path, "check", f"{url}/v1", *GRID, out=name).expect(0).grid
        for (choice, strict), level in probed.items():
            allowed = [scripted[choice, strict], *["unknown"] * (choice in ("none", "auto"))]
            assert level in allowed, (name, choice, strict)
        auto[name] = probed["auto", "unset"]
    assert (auto["fork"], auto["plain"]) == ("arguments", "none")
    assert list(gate(tmp_path, "compare", "fork", "plain").expect(1).findings()) == [
        "enforcement.no-grammar"
    ]


@pytest.fixture(scope="module")
def gguf_file(tmp_path_factory, small_model):
    from gguf_model import convert

    return convert(weights.fetch(small_model), tmp_path_factory.mktemp("gguf") / "model.gguf")


def test_a_probe_that_does_not_work_on_llama_cpp_is_not_believed(tmp_path, shared, gguf_file):
    template = shared / "data/chat-templates/ik-llama-cpp/Qwen-Qwen2.5-7B-Instruct.jinja"
    with llama_server(gguf_file, "--chat-template-file", template) as url:
        chosen = ("--case", "*-strict-true", "--case", "any-*", "--case", "prompt-length")
        outcome = gate(tmp_path, "check", url, *chosen, "--demand", "auto/true=arguments")
    # It has a grammar, and takes its logprobs before the mask.
    assert "masked logprobs" not in json.dumps(outcome.summary["tables"])
    assert "none" not in [level for (choice, _), level in outcome.grid.items() if choice != "none"]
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
