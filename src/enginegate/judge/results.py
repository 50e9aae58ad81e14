"""What a check concluded about one thing on one engine, and how two such results differ."""

from dataclasses import dataclass
from typing import Literal

Status = Literal["ok", "failed", "unjudged"]
Change = Literal["regressed", "fixed", "changed", "still-failing"]

# From worst to mildest. A fault's id ends in its kind.
HARM = (
    "engine-died",
    "server-error",
    "no-grammar",
    "arguments-unconstrained",
    "invalid-admitted",
    "call-lost",
    "value-altered",
    "content-altered",
    "request-rejected",
    "valid-refused",
)


@dataclass(frozen=True)
class Fault:
    id: str
    """Names the cause: results with the same id become one finding."""
    title: str

    @property
    def harm(self) -> int:
        """Lower is worse."""
        kind = self.id.rpartition(".")[2]
        return HARM.index(kind) if kind in HARM else len(HARM)


@dataclass(frozen=True)
class Mark:
    """A result's place in one of the report's tables."""

    table: str
    row: str
    column: str
    text: str
    source: str = ""
    """The probe that decided it, on an engine with a real model."""


@dataclass(frozen=True)
class Result:
    key: str
    """Pairs this result with the same one on another engine."""
    status: Status
    case: str = ""
    fault: Fault | None = None
    value: str = ""
    """Behaviour that is compared between engines, beyond being right or wrong."""
    detail: str = ""
    """What went wrong, or why this could not be judged."""
    trials: tuple[str, ...] = ()
    """The keys of the trials that this rests on, the most telling first."""
    features: frozenset[str] = frozenset()
    mark: Mark | None = None
    paired: bool = True
    """False: an engine has this result only if it behaves in a certain way."""
    demanded: bool = False
    """The user asked for this, so it fails whatever the baseline does."""


@dataclass(frozen=True)
class Difference:
    change: Change
    fault: Fault
    before: Result | None
    after: Result
    trial: str | None = None
    """The trial that shows it best, if not the result's first."""


def compare(before: Result, after: Result) -> Difference | None:
    """For two results that could both be judged."""
    if after.fault is None:
        return Difference("fixed", before.fault, before, after) if before.fault else None
    if before.fault is None or after.fault.harm < before.fault.harm:
        return Difference("regressed", after.fault, before, after)
    return Difference("still-failing", after.fault, before, after)
