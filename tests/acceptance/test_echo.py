"""The echo model on unmodified engines, and on faults that are planted in vLLM's model runner."""

import sys

import images
import pytest
from commands import ENGINEGATE, ROOT, gate, run
from other_engines import llama_server, ollama
from planted import Batch, Edit

from enginegate.engines import containers

pytestmark = pytest.mark.acceptance
HERMES = ("--format", "hermes")
GRID = ("--echo", *HERMES, "--suite", "enforcement")
RUNNER = (*images.RUNNER_OPTIONS, *HERMES, "--no-reasoning")
PLANTED = Batch.read(ROOT / "benchmarks/faults/runner/first.yaml")
# A small part of the default suites, since each request runs on a CPU.
CASES = ("sampler", "isolation", "sampled-drafts", "drafted-*", "required-strict-true", "crowd")
# The CPU build's own two faults, which docs/echo-model.md describes, would hide others.
MENDS = (
    Edit(
        file="vllm/utils/cpu_triton_utils.py",
        find="    torch.ops._C.expand_kernel_impl(\n",
        put="    values = torch.where(input_val == replace_from, replace_to, input_val)\n"
        "    counts = cu_num_tokens.diff(prepend=cu_num_tokens.new_zeros(1))\n"
        "    return output.copy_(values.repeat_interleave(counts))\n"
        "    torch.ops._C.expand_kernel_impl(\n",
    ),
    Edit(
        file="vllm/v1/worker/gpu_model_runner.py",
        find="gen.set_offset(gen.get_offset() - 4)",
        put="pass",
    ),
)
SEEN_BY_THE_SCRIPTED_MODEL = {"prompt-block-hashes-not-chained"}
CLIENT = """
import openai, pytest
from enginegate import Want

@pytest.mark.enginegate({!r}, **{!r})
def test_it(engine):
    engine.will_say(Want(text="maybe"), Want(text="no"))
    reply = openai.OpenAI(base_url=engine.url + "/v1", api_key="-").chat.completions.create(
        model=engine.model,
        messages=[dict(role="user", content="Well?")],
        extra_body=dict(structured_outputs=dict(choice=["yes", "no"])),
    )
    assert reply.choices[0].message.content == "no"
"""


def edited(folder, edits=()):
    """Options that mount mended and edited files over the image's own."""
    tree, texts = images.runner_files("0.31.0"), {}
    for edit in (*MENDS, *edits):
        text = texts.get(edit.file) or (tree / edit.file).read_text()
        assert text.count(edit.find) == 1
        texts[edit.file] = text.replace(edit.find, edit.put)
    for name, text in texts.items():
        (copy := folder / name.replace("/", "-")).write_text(text)
        yield f"--mount={copy}:{tree / name}:ro"


@pytest.fixture
def folder(tmp_path):
    run([*ENGINEGATE, "echo-model", "model", *HERMES], tmp_path).expect(0)
    return tmp_path / "model"


def test_llama_cpp_has_a_level_in_every_square(tmp_path, folder):
    with llama_server(folder / "echo.gguf", "-c", "8192") as url:
        grid = gate(tmp_path, "check", url, *GRID).expect(1).grid
    levels = {"auto": "arguments", "required": "arguments", "named": "none", "none": "none"}
    assert len(grid) == 16
    assert grid == {(choice, strict): levels[choice] for choice, strict in grid}


def test_ollama_has_no_tool_grammar(tmp_path, folder):
    with ollama(folder) as url:
        outcome = gate(tmp_path, "check", url, *GRID).expect(1)
    assert list(outcome.grid.values()) == ["none"] * 16


def test_another_formats_model_is_an_error_and_no_finding(tmp_path, folder):
    with llama_server(folder / "echo.gguf", "-c", "8192") as url:
        outcome = gate(tmp_path, "check", url, "--echo", "--format", "kimi_k2").expect(3)
    assert "does not echo exactly" in outcome.text
    assert outcome.findings() == {}


def test_the_real_runner_has_the_whole_grid_of_the_scripted_release(tmp_path, runner_image):
    scripted = gate(tmp_path, "check", "0.31.0", *GRID[1:], "--no-reasoning", out="scripted")
    echo = gate(tmp_path, "check", runner_image, *RUNNER, *GRID)
    assert len(echo.grid) == 16
    assert (echo.grid, echo.findings().keys()) == (scripted.grid, scripted.findings().keys())


def test_the_real_drafter_is_counted_and_its_sampling_fault_is_found(tmp_path, runner_image):
    cases = ("--case", "drafted-*", "--case", "sampled-drafts")
    outcome = gate(tmp_path, "check", runner_image, "--echo", *RUNNER, *cases).expect(1)
    assert all(id.startswith("interactions.sampled-drafts") for id in outcome.findings())
    assert [gap for gap in outcome.summary["not_judged"] if "metrics" in gap["reason"]] == []


def test_a_second_checkpoint_serves_as_a_draft_model(tmp_path, runner_image):
    options = ("--echo", *RUNNER, *edited(tmp_path), "--depth", "full", "--case", "draft-model")
    assert gate(tmp_path, "check", runner_image, *options).expect(0).summary["not_judged"] == []


def test_the_two_models_agree_on_a_sound_engine(tmp_path, runner_image):
    options = (*images.RUNNER_OPTIONS, *HERMES, *edited(tmp_path))
    assert "disagree on 0 of" in gate(tmp_path, "agree", runner_image, *options).expect(0).text


def test_the_lost_enforcement_has_a_remedy_and_a_first_bad_image(tmp_path, image):
    ends = []
    for release in ("0.30.0", "0.31.0"):
        built = containers.client().images.get(images.build_with_runner(release))
        built.tag("enginegate-cpu", f"v{release}")
        ends.append(f"docker:enginegate-cpu:v{release}")
    options = (*ends, "--echo", *RUNNER, "--case", "required-strict-unset")
    found = gate(tmp_path, "diff", *options).expect(1).findings()
    remedy = found["enforcement.arguments-unconstrained"]["remedy"]
    assert remedy["args"] == ["--tool-strict-level", "parameter"]
    assert gate(tmp_path, "bisect", *options).expect(1).summary["first_bad"] == "0.31.0"


def test_an_image_keeps_its_own_contract(tmp_path, runner_image):
    options = ("--echo", *RUNNER, *edited(tmp_path), "--suite", "contract", "--no-remedy")
    outcome = gate(tmp_path, "diff", runner_image, runner_image, *options).expect(0)
    assert outcome.findings("regressed", "changed", "fixed") == {}


def test_will_say_scripts_a_real_runner_in_bfloat16(tmp_path, write, runner_image):
    settings = {"format": "hermes", "echo": True, "gpus": 0, "mounts": images.MOUNTS}
    write("test_client.py", CLIENT.format(runner_image, settings | {"args": "--enforce-eager"}))
    outcome = run([sys.executable, "-m", "pytest", "-p", "enginegate.plugin"], tmp_path).expect(0)
    assert "1 passed" in outcome.text


def recorded(folder, image, model, edits):
    options = [*RUNNER, *edited(folder, edits), "-n", "1"]
    if model == "echo":
        options += ["--echo", *(f"--case={each}" for each in CASES)]
    return gate(folder, "check", image, *options).out


@pytest.fixture(scope="module", params=["echo", "scripted"])
def baseline(request, tmp_path_factory, runner_image):
    folder = tmp_path_factory.mktemp("baseline")
    return request.param, recorded(folder, runner_image, request.param, ())


@pytest.mark.parametrize("change", [*PLANTED.faults, *PLANTED.harmless], ids=lambda each: each.id)
def test_a_planted_fault_regresses(tmp_path, runner_image, baseline, change):
    model, before = baseline
    after = recorded(tmp_path, runner_image, model, change.edits)
    visible = model == "echo" or change.id in SEEN_BY_THE_SCRIPTED_MODEL
    outcome = gate(tmp_path, "compare", before, after, out="compared")
    print(model, change.id, outcome.summary["verdict"], *outcome.findings("regressed"))
    outcome.expect(int(visible and change in PLANTED.faults))
