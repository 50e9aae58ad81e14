"""Shards, pins, the issue, and the rules that the workflows keep."""

import os
import re
import subprocess

import pytest
import workflows
from commands import ENGINEGATE, ROOT, run
from fake_github import TOKEN, FakeGitHub
from invented import LAX, STRICT, diff_plan, record

from enginegate.checks.jobs import jobs
from enginegate.config import shards
from enginegate.config.load import load
from enginegate.config.pin import dependencies, pinned
from enginegate.config.selection import Selection
from enginegate.judge.verdict import judge
from enginegate.runner.shards import join
from enginegate.util.errors import CouldNotRun, UsageError


def test_shards_are_balanced_and_keep_an_engine_together(write):
    text = "engines: [0.28.0, 0.29.0, 0.30.0, 0.31.0]\nmodels: [hermes, kimi_k2, glm47]\n"
    text += "exclude: [{engines: [0.28.0, 0.29.0, 0.30.0], formats: [kimi_k2, glm47]}]"
    plan = Selection(suites=["enforcement"]).apply(load(write("m.yaml", text)))
    listed = shards.job_matrix(plan, 2)["include"]
    assert [each["engines"] for each in listed] == ["0.31.0", "0.28.0 0.29.0 0.30.0"]
    assert [each["shard"] for each in shards.job_matrix(plan, 9)["include"]][-1] == "4/4"


def shard(folder, number, **chosen):
    plan = diff_plan(**chosen).model_copy(update={"shard": (number, 2)})
    own = {job.name for job in shards.own_jobs(jobs(plan), plan.shard)}
    engines = {"0.30.0": STRICT, "0.31.0": LAX}
    only_own = {k: lambda job, e=e: job.name in own and e(job) for k, e in engines.items()}
    return record(folder, plan, only_own).folder


def test_a_missing_shard_is_an_error_and_shards_of_other_plans_are_refused(tmp_path):
    one, two = shard(tmp_path / "s/1", 1), shard(tmp_path / "s/2", 2)
    assert judge(join([tmp_path / "s"], tmp_path / "out")).verdict == "regressed"
    for own, other in ((one, 2), (two, 1)):
        judgement = judge(join([own, tmp_path / "nowhere"], tmp_path / "out"))
        assert judgement.verdict == "error"
        assert [error.cause for error in judgement.errors] == [f"Shard {other} of 2 is missing."]
    with pytest.raises(UsageError, match="different plans"):
        join([one, shard(tmp_path / "deep", 2, depth="full")], None)
    with pytest.raises(UsageError, match="same shard"):
        join([one, one], None)
    with pytest.raises(CouldNotRun, match="No shard"):
        join([tmp_path / "nowhere"], None)


@pytest.mark.parametrize(
    "text",
    [
        "torch==2.0\nvllm[audio] == 0.31.0  # was vllm==0.30.0\nmy-vllm==1.0\n",
        'dependencies = ["vllm==0.31.0"]',
        '[[package]]\nname = "vllm"\nversion = "0.31.0"\n',
        "FROM vllm/vllm-openai:v0.31.0-cu129\n",
        "ARG VLLM_VERSION=v0.31.0\nFROM vllm/vllm-openai:${VLLM_VERSION}\n",
        'image:\n  repository: "vllm/vllm-openai"\n  tag: "v0.31.0"\n',
        "image:\n  repository: vllm/vllm-openai\n  pullPolicy: Always\n  tag: v0.31.0\n",
        "image:\n  tag: v0.31.0\n  repository: vllm/vllm-openai\n",
        '[tool.poetry.dependencies]\nvllm = "0.31.0"\n',
        "engines: [docker:vllm/vllm-openai:v0.35.0]\nbaseline: 0.31.0\n",
    ],
)
def test_a_pin_is_found_where_people_keep_it(text):
    assert pinned(text, "f") == "0.31.0"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("vllm>=0.30", "pins no release"),
        ("vllm==0.30.*", "pins no release"),
        ("vllm==0.30.0\nVLLM_VERSION=0.31.0", r"0.30.0 \(line 1\) and 0.31.0 \(line 2\)"),
    ],
)
def test_an_unclear_pin_is_refused(text, message):
    with pytest.raises(UsageError, match=message):
        pinned(text, "f")


def test_an_unchanged_pin_tests_nothing_and_a_shallow_checkout_is_named(tmp_path, write):
    write("requirements.txt", "vllm==0.31.0\n")
    for command in ("init -q", "add .", "-c user.name=t -c user.email=t@example.com commit -qm x"):
        subprocess.run(["git", *command.split()], cwd=tmp_path, check=True)
    bump = [*ENGINEGATE, "bump", "requirements.txt"]
    assert "fetch-depth: 2" in run(bump, tmp_path).expect(2).text
    assert "nothing was tested" in run([*bump, "--since", "HEAD"], tmp_path).expect(0).text


def test_one_issue_is_opened_and_then_updated(tmp_path, write):
    with FakeGitHub() as github:

        def notify(**changed):
            command = [*ENGINEGATE, "notify", "issue.md", "--title", "News"]
            return run(command, tmp_path, env=os.environ | github.env | changed)

        assert notify().expect(0).text == "Nothing is new.\n"
        for text in ("## One", "## One", "## Two\n\n## Rest"):
            write("issue.md", text)
            notify().expect(0)
        refused = notify(GITHUB_TOKEN=f"{TOKEN}x").expect(3).text
    assert ("issues: write" in refused, TOKEN in refused) == (True, False)
    assert [each["body"].partition("\n")[2] for each in github.issues] == ["## Two\n\n## Rest"]
    assert github.comments == ["## Two\n\n"]


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob(".github/*/**/*.yml")), ids=lambda p: p.parent.name
)
def test_forks_reach_no_own_runner_and_inputs_reach_no_shell(path):
    file = workflows.load(path)
    listed = list(file["jobs"].values()) if "jobs" in file else [file["runs"]]
    assert not [s for job in listed for s in job["steps"] if "${{" in s.get("run", "")]
    if "jobs" in file:
        assert file["permissions"] == {}
        own = [job for job in listed if not re.match("ubuntu-", str(job["runs-on"]))]
        assert not own or set(file["on"]) == {"schedule", "workflow_dispatch"}
        assert all(job["permissions"] == {"contents": "read"} for job in own)


@pytest.mark.parametrize("version", ["0.31.0+fork2", "0.31.0b1", "0.31.0rc1.dev5", "0.31.0.post1"])
def test_a_forks_version_is_not_taken_for_its_release(version):
    assert pinned(f"vllm=={version}", "f") == version


@pytest.mark.parametrize(
    "text",
    [
        "vllm==0.30.0\nxgrammar==0.2.7 \\\n    --hash=sha256:00\n# transformers==4.0\n",
        '[[package]]\nname = "xgrammar"\nversion = "0.2.7"\n',
    ],
)
def test_a_lock_file_gives_its_own_xgrammar(text):
    assert dependencies(text) == ["xgrammar==0.2.7"]
    assert dependencies(f"baseline: 0.30.0\n{text}") == []  # a matrix's pins are one engine's


def test_a_night_without_any_shard_is_news(tmp_path):
    merged, outputs = workflows.step("workflows/nightly.yml", "merge", tmp_path)
    assert (merged.status, outputs) == (3, {"verdict": "error"})
    assert "No shard was recorded" in (tmp_path / "site/issue.md").read_text()
