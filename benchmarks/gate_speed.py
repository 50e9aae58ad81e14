"""How long a gate takes, on real releases. Run it on an idle machine."""

import os
import socket
import statistics
import subprocess
import time
import timeit
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measuring import ENGINEGATE, Figure, cost, main

from enginegate.checks.jobs import jobs
from enginegate.client import transport
from enginegate.config import direct
from enginegate.config.selection import Selection
from enginegate.engines import builds, launcher, recipe
from enginegate.engines.pool import START_SECONDS, Pool
from enginegate.model.cell import Cell
from enginegate.runner.recorder import Recorder
from enginegate.util.process import kill_group

ONE_FORMAT = ("--format", "kimi_k2")


def machine(scratch: Path) -> Iterator[Figure]:
    """Cores differ by a factor of two or more, and every figure in seconds with them."""
    seconds = timeit.repeat(lambda: sum(n * n for n in range(10**7)), number=1, repeat=5)
    yield Figure("summing ten million squares, seconds", statistics.median(seconds), None)


def usage(scratch: Path) -> Iterator[Figure]:
    seconds = [cost(*ENGINEGATE, "--help").seconds for _ in range(9)]
    yield Figure("--help, seconds", statistics.median(seconds), 0.3, "median of 9")


def _cold_start(cell: Cell) -> float:
    """`vllm serve` as a new process. Its bytecode is cached, which favours it."""
    build, how = builds.prepare(cell.engine), recipe.recipe(cell)
    assert build.python
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [build.python.with_name("vllm"), "serve", *how.args, "--host", "127.0.0.1"]
    env = {name: os.environ[name] for name in launcher.INHERITED if name in os.environ}
    env |= (
        {**build.adapter.startup.variables}
        | launcher.SETTINGS
        | build.env
        | how.env
        | {"PYTHONPATH": str(launcher.plugin_folder())}
    )
    started, quiet = time.monotonic(), subprocess.DEVNULL
    with subprocess.Popen(
        [*map(str, command), "--port", str(port)],
        env=env,
        stdout=quiet,
        stderr=quiet,
        start_new_session=True,
    ) as server:
        try:
            while transport.get(f"http://127.0.0.1:{port}/health").status != 200:
                late = time.monotonic() > started + START_SECONDS["scripted"]
                if late or server.poll() is not None:
                    raise SystemExit("vllm serve did not start")
                time.sleep(0.05)
            return time.monotonic() - started
        finally:
            kill_group(server.pid)


def start(scratch: Path) -> Iterator[Figure]:
    plan = Selection(formats=ONE_FORMAT[1:]).apply(direct.check("0.31.0", direct.Settings()))
    first, *further = {job.cell.label: job.cell for job in jobs(plan)}.values()
    pool, seconds = Pool(), []
    try:
        pool.start(first)
        for cell in further:
            started = time.monotonic()
            pool.start(cell)
            seconds.append(time.monotonic() - started)
    finally:
        pool.close()
    warm, cold = statistics.median(seconds), _cold_start(first)
    yield Figure(
        "a further cell, to a cold start", warm / cold, 1 / 6, f"{warm:.1f} s, {cold:.0f} s"
    )


def sglang(scratch: Path) -> Iterator[Figure]:
    """Each engine has one core, as in a diff. Both run at once, since the cores' speed drifts."""

    def seconds(engine: str, core: int) -> float:
        command: tuple[object, ...] = (
            "taskset",
            "-c",
            core,
            *ENGINEGATE,
            "check",
            engine,
            "--format",
            "qwen3_coder",
        )
        command += ("--fresh",)
        return cost(*command, "-n", 1, "--out", scratch / str(core), status=1).seconds

    engines, cores = ("0.35.0", "sglang:1.0.1"), sorted(os.sched_getaffinity(0))[:2]
    for engine in engines:
        cost(
            *ENGINEGATE, "check", engine, *ONE_FORMAT, "--case", "one-call", "--out", scratch / "a"
        )
    with ThreadPoolExecutor(2) as both:
        pairs = [list(both.map(seconds, engines, own)) for own in (cores, cores[::-1])]
    shown = ", ".join(f"{ours:.0f} s to {usual:.0f} s" for usual, ours in pairs)
    ratio = statistics.mean(ours / usual for usual, ours in pairs)
    yield Figure("one format on SGLang, to vLLM", ratio, 1.5, shown)


def profile(scratch: Path) -> Iterator[Figure]:
    """Where one engine's half of the all-format diff goes, on the one core that it has there."""
    plan = Selection(fresh=True).apply(direct.check("0.31.0", direct.Settings()))
    cores, recorder, seconds = os.sched_getaffinity(0), Recorder(), defaultdict[str, float](float)
    os.sched_setaffinity(0, {min(cores)})
    started, harness, cell = time.monotonic(), time.process_time(), None
    try:
        for job in jobs(plan):
            before = time.monotonic()
            if job.cell != cell:
                recorder.session_on(cell := job.cell)
            ready = time.monotonic()
            recorder.record(job, plan)
            seconds["importing and starting servers"] += ready - before
            seconds[f"the {job.check.suite} suite"] += time.monotonic() - ready
    finally:
        recorder.close()
        os.sched_setaffinity(0, cores)
    for name, taken in seconds.items():
        yield Figure(f"share of {name}", taken / sum(seconds.values()), None, f"{taken:.0f} s")
    share = (time.process_time() - harness) / (time.monotonic() - started)
    yield Figure("share of the harness's own process, within those", share, None)


if __name__ == "__main__":
    main(__doc__, machine, usage, start, sglang, profile)
