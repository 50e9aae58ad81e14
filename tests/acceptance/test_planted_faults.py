import re
import subprocess
import sys

import pytest
from commands import ROOT, run

pytestmark = pytest.mark.acceptance
BATCHES = sorted(path.stem for path in ROOT.glob("benchmarks/faults/*.yaml"))


def test_at_least_eight_of_sglangs_ten_faults_are_caught():
    command = [sys.executable, "benchmarks/planted.py", "benchmarks/faults/sglang.yaml"]
    text = run([*command, "--depth", "quick"], ROOT).text
    assert re.search(r"caught (8|9|10) of 10 faults, and passed 2 of 2", text), text


@pytest.mark.parametrize("batch", [name for name in BATCHES if name != "sglang"])
def test_full_catches_every_planted_fault_and_passes_every_harmless_change(batch):
    command = [sys.executable, "benchmarks/planted.py", f"benchmarks/faults/{batch}.yaml"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=4 * 3600)
    assert done.returncode == 0, done.stdout + done.stderr
