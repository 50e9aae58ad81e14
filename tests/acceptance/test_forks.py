import subprocess

import forking
import pytest
from commands import ENGINEGATE, gate, run

from enginegate.engines import environment
from enginegate.model.source import release

pytestmark = pytest.mark.acceptance
SQUARE = ("--format", "hermes", "--suite", "enforcement", "--case", "auto-strict-unset")
OPTIONS = (*SQUARE, "--no-reasoning", "--no-remedy")
UNREACHED = ("vllm/tool_parsers/xlam_tool_parser.py", "return None", "return None  # mine")
SAMPLER = ("vllm/v1/sample/sampler.py", "import torch\n", "import torch  # mine\n")


def lost_auto(outcome):
    title = outcome.expect(1).findings("regressed")["enforcement.no-grammar"]["title"]
    return "auto calls with strict unset fell from arguments to none" in title


def test_leaving_a_fork_that_is_a_checkout(tmp_path):
    fork = forking.checkout(tmp_path / "my fork", "0.30.0", forking.CONSTRAIN_EVERYTHING, UNREACHED)
    outcome = gate(tmp_path, "diff", fork, "0.30.0", *OPTIONS)
    assert lost_auto(outcome)
    facts = outcome.summary["engines"][0]
    assert (facts["differing"], facts["never_executed"]) == (
        [forking.REGISTRY, UNREACHED[0]],
        [UNREACHED[0]],
    )
    assert not list(fork.rglob("*.pyc"))

    for command in ("init -q", "add .", "-c user.name=t -c user.email=t@example.com commit -qm x"):
        subprocess.run(["git", *command.split()], cwd=fork, check=True)
    (fork / forking.REGISTRY).write_text(forking.edited("0.30.0", *forking.CONSTRAIN_EVERYTHING)[0])
    # The edit is seen at once, and the commit still holds the fork as it was.
    assert lost_auto(gate(tmp_path, "diff", f"git+file://{fork}@HEAD", fork, *OPTIONS))


def test_leaving_a_fork_that_is_a_patch(tmp_path):
    patch = forking.patch(tmp_path / "all.patch", "0.30.0", forking.CONSTRAIN_EVERYTHING)
    assert lost_auto(
        gate(tmp_path, "diff", "0.30.0", "0.30.0", "--baseline-patch", patch, *OPTIONS)
    )


def test_a_patch_to_the_sampler_is_inconclusive_until_acknowledged(tmp_path):
    patched = ("check", "0.30.0", "--patch", forking.patch(tmp_path / "s.patch", "0.30.0", SAMPLER))
    assert gate(tmp_path, *patched, *OPTIONS).expect(3).summary["verdict"] == "inconclusive"
    run([*ENGINEGATE, "report", "out", "--acknowledge", SAMPLER[0]], tmp_path).expect(0)
    gate(tmp_path, *patched, *OPTIONS, "--acknowledge", SAMPLER[0]).expect(0)


def test_an_existing_environment_is_left_untouched(tmp_path):
    venv = environment.ensure(release("0.31.0")).folder / "venv"

    def contents():
        return {path: path.lstat().st_mtime_ns for path in venv.rglob("*")}

    before = contents()
    outcome = gate(tmp_path, "check", venv, *OPTIONS).expect(0)
    assert (outcome.summary["engines"][0]["differing"], contents() == before) == ([], True)
