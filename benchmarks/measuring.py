"""What the speed benchmarks share."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

ENGINEGATE = (sys.executable, "-m", "enginegate")


class Cost(NamedTuple):
    seconds: float
    cpu: float
    """Of the process itself and the children that it waited for."""
    megabytes: float
    """The peak of the largest of them."""
    output: str


class Figure(NamedTuple):
    what: str
    measured: float
    target: float | None
    method: str = ""

    def __str__(self) -> str:
        outcome = ""
        if self.target is not None:
            outcome = f"{'within' if self.measured <= self.target else 'OVER'} {self.target:.3g}"
        return f"{self.what:<58}{self.measured:>8.3g}  {outcome:<14}{self.method}"


def cost(*command: object, status: int = 0, env: Mapping[str, str] | None = None) -> Cost:
    with tempfile.TemporaryFile("w+") as output:
        started = time.monotonic()
        process = subprocess.Popen(
            list(map(str, command)), stdout=output, stderr=output, env={**os.environ, **(env or {})}
        )
        _, ended, used = os.wait4(process.pid, 0)
        seconds, process.returncode = time.monotonic() - started, os.waitstatus_to_exitcode(ended)
        output.seek(0)
        text = output.read()
    if process.returncode != status:
        raise SystemExit(f"{text[-3000:]}\n{command} ended with {process.returncode}, not {status}")
    return Cost(seconds, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024, text)


def main(description: str | None, *benchmarks: Callable[[Path], Iterator[Figure]]) -> None:
    known = {each.__name__.replace("_", "-"): each for each in benchmarks}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", help=f"only these, of: {', '.join(known)}")
    names = parser.parse_args().names or known
    if unknown := set(names) - set(known):
        parser.error(f"there is no benchmark {unknown.pop()}")
    for name in names:
        with tempfile.TemporaryDirectory() as scratch:
            for figure in known[name](Path(scratch)):
                print(figure, flush=True)
