"""Real vLLM in containers, on the real Docker engine."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from commands import ENGINEGATE, alive, gate, run, wait_for
from images import MOUNT_OPTIONS, MOUNTS

from enginegate import formats
from enginegate.engines import containers, gpus, weights
from enginegate.util.errors import CouldNotRun
from enginegate.util.files import cache, locked

pytestmark = pytest.mark.docker
GRID = ("--format", "hermes", "--suite", "enforcement", "--no-reasoning", *MOUNT_OPTIONS)


@pytest.fixture(autouse=True)
def one_at_a_time():
    """These tests count containers."""
    with locked(cache("docker-tests")):
        yield


def ours(name):
    return containers.matching(label=containers.OWNER_LABEL, ancestor=name)


def test_listing_survives_containers_that_come_and_go(image):
    name = image("0.31.0")

    def churn():
        for _ in range(10):
            options = {"labels": {containers.OWNER_LABEL: "churn"}, "entrypoint": ["/bin/sh"]}
            containers.client().containers.create(name, **options).remove()

    with ThreadPoolExecutor(1) as pool:
        churning, most = pool.submit(churn), 0
        while not churning.done():
            most = max(most, len(ours(name)))
        churning.result()
    assert most <= 1
    assert ours(name) == []


def test_two_images_differ_as_their_releases_do(tmp_path, image):
    images = [f"docker:{image(release)}" for release in ("0.30.0", "0.31.0")]
    outcome = gate(tmp_path, "diff", *images, *GRID, "--no-remedy", "--fresh").expect(1)
    assert list(outcome.findings()) == ["enforcement.arguments-unconstrained"]
    before, after = outcome.summary["engines"]
    assert (before["versions"]["vllm"], after["versions"]["vllm"]) == ("0.30.0", "0.31.0")
    assert "@sha256:" in after["image"]
    assert "package vllm was 0.30.0, and is now 0.31.0" in (outcome.out / "report.html").read_text()
    assert ours(image("0.31.0")) == []


def test_the_next_run_removes_what_a_kill_left_and_nothing_else(tmp_path, image):
    name = image("0.31.0")
    # With the usual cache, another test's run could be the next one.
    env = os.environ | {"ENGINEGATE_CACHE": str(tmp_path / "cache")}
    stranger = containers.client().containers.create(name, entrypoint=["/bin/sh"], stdin_open=True)
    try:
        stranger.start()
        command = [*ENGINEGATE, "check", f"docker:{name}", *GRID]
        with subprocess.Popen(command, cwd=tmp_path, env=env) as harness:
            try:
                (left,) = wait_for(lambda: [c for c in ours(name) if c.status == "running"], 300)
                started = psutil.Process(harness.pid).children(recursive=True)
            finally:
                harness.kill()
        assert {each["HostIp"] for each in left.ports["8000/tcp"]} == {"127.0.0.1"}
        assert ours(name) == [left]
        outcome = gate(
            tmp_path, "check", f"docker:{name}", *GRID, "--case", "auto-strict-true", env=env
        )
        assert "removed 1 containers" in outcome.expect(0).text
        stranger.reload()
        assert (ours(name), alive(started), stranger.status) == ([], [], "running")
    finally:
        stranger.remove(force=True)


@pytest.mark.weights
def test_pytest_runs_a_container_with_real_weights_as_served(tmp_path, image, small_model):
    run([*ENGINEGATE, "init"], tmp_path).expect(0)
    engine = {"source": f"docker:{image('0.31.0')}", "label": "box", "gpus": 0, "mounts": MOUNTS}
    template = weights.template_with_tools(weights.fetch(small_model), formats.get("hermes"))
    model = {"format": "hermes", "weights": small_model, "chat_template": template}
    settings = {"env": {"HF_HUB_OFFLINE": "1", "HF_TOKEN": "hf_not_to_be_recorded"}}
    matrix = {"engines": [engine | settings], "models": [model]}
    (tmp_path / "matrix.yaml").write_text(json.dumps(matrix))
    outcome = run([sys.executable, "-m", "pytest", "-v", "--gate-out", "out"], tmp_path).expect(0)
    assert "test_load[box-hermes] PASSED" in outcome.text
    assert outcome.summary["evidence"] == ["served"]
    row = outcome.summary["tables"]["box-hermes"]["enforcement"]["required"]
    assert (row["unset"], row["true"]) == ("envelope", "arguments")
    stored = (path for path in outcome.out.rglob("*.*") if path.suffix != ".gz")
    assert not any("hf_not_to_be_recorded" in path.read_text() for path in stored)


def test_each_lack_has_its_own_message(tmp_path, image, monkeypatch):
    if gpus.memory_used():
        pytest.skip("this machine has a GPU")
    served = ("check", f"docker:{image('0.31.0')}", "--weights", "any/model")
    outcome = gate(tmp_path, *served, "--args", "-tp 2 --pipeline-parallel-size 2").expect(3)
    assert "needs 4 GPUs, and this machine shows 0" in outcome.text
    request = {"DeviceIDs": ["GPU-0"], "Capabilities": [["gpu"]]}
    with pytest.raises(CouldNotRun, match="no GPU runtime"):
        containers.start(image("0.31.0"), entrypoint=["/bin/sh"], device_requests=[request])
    assert ours(image("0.31.0")) == []
    missing = gate(tmp_path, "check", "docker:127.0.0.1:9/none:1", *GRID).expect(3)
    assert "is not on this machine, and could not be pulled" in " ".join(missing.text.split())
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/no.sock")
    assert "daemon cannot be reached" in gate(tmp_path, "check", "docker:any", *GRID).expect(3).text
