"""One deployment's accuracy, with what it is compared with."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from enginegate.judge.grading import Graded
from enginegate.model.squares import Square
from enginegate.model.traffic import Arm, Traffic

from . import SUITE, reference
from .paired import Decision, Measure
from .reference import Pairing
from .rows import Row, read_rows
from .scoring import Mark
from .tally import Rate, Tally


def tallies_of(graded: Graded) -> dict[Arm, Tally]:
    """Return the accuracy check's tallies by arm, or nothing for any other check."""
    return graded.measurement.value if graded.check.name == SUITE and graded.measurement else {}


@dataclass
class Measured:
    graded: Graded
    tally: Tally
    levels: dict[tuple[str, str], str] = field(default_factory=dict)
    """The enforcement level of each (tool_choice, strict) that the run measured."""
    against: str | None = None
    decision: Decision | None = None
    gated: Decision | None = None
    """`decision`, without the drops that the user has accepted."""
    pairing: Pairing | None = None
    baseline: "Measured | None" = None

    def enforced(self, square: Square) -> bool:
        return self.levels.get(square, square.promised) == "arguments"

    def rows(self) -> Iterator[Row]:
        every = read_rows(self.graded.run.rows(self.graded.deployment.label))
        return (row for row in every if row.arm == "sent")

    def accepted(self, key: str) -> list[Measure]:
        acceptances = self.graded.run.plan.accepted
        return reference.accepted(acceptances, self.graded.deployment, self.tally.marks, key)

    @property
    def traffic(self) -> Traffic:
        assert self.graded.run.plan.traffic
        return self.graded.run.plan.traffic

    @property
    def snapshots(self) -> list[Mapping[str, Any]]:
        run = self.graded.run
        return reference.snapshots_of(run.plan, self.graded.deployment, run.header.snapshots)

    @property
    def alone(self) -> bool:
        """Whether there is no baseline or snapshot to compare with."""
        return not self.pairing and self.graded.run.plan.counterpart(self.graded.deployment) is None

    @property
    def unaccepted_usable(self) -> Rate | None:
        if not self.graded.run.plan.accepted:
            return self.tally.rate(Mark.USABLE)
        keys = (key for key in self.tally.marks.by_key if "usable" not in self.accepted(key))
        return self.tally.rate(Mark.USABLE, keys=keys)
