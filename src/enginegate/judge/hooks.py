"""Base classes for checks that need more than one deployment's observations."""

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
    """A check that reports what a whole run left untested."""

    def note_gaps(
        self, run: Run, every: Sequence["Graded"], findings: Sequence["Finding"], gaps: "Gaps"
    ) -> None:
        """Add to `gaps` what went untested. Called for every run, even one without this check."""
        raise NotImplementedError


class Measurement(NamedTuple):
    requests: int
    value: Any = None
    """Whatever the check needs again in `judge`."""


class JudgesItself(Check):
    """A check that is judged by statistics, and not by comparing individual results."""

    takes_cases = False
    """Whether `--case` can select what one of its findings is about."""

    def measure(self, graded: "Graded", batch: Batch) -> Measurement | None:
        """Summarise one deployment's batch. Return None if nothing in it can be judged."""
        raise NotImplementedError

    def judge(
        self, run: Run, every: Sequence["Graded"], gaps: "Gaps"
    ) -> tuple[Sequence[Any], Sequence["Occurrence"]]:
        """Return the figures for the report, and the differences. `every` covers all checks."""
        raise NotImplementedError

    def snapshot(self, graded: "Graded", before: "Snapshot | None") -> "Snapshot | None":
        """Return the check's own snapshot fields, or None if it keeps no snapshot."""
        return None

    def validate_snapshot(self, snapshot: "Snapshot") -> None:
        """Raise `ValueError`, `TypeError` or `LookupError` if its own fields are invalid."""

    def mostly_failed(self, graded: "Graded") -> bool:
        """Whether `approve` should warn that a snapshot of this run cannot pass a gate."""
        return False
