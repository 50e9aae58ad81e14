"""Importing a K2-Vendor-Verifier results file as a recorded run."""

import re
from pathlib import Path

from enginegate.checks.jobs import jobs
from enginegate.model.cell import UNKNOWN_FORMAT, Engine, Model
from enginegate.model.plan import Plan
from enginegate.model.records import Batch
from enginegate.model.source import Source
from enginegate.model.traffic import Traffic
from enginegate.runner.writer import Writer
from enginegate.store.run import Run
from enginegate.util.files import atomically

from . import SUITE, k2vv


def as_run(path: Path, folder: Path, like: Plan | None) -> Run:
    """Import the file as a run. `like` is the plan of the run that it will be compared with."""
    source = Source(kind="recording", location=str(path))
    plan = like or Plan(
        engines=(), models=(Model(label="served", format=UNKNOWN_FORMAT),), suites=()
    )
    name = re.sub(r"(\.jsonl?)?(\.gz)?$", "", source.name) or source.kind
    plan = plan.model_copy(
        update={
            "engines": (Engine(label=name, source=source),),
            "baseline": None,
            "excluded": (),
            "suites": (SUITE,),
            "traffic": plan.traffic or Traffic(),
        }
    )
    totals, planned = k2vv.read_totals(path), jobs(plan)
    writer = Writer(folder, plan, planned, {})
    for job in planned:
        if totals is None:  # a file of totals has no rows
            with atomically(writer.rows(job.cell.deployment.label)) as file:
                file.writelines(f"{row.line()}\n".encode() for row in k2vv.read_results(path))
        writer.add(job.name, Batch(totals=totals))
    writer.close()
    return Run(folder)
