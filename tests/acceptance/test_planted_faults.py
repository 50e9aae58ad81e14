import subprocess
import sys

import pytest
from commands import ROOT

pytestmark = pytest.mark.acceptance
BATCHES = sorted(path.stem for path in ROOT.glob("benchmarks/faults/*.yaml"))


@pytest.mark.parametrize("batch", BATCHES)
def test_full_catches_every_planted_fault_and_passes_every_harmless_change(batch):
    command = [sys.executable, "benchmarks/planted.py", f"benchmarks/faults/{batch}.yaml"]
    # Left to pytest's own capture, so that -s shows the scores.
    assert subprocess.run(command, cwd=ROOT, timeout=4 * 3600).returncode == 0
