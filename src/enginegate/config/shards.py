"""Splitting a plan's jobs among machines."""

from collections import defaultdict
from collections.abc import Sequence

from enginegate.adapters.launch_recipes import gpu_count
from enginegate.checks.jobs import Job, selected_jobs
from enginegate.model.cell import Cell
from enginegate.model.plan import Plan
from enginegate.util.errors import UsageError

MOST_SHARDS = 256
# Assumed seconds for a start and for a request. Only their proportions matter here.
SECONDS = {"scripted": (2, 0.025), "echo": (60, 0.05), "cpu": (20, 5.0), "served": (600, 1.0)}


def parse(written: str) -> tuple[int, int]:
    number, _, count = written.strip().partition("/")
    if number.isdecimal() and count.isdecimal() and 1 <= int(number) <= int(count) <= MOST_SHARDS:
        return int(number), int(count)
    raise UsageError(f"--shard {written}: write K/N, such as 2/3, with N at most {MOST_SHARDS}.")


def seconds(listed: Sequence[Job]) -> float:
    def weighed(cell: Cell, starts: int, requests: int) -> float:
        start, request = SECONDS[cell.evidence]
        return max(gpu_count(cell), 1) * (starts * start + requests * request)

    cells = {job.cell.label: job.cell for job in listed}.values()
    return sum(weighed(cell, 1, 0) for cell in cells) + sum(
        weighed(job.cell, 0, job.requests) for job in listed
    )


def split(listed: Sequence[Job], count: int) -> list[list[Job]]:
    """Balance jobs over shards by cost. Each engine is in one shard, so it is pulled once."""
    by_engine: dict[str, list[Job]] = defaultdict(list)
    for job in listed:
        by_engine[job.cell.engine.label].append(job)
    shards: list[list[Job]] = [[] for _ in range(count)]
    for own in sorted(by_engine.values(), key=seconds, reverse=True):
        min(shards, key=seconds).extend(own)
    return shards


def own_jobs(listed: Sequence[Job], shard: tuple[int, int] | None) -> Sequence[Job]:
    return split(listed, shard[1])[shard[0] - 1] if shard else listed


def job_matrix(plan: Plan, most: int) -> dict[str, list[dict[str, str | int]]]:
    """Return a GitHub Actions job matrix with one entry for each non-empty shard."""
    shards = [own for own in split(selected_jobs(plan), most) if own]
    return {
        "include": [
            {
                "number": number,
                "shard": f"{number}/{len(shards)}",
                "engines": " ".join(dict.fromkeys(job.cell.engine.label for job in own)),
            }
            for number, own in enumerate(shards, start=1)
        ]
    }
