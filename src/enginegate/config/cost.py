"""`plan`: what a matrix will cost, before anything is built or started."""

from collections import defaultdict
from collections.abc import Iterator

from enginegate.adapters.launch_recipes import gpu_count
from enginegate.checks.jobs import Job, selected_jobs
from enginegate.model.plan import Plan

# A small request with a real model, when many run at once. An assumption, and printed as one.
REQUEST_SECONDS = 1.0
ECHO_SECONDS = 90


def describe(plan: Plan, start_minutes: float) -> Iterator[str]:
    by_cell: dict[str, list[Job]] = defaultdict(list)
    for job in selected_jobs(plan):
        by_cell[job.cell.label].append(job)
    width = max(map(len, by_cell), default=4)
    yield f"{'cell':<{width}}  model     GPUs  requests"
    starts, requests, gpu_hours = 0, 0, 0.0
    for label, own in by_cell.items():
        cell, count = own[0].cell, sum(job.requests for job in own)
        starts += cell.engine.source.kind != "url"
        requests += count
        seconds = start_minutes * 60 + count * REQUEST_SECONDS
        gpu_hours += gpu_count(cell) * (ECHO_SECONDS if cell.model.echo else seconds) / 3600
        yield f"{label:<{width}}  {cell.evidence:<8}  {gpu_count(cell):>4}  {count:>8,}"
    started = "1 start" if starts == 1 else f"{starts} starts"
    yield f"\n{started}, {requests:,} requests, {gpu_hours:.1f} GPU-hours."
    if gpu_hours:
        yield (
            f"That assumes {start_minutes:g} minutes for a start (--start-minutes) "
            f"and {REQUEST_SECONDS:g} s for a request, or {ECHO_SECONDS} s for an echo cell."
        )
