"""The commands of the manual's tasks, and the output that it shows for them."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from commands import ROOT, run
from manual import blocks

pytestmark = pytest.mark.acceptance
AS_A_USER = {
    "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    "ENGINEGATE_VERBOSE": "",
    "COLUMNS": "200",
    **{f"GIT_{who}_NAME": "test" for who in ("AUTHOR", "COMMITTER")},
    **{f"GIT_{who}_EMAIL": "test@example.com" for who in ("AUTHOR", "COMMITTER")},
}


def typed(step, folder):
    outcome = run(["bash", "-ec", step], folder, env=os.environ | AS_A_USER)
    return outcome.expect(int("# exits 1" in step))


@pytest.mark.parametrize(
    "name", ["upgrading", "forks", "ci", "testing", "sglang", "fuzzing", "cases"]
)
def test_a_pages_first_command_prints_what_the_page_shows(tmp_path, name):
    page = ROOT / f"docs/{name}.md"
    shutil.copytree(ROOT / "docs/example", tmp_path, dirs_exist_ok=True)
    for language, file in (("python", "test_agent.py"), ("yaml", "cases.yaml")):
        (tmp_path / file).write_text("".join(blocks(page, language)[:1]))
    printed = typed(blocks(page, "sh")[0], tmp_path).text
    for line in "".join(blocks(page, "text")[:1]).splitlines():
        assert line.partition("...")[0].rstrip() in printed


def test_each_step_of_the_tutorial_ends_as_it_says(tmp_path):
    page = ROOT / "docs/tutorial.md"
    first, *_ = [typed(step, tmp_path) for step in blocks(page, "sh")]
    (grid,) = blocks(page, "text")
    assert all(line in first.text for line in grid.splitlines())
    assert "--tool-strict-level parameter" in first.text
