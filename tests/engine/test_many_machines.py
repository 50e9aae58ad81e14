"""The workflows' own commands, and remote workers, on real releases."""

import contextlib
import json
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import workflows
from commands import ENGINEGATE, gate, run
from fake_github import TOKEN, FakeGitHub

from enginegate.util.files import cache

pytestmark = pytest.mark.engine
NIGHTLY = "workflows/nightly.yml"
CASES = """
cases:
  - id: enum
    tools: [{name: t, parameters: {type: object, properties: {u: {enum: [c]}}, required: [u]}}]
    request: {tool_choice: required}
    wants: [{calls: [{name: t, arguments: {u: k}}]}, {calls: &right [{name: t, arguments: {u: c}}]}]
    expect: {calls: *right}
"""
MATRIX = {
    "engines": [
        "0.30.0",
        "0.31.0",
        {"source": "0.31.0", "label": "cured", "args": "--tool-strict-level parameter"},
    ],
    "baseline": "0.30.0",
    "models": ["hermes"],
    "suites": ["cases"],
    "cases": ["cases.yaml"],
}


def checkout(folder):
    folder.mkdir()
    (folder / "cases.yaml").write_text(CASES)
    (folder / "matrix.yaml").write_text(json.dumps(MATRIX | {"profiles": {"gpu": MATRIX}}))
    return folder


def findings(outcome):
    keys = ("id", "change", "title", "engines", "formats", "cases")
    return [[finding[key] for key in keys] for finding in outcome.summary["findings"]]


def git(folder, *commands):
    for command in commands:
        identity = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        subprocess.run(["git", *identity, *command.split()], cwd=folder, check=True)


@pytest.fixture(scope="module")
def one_run(tmp_path_factory):
    folder = checkout(tmp_path_factory.mktemp("one") / "checkout")
    found = findings(gate(folder, "run", "--no-remedy", "-n", "1").expect(1))
    assert [each[3] for each in found] == [["0.31.0"]]
    return found


def test_the_nightly_workflow_finds_what_one_run_finds(tmp_path, one_run):
    _, outputs = workflows.step(NIGHTLY, "plan", checkout(tmp_path / "plan"))
    planned, last = json.loads(outputs["matrix"])["include"], checkout(tmp_path / "report")
    assert len(planned) == 3
    for job in planned:
        folder = checkout(tmp_path / f"runner {job['number']}")
        values = {"matrix.shard": job["shard"], "secrets.HF_TOKEN": ""}
        workflows.step(NIGHTLY, "record", folder, values)[0].expect(0)
        shutil.copytree(folder / "shard", last / "shards" / job["engines"])
    workflows.step(NIGHTLY, "free", folder)[0].expect(0)

    git(tmp_path, "init -q --bare -b gh-pages origin", "clone -q origin report/site")
    merged, outputs = workflows.step(NIGHTLY, "merge", last, out="merged")
    assert (findings(merged.expect(1)), outputs) == (one_run, {"verdict": "regressed"})
    with FakeGitHub() as github:
        workflows.step(NIGHTLY, "notify", last, {"github.token": TOKEN}, **github.env)[0].expect(0)
    assert "the grammar lets a wrong reply through" in github.issues[0]["body"]
    workflows.step(NIGHTLY, "publish", last)[0].expect(0)
    git(tmp_path, "clone -q origin published")
    assert (tmp_path / "published/index.html").exists()

    shutil.rmtree(last / "shards/0.31.0")
    merged, _ = workflows.step(NIGHTLY, "merge", last, out="merged")
    assert (merged.expect(3).summary["verdict"], findings(merged)) == ("error", [])


@contextlib.contextmanager
def socket_worker(folder):
    serve = (
        "import execnet, socket, sys\n"
        "from execnet.script.socketserver import exec_from_one_connection as serve\n"
        "import execnet.script.socketserver as server\n"
        "server.execmodel = execnet.gateway_base.get_execmodel('main_thread_only')\n"
        "serve(socket.socket(fileno=int(sys.argv[1])))"
    )
    with socket.create_server(("127.0.0.1", 0)) as listening:
        command = [sys.executable, "-c", serve, str(listening.fileno())]
        with subprocess.Popen(command, cwd=folder, pass_fds=[listening.fileno()]) as process:
            try:
                yield f"socket=127.0.0.1:{listening.getsockname()[1]}//chdir={folder}"
            finally:
                process.kill()


def test_two_socket_workers_find_what_a_local_run_finds(tmp_path, one_run, monkeypatch):
    here = checkout(tmp_path / "controller")
    run([*ENGINEGATE, "init"], here).expect(0)
    for name in "ab":
        shutil.copytree(here, tmp_path / name)
    with socket_worker(tmp_path / "a") as a, socket_worker(tmp_path / "b") as b:
        monkeypatch.setenv("ENGINEGATE_CACHE", str(tmp_path / "unused"))
        options = ["-d", "--tx", a, "--tx", b, "-v", "--gate-out", "out", "--gate-fresh"]
        outcome = run([sys.executable, "-m", "pytest", *options], here).expect(1)
    assert findings(outcome) == one_run
    assert all(f"[gw{number}]" in outcome.text for number in (0, 1))
    assert not (tmp_path / "unused/engines").exists()


def test_the_action_gates_a_bump(tmp_path):
    repository = checkout(tmp_path / "repository")
    for release in ("0.30.0", "0.31.0"):
        (repository / "my requirements.txt").write_text(f"vllm=={release}\n")
        git(repository, "init -q", "add .", "commit -qm bump")
    (tmp_path / "enginegate").symlink_to(Path(sys.executable).parents[1])
    inputs = {
        "inputs.file": "my requirements.txt",
        "inputs.options": "--format hermes --cases cases.yaml --no-remedy -n 1",
        "inputs.engine": "",
        "inputs.since": "HEAD^",
        "inputs.with-text": "false",
        "runner.temp": str(tmp_path),
    }
    variables = {"RUNNER_TEMP": tmp_path, "ENGINEGATE_CACHE": cache()}
    outcome, outputs = workflows.step(
        "actions/gate/action.yml", "gate", repository, inputs, **variables
    )
    assert "::error title=cases.enum.invalid-admitted::" in outcome.expect(1).text
    assert outputs == {"verdict": "regressed"}
    assert "REGRESSED: 0.30.0" in (repository / "job-summary.md").read_text()
