"""Running the steps of this repository's workflows as GitHub would."""

import os
import re
import sys
from pathlib import Path

from commands import ROOT, run
from ruamel.yaml import YAML


def load(name):
    return YAML(typ="safe").load(ROOT / ".github" / name)


def step(name, id, folder, expressions=None, out="out", **variables):
    """Gives the outcome, and the step's outputs. `expressions` has the value of each `${{ }}`."""
    file = load(name)
    jobs = file["jobs"].values() if "jobs" in file else [file["runs"]]
    (own,) = (each for job in jobs for each in job["steps"] if each.get("id") == id)
    written = {
        key: re.sub(r"\$\{\{ (.*?) }}", lambda found: expressions[found[1]], str(value))
        for key, value in (file.get("env", {}) | own.get("env", {})).items()
    }
    (outputs := folder / "outputs").write_text("")
    env = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "GITHUB_ACTIONS": "true",
        "GITHUB_OUTPUT": outputs,
        "GITHUB_STEP_SUMMARY": folder / "job-summary.md",
        **written,
        **variables,
    }
    where = folder / own.get("working-directory", "")
    outcome = run(["bash", "-e", "-c", own["run"]], where, out, env=env)
    return outcome, dict(line.split("=", 1) for line in outputs.read_text().splitlines())
