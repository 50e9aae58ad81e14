import subprocess

import forking
import pytest
from commands import gate

from enginegate.engines import forks

pytestmark = pytest.mark.acceptance
WEAKER = "enforcement.arguments-unconstrained"
GRID = ("--format", "hermes", "--suite", "enforcement", "--no-reasoning")


@pytest.fixture
def known(shared):
    return lambda case: ("--cases", shared / "cases/known-answers.yaml", "--case", case)


def test_the_remedy_is_found_and_not_remembered(tmp_path):
    fork = forking.checkout(tmp_path / "fork", "0.31.0")
    for path in forks.sources(fork).values():
        text = path.read_bytes()
        if b"tool_strict_level" in text or b"tool-strict-level" in text:
            # The module of that name keeps it; the flag and its field lose it.
            text = text.replace(b"tool_parsers.tool_strict_level", b"KEPT")
            text = text.replace(b"tool_strict_level", b"tightness")
            text = text.replace(b"tool-strict-level", b"tightness")
            path.write_bytes(text.replace(b"KEPT", b"tool_parsers.tool_strict_level"))
    remedy = gate(tmp_path, "diff", "0.30.0", fork, *GRID).expect(1).findings()[WEAKER]["remedy"]
    assert remedy["args"] == ["--tightness", "parameter"]
    assert "strict unset or false rose from envelope to arguments" in remedy["also_changes"][0]


def test_bisecting_releases(tmp_path, known):
    outcome = gate(tmp_path, "bisect", "0.24.0", "0.35.0", *known("required-with-strict-unset"))
    assert outcome.expect(1).summary["first_bad"] == "0.31.0"
    assert len(outcome.summary["bisection"]["tried"]) <= 6
    assert "is not the cause" in outcome.summary["bisection"]["xgrammar"]


def test_bisecting_the_reasoning_parsers_fault(tmp_path, known):
    case = (*known("strict-beside-a-reasoning-parser"), "--format", "qwen3_coder")
    summary = gate(tmp_path, "bisect", "0.25.0", "0.28.0", *case).expect(1).summary
    tried = summary["bisection"]["tried"]
    assert (tried[summary["bisection"]["last_good"]], tried[summary["first_bad"]]) == (
        "good",
        "bad",
    )


def test_a_fault_of_xgrammar_is_laid_at_its_door(tmp_path, known):
    case = known("one-definition-used-bare-and-in-json")
    summary = gate(tmp_path, "bisect", "0.30.0", "0.31.0", *case).expect(1).summary
    assert "xgrammar (0.2.9 to 0.2.7) alone is the cause" in summary["bisection"]["xgrammar"]


def test_bisecting_commits_steps_round_one_that_cannot_start(tmp_path, known):
    repository, commits = forking.checkout(tmp_path / "repository", "0.30.0"), []
    package = repository / "vllm/__init__.py"
    healthy = package.read_text()
    fault = (forking.REGISTRY, "if not tools or", 'if not tools or tool_choice == "required" or')

    def git(*arguments):
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
        return subprocess.check_output(["git", *identity, *arguments], cwd=repository, text=True)

    git("init", "-q")
    for number in range(16):
        package.write_text(healthy + ("raise RuntimeError\n" if number == 7 else f"# {number}\n"))
        if number == 11:
            (repository / forking.REGISTRY).write_text(forking.edited("0.30.0", *fault)[1])
        git("add", ".")
        git("commit", "-qm", str(number))
        commits.append(git("rev-parse", "HEAD").strip())
    case = (*known("required-with-strict-unset"), "--format", "hermes")
    summary = (
        gate(tmp_path, "bisect", "--repo", repository, commits[0], "HEAD", *case).expect(1).summary
    )
    assert summary["first_bad"] == commits[11]
    assert summary["bisection"]["tried"][commits[7]].startswith("could not run")
