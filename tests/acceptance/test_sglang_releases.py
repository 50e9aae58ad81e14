"""SGLang's upgrade from 0.5.20 to 1.0.1, and the move to it from vLLM."""

import json
import re
import shutil
import sys

import pytest
from commands import ENGINEGATE, ROOT, gate, run
from planted import Batch

from enginegate.engines import forks, source
from enginegate.judge.verdict import judge
from enginegate.store.run import Run

pytestmark = pytest.mark.acceptance
OLD, NEW = "sglang:0.5.20", "sglang:1.0.1"
JUDGED = (
    *("hermes", "kimi_k2", "qwen3_coder", "glm47", "kimi_k3", "deepseek_v31", "deepseek_v32"),
    *("llama3_json", "minimax_m2", "mistral", "gemma4", "glm45", "qwen3_5", "step3p5", "mimo"),
    *("deepseek_v4", "deepseek_v41"),
)


def findings(outcome):
    return {each.id: each for each in judge(Run(outcome.out)).findings}


def test_the_known_answers_of_the_upgrade(tmp_path):
    formats = ("--format", "hermes,kimi_k2,qwen3_coder,glm47,deepseek_v31,deepseek_v32")
    found = findings(gate(tmp_path, "diff", OLD, NEW, *formats, "--no-remedy").expect(1))
    expected = {
        "enforcement.stronger:changed": {"qwen3_coder", "deepseek_v32"},
        "enforcement.arguments-unconstrained:fixed": {"qwen3_coder"},
        "interactions.parallel-calls-off.call-invented:fixed": {"kimi_k2", "qwen3_coder", "glm47"},
        "enforcement.no-grammar": {"glm47"},
        "formats.unions:changed": {"qwen3_coder"},
        "formats.apis.grids-disagree": {"qwen3_coder"},
        "enforcement.name-unconstrained:still-failing": {"hermes"},
        "interactions.parallel-calls-off.call-invented:still-failing": {"hermes"},
        "enforcement.control.valid-refused:still-failing": {"deepseek_v31"},
    }
    assert {
        id: own & set(found[id].formats) for id, own in expected.items() if id in found
    } == expected
    assert "Messages API" in found["enforcement.arguments-unconstrained:fixed"].title
    assert "none calls" in found["enforcement.no-grammar"].title


def test_the_known_answers_of_the_move(tmp_path):
    options = ("--format", "qwen3_coder", "--no-remedy")
    outcome = gate(tmp_path, "diff", "0.31.0", NEW, *options).expect(1)
    found = findings(outcome)
    assert (
        "strict unset rose from envelope to arguments"
        in found["enforcement.stronger:changed"].title
    )
    assert {
        *("formats.chat.call-invented", "formats.any-of.value-altered", "formats.prompt"),
        *("formats.prompt.apis", "formats.messages.finish-reason:fixed"),
        "interactions.max-tokens.finish-reason:fixed",
    } <= found.keys()
    prompts = [each.difference for each in found["formats.prompt"].occurrences]
    assert any(
        "Tools:" in each.before.value and "Tools:" not in each.after.value for each in prompts
    )
    assert any(
        '"description": null}' in each.after.value and '"description": null,' in each.before.value
        for each in prompts
    )
    assert [id for id in found if "metric" in id or "config" in id] == []
    assert "metrics" in found["contract.move.other-names:changed"].title
    assert [gap for gap in outcome.summary["not_judged"] if gap["blocking"]] == []


def test_a_variable_restores_what_the_older_release_does_not_enforce(tmp_path):
    options = ("--format", "qwen3_coder", "--suite", "enforcement")
    found = gate(tmp_path, "diff", NEW, OLD, *options).expect(1).findings("regressed")
    remedy = found["enforcement.arguments-unconstrained"]["remedy"]
    assert "SGLANG_TOOL_STRICT_LEVEL" in json.dumps(remedy)


def test_a_variable_restores_parallel_tool_calls_false(tmp_path):
    command = ("diff", "0.31.0", NEW, "--format", "qwen3_coder", "--case", "parts-serial")
    lost = gate(tmp_path, *command, "--no-remedy").expect(1)
    assert "formats.chat.call-invented" in lost.findings("regressed")
    cure = ("--candidate-env", "SGLANG_TOOL_STRICT_LEVEL=1")
    gate(tmp_path, *command, *cure, "--no-remedy", out="cured").expect(0)


def test_leaving_vllm_0_30_loses_enforcement(tmp_path):
    options = ("--format", "kimi_k2", "--suite", "enforcement")
    found = gate(tmp_path, "diff", "0.30.0", NEW, *options).expect(1).findings("regressed")
    assert "enforcement.arguments-unconstrained" in found


@pytest.mark.parametrize("attempt", range(5))
def test_a_release_against_itself_has_no_difference(tmp_path, attempt):
    outcome = gate(tmp_path, "diff", NEW, NEW, "--fresh", "--no-remedy")
    assert outcome.findings("regressed", "changed", "fixed") == {}
    outcome.expect(0)


@pytest.mark.parametrize("attempt", range(2))
def test_a_release_that_reports_cached_tokens_does_not_differ_from_itself(tmp_path, attempt):
    options = ("--format", "hermes", "--args=--enable-cache-report", "--fresh", "--no-remedy")
    outcome = gate(tmp_path, "diff", NEW, NEW, *options)
    assert outcome.findings("regressed", "changed", "fixed") == {}
    outcome.expect(0)


def test_the_formats_that_are_judged(tmp_path):
    options = ("--format", ",".join(JUDGED), "--suite", "enforcement", "--case", "auto-strict-*")
    judgement = judge(Run(gate(tmp_path, "check", NEW, *options).out))
    assert judgement.errors == []
    judged = {
        each.deployment.model.format
        for each in judgement.graded
        if any(result.status == "ok" and result.mark for result in each.results.values())
    }
    assert judged == set(JUDGED)


def test_a_deployment_moves_with_its_flags(tmp_path):
    line = (
        "vllm serve m --enable-auto-tool-choice --tool-call-parser hermes --max-num-seqs 8 "
        "--max-model-len 4096 -tp 2 --exclude-tools-when-tool-choice-none"
    )
    options = ("--from", line, "--case", "one-call")
    text = " ".join(gate(tmp_path, "diff", "0.31.0", NEW, *options).expect(0).text.split())
    renamed = text.partition("spells some of your flags as ")[2].partition(", and")[0]
    for flag in ("--max-running-requests 8", "--context-length 4096", "--tp-size 2"):
        assert flag in renamed
    assert "no counterpart in SGLang of --exclude-tools-when-tool-choice-none." in text


def test_bisect_and_watch_take_its_releases(tmp_path):
    case = ("--format", "glm47", "--no-reasoning", "--case", "none-strict-unset")
    outcome = gate(tmp_path, "bisect", OLD, NEW, *case).expect(1)
    bisection = Run(outcome.out).explanations.bisection
    assert len(bisection.suspects) == 1
    assert set(bisection.tried.values()) == {"good", "bad"}
    options = "--options=--format hermes --case one-call"
    run([*ENGINEGATE, "watch", "sglang:0.5.23", options], tmp_path).expect(0)
    assert (tmp_path / "enginegate-watch/sglang-0.5.23-to-1.0.1/summary.json").exists()


def test_a_checkout_is_known_by_its_files_and_its_edit_is_found(tmp_path):
    project = source.project_of(NEW, tmp_path)
    package = tmp_path / "fork/python/sglang"
    release = forks.release_files("1.0.1", project) / "sglang"
    shutil.copytree(release, package, ignore=forks.not_source(project))
    faults = Batch.read(ROOT / "benchmarks/faults/sglang.yaml").faults
    (edit,) = next(each for each in faults if each.id == "parameter-whitespace-stripped").edits
    file = package.parent / edit.file
    file.write_text(file.read_text().replace(edit.find, edit.put))

    options = ("--format", "qwen3_coder", "--suite", "formats", "--no-reasoning", "--no-remedy")
    outcome = gate(tmp_path, "diff", NEW, "fork", *options).expect(1)
    assert outcome.summary["engines"][1]["differing"] == [edit.file]
    assert all(id.endswith("value-altered") for id in outcome.findings("regressed"))


def test_a_matrix_has_snapshots_and_the_fixture(tmp_path, write):
    write("matrix.yaml", json.dumps({"engines": [NEW], "models": ["hermes"]}))
    cases = (
        "--case",
        "required-strict-true",
        "--case",
        "named-strict-true",
        "--suite",
        "enforcement",
    )
    assert "enforcement.name-unconstrained" in gate(tmp_path, "run", *cases).expect(1).findings()
    run([*ENGINEGATE, "approve", "out"], tmp_path).expect(0)
    gate(tmp_path, "run", *cases, out="again").expect(0)

    example = (ROOT / "docs/testing.md").read_text().split("```")[1].removeprefix("python")
    on_both = example.replace('"0.30.0", "0.31.0"', f'"{OLD}", "{NEW}"')
    write("test_own.py", on_both.replace('"hermes"', '"qwen3_coder"'))
    text = run(
        [sys.executable, "-m", "pytest", "-p", "enginegate.plugin", "test_own.py"], tmp_path
    ).text
    assert "1 failed, 1 passed" in text
    assert re.search(r"FAILED \S+sglang-0.5.20", text)


def test_the_echo_model_in_its_own_model_runner_has_the_scripted_grid(tmp_path, image):
    import images

    engine = (f"docker:{images.build_sglang('1.0.1')}", "--recipe", "sglang", "--echo")
    settings = (*images.MOUNT_OPTIONS, "--gpus", "0", "--args", images.SGLANG_ON_A_CPU, "-n", "1")
    cases = ("--format", "hermes", "--no-reasoning", "--case", "required-*")
    grid = gate(tmp_path, "check", *engine, *settings, *cases).expect(0).grid
    assert [grid["required", strict] for strict in ("unset", "true")] == ["envelope", "arguments"]
