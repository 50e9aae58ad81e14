"""Running enginegate as a user does."""

import contextlib
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).parents[1]
ENGINEGATE = [sys.executable, "-m", "enginegate"]


def lacking(reason):
    """Skip on a machine that lacks something. CI must have everything, and fails."""
    (pytest.fail if os.environ.get("ENGINEGATE_TESTS_NEED_EVERYTHING") else pytest.skip)(reason)


@dataclass
class Outcome:
    status: int
    text: str
    out: Path

    @property
    def summary(self):
        return json.loads((self.out / "summary.json").read_bytes())

    @property
    def grid(self):
        """The level of each square, in a run that has one grid."""
        (tables,) = self.summary["tables"].values()
        rows = tables["enforcement"].items()
        return {(choice, strict): level for choice, row in rows for strict, level in row.items()}

    def findings(self, *changes):
        listed = self.summary["findings"]
        return {f["id"]: f for f in listed if not changes or f["change"] in changes}

    def expect(self, status):
        assert self.status == status, self.text[-6000:]
        return self


def run(command, folder, out="out", **options):
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=3600,
        **options,
    )
    return Outcome(done.returncode, done.stdout, Path(folder) / out)


def gate(folder, *arguments, out="out", **options):
    """A command that judges, recorded in `folder/out`."""
    # Make a lone engine really run. In an accuracy run, --fresh would also discard its rows.
    if arguments[0] == "check" and not any("accuracy" in str(each) for each in arguments):
        arguments += ("--fresh",)
    return run([*ENGINEGATE, *arguments, "--out", out], folder, out, **options)


def wait_for(condition, seconds):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return value


def alive(processes):
    living = []
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                living.append(process)
    return living
