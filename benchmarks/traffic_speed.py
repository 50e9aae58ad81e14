"""What the accuracy suite costs beside the requests themselves. Run it on an idle machine."""

import contextlib
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from measuring import ENGINEGATE, Cost, Figure, cost, main

from enginegate import formats
from enginegate.checks.builders import SAVE, counting, round_trip, save
from enginegate.checks.jobs import jobs
from enginegate.client import script
from enginegate.config import direct
from enginegate.config.selection import Selection
from enginegate.engines.pool import Pool

PEERS = (sys.executable, Path(__file__).with_name("peers.py"))
CONCURRENCY = 32
# A streamed request that the scripted model answers with a call of about 100 tokens.
CASE = round_trip("call", save(counting(80)), tools=(SAVE,), stream=True)
BODY = script.request(CASE, script.script(CASE, formats.get("hermes"), False), "scripted")


def _requests(path: Path, count: int) -> Path:
    with path.open("w") as file:
        for number in range(count):
            messages = [{"role": "user", "content": f"Save note {number}."}]
            print(json.dumps(BODY | {"messages": messages}), file=file)
    return path


def _harness(url: str, requests: Path) -> Cost:
    """The whole command: starting, sending, scoring, judging and writing the reports."""
    options = ("--suite", "accuracy", "--no-early-stop", "--concurrency", CONCURRENCY)
    wants = json.dumps({"kv_transfer_params": BODY["kv_transfer_params"]})
    files = ("--requests", requests, "--out", requests.with_suffix(""))
    return cost(*ENGINEGATE, "check", url, *options, "--extra-body", wants, *files)


def replay(scratch: Path) -> Iterator[Figure]:
    plan = Selection(formats=["hermes"]).apply(direct.check("0.31.0", direct.Settings()))
    requests = _requests(scratch / "requests.jsonl", 2000)
    with contextlib.closing(Pool()) as pool:
        url = pool.start(jobs(plan)[0].cell).url
        cost(*PEERS, "bare", url, _requests(scratch / "warm-up.jsonl", 100), CONCURRENCY)
        bare = cost(*PEERS, "bare", url, requests, CONCURRENCY)
        ours = _harness(url, requests)
        official = cost(*PEERS, "official", url, requests, CONCURRENCY)
    method = f"{ours.seconds:.0f} s, {bare.seconds:.0f} s"
    yield Figure(
        "2,000 streams: time, to a bare client's", ours.seconds / bare.seconds, 1.15, method
    )
    method = f"{ours.cpu:.1f} s, {official.cpu:.1f} s"
    yield Figure(
        "2,000 streams: CPU, to the openai client's", ours.cpu / official.cpu, 1 / 3, method
    )


def scale(scratch: Path) -> Iterator[Figure]:
    """The server is a stand-in that answers at once, so that only the harness is measured."""
    with subprocess.Popen([*PEERS, "server"], stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            url = server.stdout.readline().strip()
            few, many = (
                _harness(url, _requests(scratch / f"{count}.jsonl", count))
                for count in (20_000, 200_000)
            )
        finally:
            server.kill()
    method = f"{many.seconds:.0f} s, {few.seconds:.0f} s"
    yield Figure("200,000 requests to 20,000: time", many.seconds / few.seconds, 11, method)
    method = f"{many.megabytes:.0f} MB, {few.megabytes:.0f} MB"
    yield Figure("200,000 requests to 20,000: memory", many.megabytes / few.megabytes, 1.5, method)


if __name__ == "__main__":
    main(__doc__, replay, scale)
