"""Running helper programs so that none outlives the harness."""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from uv import find_uv_bin

from enginegate.util import package_sources
from enginegate.util.errors import CouldNotRun, tail
from enginegate.util.files import PACKAGE
from enginegate.util.secrets import scrub

LONGEST_SECONDS = 3600


def kill_group(leader: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)


def run(
    command: Sequence[str | Path], *, doing: str, env: Mapping[str, str | None] | None = None
) -> str:
    """Run a command and return its stdout, or raise `CouldNotRun`.

    `doing` completes the message "Failed while ...". A None in `env` unsets that variable.
    """
    variables = {**os.environ, **(env or {})}
    watched_command = [sys.executable, "-P", PACKAGE / "inside" / "parent_watchdog.py", *command]
    watched, held = os.pipe()
    try:
        with subprocess.Popen(
            watched_command,
            stdin=watched,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env={name: value for name, value in variables.items() if value is not None},
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as process:
            try:
                output, log = process.communicate(timeout=LONGEST_SECONDS)
            except subprocess.TimeoutExpired:
                raise CouldNotRun(f"Gave up after an hour of {doing}.") from None
            finally:
                kill_group(process.pid)
    finally:
        os.close(watched)
        os.close(held)
    if process.returncode:
        raise CouldNotRun(f"Failed while {doing}.", tail(scrub(log or output)))
    return output


def uv(*arguments: str | Path, doing: str) -> str:
    unset = dict.fromkeys(name for name in os.environ if name.startswith("UV_"))
    return run([find_uv_bin(), *arguments], doing=doing, env=unset | package_sources.uv_settings())
