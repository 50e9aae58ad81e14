"""For a check that needs to see more than one deployment's observations."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from enginegate.checks import Check
from enginegate.model.records import Batch
from enginegate.store.run import Run

if TYPE_CHECKING:
    from enginegate.judge.comparison import Gaps, Occurrence
    from enginegate.judge.findings import Finding
    from enginegate.judge.grading import Graded
    from enginegate.judge.snapshots import Snapshot


class NotesGaps(Check):
    def note_gaps(
        self, run: Run, every: Sequence["Graded"], findings: Sequence["Finding"], gaps: "Gaps"
    ) -> None:
        """Add what the run did not show. Called for every run, even one without this check."""
        raise NotImplementedError


class Measurement(NamedTuple):
    requests: int
    value: Any = None
    """Whatever the check needs again in `judge`."""


class JudgesItself(Check):
    """It is judged by statistics, and not result by result."""

    def measure(self, graded: "Graded", batch: Batch) -> Measurement | None:
        """What one deployment recorded. None: nothing that can be judged."""
        raise NotImplementedError

    def judge(
        self, run: Run, every: Sequence["Graded"], gaps: "Gaps"
    ) -> tuple[Sequence[Any], Sequence["Occurrence"]]:
        """The figures for `Judgement.figures`, and what is wrong. `every` has all checks."""
        raise NotImplementedError

    def snapshot(self, graded: "Graded", before: "Snapshot | None") -> "Snapshot | None":
        """The keys that its snapshot has beyond the usual ones. None: it keeps no snapshot."""
        return None

    def validate_snapshot(self, snapshot: "Snapshot") -> None:
        """Raise `ValueError`, `TypeError` or `LookupError` if those keys are damaged."""

    def mostly_failed(self, graded: "Graded") -> bool:
        return False
