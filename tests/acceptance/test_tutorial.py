import os
import sys
from pathlib import Path

import pytest
from commands import ROOT, run
from manual import blocks

pytestmark = pytest.mark.acceptance


def test_each_step_of_the_tutorial_ends_as_it_says(tmp_path):
    page = ROOT / "docs/tutorial.md"
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    first, *_ = [
        run(["bash", "-ec", step], tmp_path, env=env).expect(int("# exits 1" in step))
        for step in blocks(page, "sh")
    ]
    (grid,) = blocks(page, "text")
    assert all(line in first.text for line in grid.splitlines())
    assert "--tool-strict-level parameter" in first.text
