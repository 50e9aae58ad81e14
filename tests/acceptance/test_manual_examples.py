"""The manual's commands, typed in order, and the output that it shows for them."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest
from commands import ROOT, run
from manual import PAGES, blocks, runnable_steps

pytestmark = pytest.mark.acceptance
AS_A_USER = {
    "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    "ENGINEGATE_VERBOSE": "",
    "COLUMNS": "200",
    **{f"GIT_{who}_NAME": "test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.com" for who in ("AUTHOR", "COMMITTER")},
}


@pytest.mark.parametrize("page", list(filter(runnable_steps, PAGES)), ids=lambda page: page.stem)
def test_each_command_ends_as_its_page_says(tmp_path, page):
    shutil.copytree(ROOT / "docs/example", tmp_path, dirs_exist_ok=True)
    if page.stem == "testing":
        (tmp_path / "test_agent.py").write_text(blocks(page, "python")[0])
    (tmp_path / "cases.yaml").write_text(blocks(ROOT / "docs/cases.md", "yaml")[0])
    for command, shown in runnable_steps(page):
        if "--profile gpu" in command:
            shutil.copy(ROOT / "matrix.yaml", tmp_path)
        latest = max(tmp_path.glob("enginegate-runs/*"), default=None)
        typed = re.sub(r"\bRUN\b", str(latest), command)
        outcome = run(["bash", "-ec", typed], tmp_path, env=os.environ | AS_A_USER)
        status = re.search(r"# exits (\d)", command)
        printed = outcome.expect(int(status[1]) if status else 0).text
        for line in shown.splitlines():
            assert line.partition("...")[0].rstrip() in printed
        if page.stem == "tutorial" and "--out first" in command:
            assert shown
            assert "--tool-strict-level parameter" in printed  # the remedy that step 2 uses
