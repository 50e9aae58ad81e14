"""How often a real model's replies to real requests are usable."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from enginegate.checks import Context
from enginegate.checks.batching import BatchPlan
from enginegate.config.hooks import ConfiguresPlan
from enginegate.judge.comparison import Gaps, Occurrence
from enginegate.judge.grading import Graded
from enginegate.judge.hooks import JudgesItself, Measurement
from enginegate.judge.snapshots import Snapshot
from enginegate.model.cell import Cell
from enginegate.model.plan import Plan
from enginegate.model.records import Batch
from enginegate.runner.hooks import RowSource, StreamsRows
from enginegate.store.run import Run

from . import SUITE, judging, reference, workload
from .dispatcher import Dispatcher
from .measured import Measured, tallies_of
from .rows import read_rows
from .scoring import Mark
from .tally import Tally, tallies

if TYPE_CHECKING:
    from enginegate.config.selection import Selection
    from enginegate.runner.recorder import Recording


class Accuracy(ConfiguresPlan, StreamsRows, JudgesItself):
    """Each request of `--requests`, or of the bundled set, is sent and its reply scored.

    It regresses on a proven drop in usable replies, in right values or in calls, and on one invalid
    call where arguments are enforced. It passes once a drop as large as the margin is excluded.
    """

    suite = name = SUITE
    scripted = None
    echo_limit = "it needs a real model, and not the echo model."
    by_default = False
    quotes_user = True

    def configure(self, plan: Plan, selection: "Selection") -> Plan:
        return workload.configure(plan, selection)

    def left_out(self, context: Context) -> str | None:
        traffic = context.plan.traffic
        if context.deployment.evidence == "scripted" and (not traffic or traffic.slip_rate is None):
            return "it needs a real model. Give --weights or a URL, or set a rate with --slip-rate."
        return None

    def batches(self, context: Context) -> list[BatchPlan]:
        traffic = context.plan.traffic
        return [BatchPlan(context.server, rows=traffic.to_send)] if traffic else []

    def resume_key(self, cell: Cell, plan: Plan, *, local: bool) -> dict[str, str]:
        from .resuming import identity

        return identity(cell, plan, local=local)

    def row_source(
        self,
        plan: Plan,
        paths: Mapping[str, Path],
        snapshots: Mapping[str, Mapping[str, Any]],
        on_rows: Callable[[int, str], None],
    ) -> RowSource:
        return Dispatcher(plan, paths, snapshots, on_rows)

    def record(self, recording: "Recording") -> Batch:
        from .sender import Sender

        plan, link = recording.plan, recording.recorder.link
        assert plan.traffic
        assert link
        Sender(recording.session, plan.traffic, link, plan.resume_hint).run()
        return recording.batch()

    def measure(self, graded: Graded, batch: Batch) -> Measurement | None:
        rows = read_rows(graded.run.rows(graded.deployment.label))
        scoped = any(each.cases for each in graded.run.plan.accepted)
        found = (
            {"sent": Tally.of_totals(batch.totals)}
            if batch.totals
            else tallies(rows, keep_ids=scoped)
        )
        return Measurement(sum(each.requests for each in found.values()), found) if found else None

    def judge(
        self, run: Run, every: Sequence[Graded], gaps: Gaps
    ) -> tuple[list[Measured], list[Occurrence]]:
        return judging.judge(run, every, gaps)

    def snapshot(self, graded: Graded, before: Snapshot | None) -> Snapshot:
        """Return each request's marks, keeping earlier ones only if the sampling is the same."""
        assert graded.run.plan.traffic
        sampling, marks = graded.run.plan.traffic.sampling, tallies_of(graded)["sent"].marks
        kept = before["requests"] if before and before.get("sampling") == sampling else {}
        seen = {key: reference.stored(each) for key in marks.by_key if (each := marks.whole(key))}
        return {"sampling": sampling, "requests": kept | seen}

    def validate_snapshot(self, snapshot: Snapshot) -> None:
        reference.approved(snapshot)

    def mostly_failed(self, graded: Graded) -> bool:
        tally = tallies_of(graded).get("sent")
        usable = tally.rate(Mark.USABLE) if tally else None
        return usable is not None and usable.value < 0.5


test_accuracy = Accuracy()
