"""What a check concluded about one thing on one engine, and how two such results differ."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal

Status = Literal["ok", "failed", "unjudged"]
Change = Literal["regressed", "fixed", "changed", "still-failing"]

# A fault's id ends in its kind. With these the server gave no answer, and nothing excuses them.
SERVER_FAULTS = ("engine-died", "server-error", "malformed-reply", "stream-unfinished")
REJECTED = "request-rejected"
# From worst to mildest.
HARM = (
    *SERVER_FAULTS,
    "no-grammar",
    "name-unconstrained",
    "arguments-unconstrained",
    "invalid-admitted",
    "call-under-none",
    "call-invented",
    "call-lost",
    "value-altered",
    "stream-disagrees",
    "content-altered",
    REJECTED,
    "valid-refused",
    "reasoning-altered",
    "status",
    "finish-reason",
    "call-id",
    "call-id-changed",
)


class Feature(StrEnum):
    """The features of a trial that the judge knows. A check may name others of its own."""

    REASONING = "a reasoning parser"
    DRAFTS = "speculative decoding"
    STREAMING = "streaming"
    NOT_STREAMING = "an unstreamed reply"


@dataclass(frozen=True)
class Fault:
    id: str
    """Names the cause: results with the same id become one finding."""
    title: str

    @property
    def kind(self) -> str:
        return self.id.rpartition(".")[2]

    @property
    def harm(self) -> int:
        """Lower is worse."""
        return HARM.index(self.kind) if self.kind in HARM else len(HARM)


@dataclass(frozen=True)
class TableEntry:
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
    mark: TableEntry | None = None
    paired: bool = True
    """False: an engine has this result only if it behaves in a certain way."""
    demanded: bool = False
    """The user asked for this, so it fails whatever the baseline does."""
    seen: "Result | None" = None
    """Of an unjudged result: what its trial did, though a plainer fault may be the cause."""
    comparable_features: bool = True
    """False: it is tried in one way only, so it shows nothing of what a feature changes."""
    misses: tuple[str, ...] = ()
    """The kind of each thing that is wrong with the reply, where `fault` names only the first."""
    partial: bool = False
    """It rests on some of its trials only, and holds as far as it goes."""
    circumstance: str = ""
    """When the fault struck, in a few words for a finding's title."""
    edition: int = 1
    """Snapshots of an earlier edition hold another trial under this key."""

    @property
    def server_fault(self) -> bool:
        return self.fault is not None and self.fault.kind in SERVER_FAULTS

    def masked(self, reason: str) -> "Result":
        """Not judged, since another fault hides this one's cause. A server fault still fails."""
        if self.server_fault or self.status == "unjudged":
            return self
        return replace(self, status="unjudged", fault=None, value="", detail=reason, seen=self)


@dataclass(frozen=True)
class Difference:
    change: Change
    fault: Fault
    before: Result | None
    after: Result
    trial: str | None = None
    """The trial that shows it best, if not the result's first."""


def _harms(kinds: tuple[str, ...]) -> list[int]:
    """Sorts first if it has a worse fault, or the same faults and one more."""
    return [*sorted(Fault(kind, "").harm for kind in kinds), len(HARM) + 1]


def compare(before: Result, after: Result) -> Difference | None:
    """For two results that could both be judged."""
    if after.fault is None:
        return Difference("fixed", before.fault, before, after) if before.fault else None
    # A wrong answer is silent and a rejection is total, so either is worse than the other.
    newly_rejected = after.fault.kind == REJECTED and not (
        before.server_fault or (before.fault and before.fault.kind == REJECTED)
    )
    worse = before.misses and after.misses and _harms(after.misses) < _harms(before.misses)
    if before.fault is None or after.fault.harm < before.fault.harm or newly_rejected or worse:
        return Difference("regressed", after.fault, before, after)
    return Difference("still-failing", after.fault, before, after)
