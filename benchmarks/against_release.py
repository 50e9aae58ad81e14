"""Time this checkout and release 0.1.0 in turns, each with its own default suites."""

import functools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
from measuring import Figure, main
from uv import find_uv_bin

RELEASE = "6e12fdd"
ROOT = Path(__file__).parents[1]
DIFF = "enginegate diff 0.30.0 0.31.0 --out run"
ONE_FORMAT = f"{DIFF} --format kimi_k2"
SAMPLING_SECONDS = 3

_scratch = tempfile.TemporaryDirectory()


class Taken(NamedTuple):
    seconds: float
    gigabytes: float
    """The peak of all its processes together, with shared pages counted once."""
    own_gigabytes: float
    """The part of that peak which is enginegate's own processes, and not the engines'."""


class Checkout:
    """A commit's files, with a virtual environment that has them installed."""

    def __init__(self, commit: str, *, installed: bool = True) -> None:
        self.folder = Path(tempfile.mkdtemp(dir=_scratch.name))
        subprocess.run(["git", "clone", "-q", ROOT, self.folder], check=True, capture_output=True)
        self.time(f"git checkout -q {commit} && {sys.executable} -m venv .venv", status=0)
        if installed:
            self.time(f"{find_uv_bin()} pip install -q --python .venv -e '.[dev]'", status=0)
            # An engine's first run compiles bytecode and inspects its model classes.
            self.time(f"{ONE_FORMAT} --no-remedy")

    def time(self, command: str, status: int = 1, env: Mapping[str, str] | None = None) -> Taken:
        path = {"PATH": f"{self.folder}/.venv/bin:{os.environ['PATH']}"}
        variables = {**os.environ, **path, "PYTHONDONTWRITEBYTECODE": "", **(env or {})}
        log, peak, started = self.folder / "log", (0, 0), time.monotonic()
        with log.open("w") as output:
            shell = ["bash", "-c", command]
            process = psutil.Popen(
                shell, cwd=self.folder, env=variables, stdout=output, stderr=output
            )
            while process.poll() is None:
                with suppress(psutil.Error):
                    peak = max(peak, self._memory(process))
                with suppress(psutil.TimeoutExpired):
                    process.wait(SAMPLING_SECONDS)
        if process.returncode != status:
            raise SystemExit(f"{log.read_text()[-3000:]}\n{command}: status {process.returncode}")
        return Taken(time.monotonic() - started, peak[0] / 2**30, peak[1] / 2**30)

    def _memory(self, process: psutil.Process) -> tuple[int, int]:
        every = (process, *process.children(recursive=True))
        sizes = {each: each.memory_full_info().pss for each in every}
        own = (each for each in every if " ".join(each.cmdline()).startswith(str(self.folder)))
        return sum(sizes.values()), sum(sizes[each] for each in own)

    @property
    def requests(self) -> int:
        return int(json.loads((self.folder / "run/summary.json").read_bytes())["requests"])


def _commits() -> tuple[str, str]:
    head = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True)
    return RELEASE, head.strip()


@functools.cache
def _both() -> list[Checkout]:
    return list(map(Checkout, _commits()))


def _ratio(what: str, old: float, new: float, target: float, more: str = "") -> Figure:
    return Figure(what, new / old, target, f"{old:.3g} to {new:.3g}{more}")


def _diff(what: str, command: str, target: float) -> tuple[list[Taken], list[Figure]]:
    old, new = (each.time(f"{command} --fresh --no-remedy") for each in _both())
    requests = " s, for {:,} and {:,} requests".format(*(each.requests for each in _both()))
    own = f" GiB, of which enginegate has {old.own_gigabytes:.2f} and {new.own_gigabytes:.2f}"
    return [old, new], [
        _ratio(what, old.seconds, new.seconds, target, requests),
        _ratio("its peak memory", old.gigabytes, new.gigabytes, 1, own),
    ]


def _again(command: str) -> Figure:
    return Figure("the same again, seconds", _both()[1].time(command).seconds, 5)


def one_format(scratch: Path) -> Iterator[Figure]:
    without, figures = _diff("one format", ONE_FORMAT, 0.6)
    yield from figures
    yield _again(f"{ONE_FORMAT} --no-remedy")
    with_it = (each.time(f"{ONE_FORMAT} --fresh") for each in _both())
    old, new = (whole.seconds - part.seconds for whole, part in zip(with_it, without, strict=True))
    yield _ratio("its remedies", old, new, 0.4, " s")


def all_formats(scratch: Path) -> Iterator[Figure]:
    yield from _diff("the default formats", DIFF, 0.5)[1]
    yield _again(f"{DIFF} --no-remedy")


def _with_empty(scratch: Path, caches: str, run: Callable[[dict[str, str]], Taken]) -> float:
    try:
        return run({name: str(scratch / "cache" / name) for name in caches.split()}).seconds
    finally:
        shutil.rmtree(scratch / "cache", ignore_errors=True)


def first_command(scratch: Path) -> Iterator[Figure]:
    caches, command = (
        "ENGINEGATE_CACHE UV_CACHE_DIR PIP_CACHE_DIR",
        f"pip install . && {ONE_FORMAT}",
    )
    clones = (Checkout(commit, installed=False) for commit in _commits())
    old, new = (_with_empty(scratch, caches, functools.partial(e.time, command, 1)) for e in clones)
    yield _ratio("the README's first command, with empty caches", old, new, 0.6, " s")


def tests(scratch: Path) -> Iterator[Figure]:
    """Each gets an empty cache of its own, so that no recorded batch is reused."""
    commands = ("pytest", "pytest -n auto --dist loadfile")
    old, new = (
        _with_empty(scratch, "ENGINEGATE_CACHE", functools.partial(each.time, command, 0))
        for each, command in zip(_both(), commands, strict=True)
    )
    yield _ratio("the README's test command", old, new, 0.5, " s")


if __name__ == "__main__":
    main(__doc__, one_format, all_formats, first_command, tests)
