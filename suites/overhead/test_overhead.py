"""What a grammar costs the engine in time."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from enginegate.checks import Context
from enginegate.checks.batching import BatchPlan
from enginegate.judge.comparison import Gaps, Occurrence
from enginegate.judge.coverage import note_real_models
from enginegate.judge.findings import Finding
from enginegate.judge.grading import Graded
from enginegate.judge.hooks import JudgesItself, Measurement, NotesGaps
from enginegate.model.records import Batch
from enginegate.model.results import Difference
from enginegate.runner.hooks import RecordsItself
from enginegate.store.run import Run

from . import SUITE, judging
from .judging import Timed

if TYPE_CHECKING:
    from enginegate.runner.recorder import Recording

QUICK_FORMATS = 2


class Overhead(RecordsItself, JudgesItself, NotesGaps):
    """Compiling, masking and streaming are timed, in turns with the baseline.

    It regresses where the whole interval of a ratio lies above `--slowdown`.
    """

    suite = name = SUITE
    by_default = False
    needs = "It needs the scripted model."
    exclusive = True
    echo_limit = "it times the engine without a model, which needs the scripted one."
    fixtures = {"benchmark": "pytest_benchmark.plugin"}

    def left_out(self, context: Context) -> str | None:
        if context.rank >= QUICK_FORMATS and not context.full:
            return f"--depth quick times the first {QUICK_FORMATS} formats."
        return None

    def batches(self, context: Context) -> list[BatchPlan]:
        return [BatchPlan(context.server)]

    def record(self, recording: "Recording") -> Batch:
        from .timing import record

        return record(recording)

    def measure(self, graded: Graded, batch: Batch) -> Measurement | None:
        timings = (*batch.timings.values(), *batch.baseline_timings.values())
        requests = sum(len(timing.seconds) for timing in timings)
        return None if batch.problem or batch.absent else Measurement(requests)

    def judge(
        self, run: Run, every: Sequence[Graded], gaps: Gaps
    ) -> tuple[list[Timed], list[Occurrence]]:
        return judging.judge(every, gaps)

    def note_gaps(
        self, run: Run, every: Sequence[Graded], findings: Sequence[Finding], gaps: Gaps
    ) -> None:
        if SUITE in run.plan.suites:
            note_real_models(every, "The overhead suite needs", gaps)

    def headline(self, differences: Sequence[Difference]) -> str:
        more = f", and {len(differences) - 1} more timings" * (len(differences) > 1)
        return f"{differences[0].fault.title} at {differences[0].after.detail}{more}"


test_overhead = Overhead()
