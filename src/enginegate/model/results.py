"""What a check concluded about one thing on one engine, and how two such results differ."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal

Status = Literal["ok", "failed", "unjudged"]
Change = Literal["regressed", "fixed", "changed", "still-failing"]

# Fault kinds (the last part of a fault's id) that mean the server gave no usable answer.
# `Result.masked` never hides these.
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
    "prompt-altered",
    "sampling-altered",
    "field-altered",
)


class Feature(StrEnum):
    """The trial features that the judge treats specially. A check may add its own as strings."""

    REASONING = "a reasoning parser"
    DRAFTS = "speculative decoding"
    STREAMING = "streaming"
    NOT_STREAMING = "an unstreamed reply"


@dataclass(frozen=True)
class Fault:
    id: str
    """Identifies the cause. Results with the same fault id are grouped into one finding."""
    title: str

    @property
    def kind(self) -> str:
        return self.id.rpartition(".")[2]

    @property
    def harm(self) -> int:
        """The fault's rank in `HARM`. Lower is worse."""
        return HARM.index(self.kind) if self.kind in HARM else len(HARM)


@dataclass(frozen=True)
class TableEntry:
    """A result's place in one of the report's tables."""

    table: str
    row: str
    column: str
    text: str
    source: str = ""
    """The probe that decided this entry, if the engine has a real model."""


@dataclass(frozen=True)
class Result:
    key: str
    """Pairs this result with the same one on another engine."""
    status: Status
    case: str = ""
    fault: Fault | None = None
    value: str = ""
    """Observed behaviour to compare between engines, in addition to pass or fail."""
    detail: str = ""
    """What went wrong, or why this could not be judged."""
    trials: tuple[str, ...] = ()
    """The keys of the trials behind this result, with the best example first."""
    features: frozenset[str] = frozenset()
    mark: TableEntry | None = None
    paired: bool = True
    """False if only some behaviour produces this result, so the other engine may lack it."""
    demanded: bool = False
    """The user demanded this behaviour, so a fault fails the run whatever the baseline does."""
    seen: "Result | None" = None
    """For a masked result: the original result, which a more basic fault may explain."""
    comparable_features: bool = True
    """False if only one variant is tried, so the result cannot show which features matter."""
    misses: tuple[str, ...] = ()
    """The kind of each thing that is wrong with the reply, where `fault` names only the first."""
    partial: bool = False
    """Only some of the trials could be judged, and the result is valid for those alone."""
    circumstance: str = ""
    """When the fault occurred, in a few words for a finding's title."""
    edition: int = 1
    """The edition in which this trial last changed. Older snapshots do not apply to it."""

    @property
    def server_fault(self) -> bool:
        return self.fault is not None and self.fault.kind in SERVER_FAULTS

    def masked(self, reason: str) -> "Result":
        """Return this result as unjudged, for `reason`. A server fault is never masked."""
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
    """The trial that best shows the difference, if it is not the result's first."""
    values: tuple[str, str] | None = None
    """The one value that differs, before and after. Reports show it in place of the replies."""
    remedies: tuple[tuple[str, ...], ...] = ()
    """Server flags that might undo the difference. The search for a remedy tries them first."""
    rank: int = 0
    """Findings of a higher rank are shown later."""
    other_trials: tuple[str, ...] = ()
    """Trials that show the same difference as the one that is reported."""
    listed: str = ""
    """For a finding that lists many differences: what this one is, in a line."""
    own_id: str = ""
    """The id that accepts it, if it is listed under another fault."""


def _harms(kinds: tuple[str, ...]) -> list[int]:
    """Return a sort key that puts first a worse fault, or the same faults plus one more."""
    return [*sorted(Fault(kind, "").harm for kind in kinds), len(HARM) + 1]


def compare(before: Result, after: Result) -> Difference | None:
    """Classify the change between two judged results. Return None if neither has a fault."""
    if after.fault is None:
        return Difference("fixed", before.fault, before, after) if before.fault else None
    # A wrong answer goes unnoticed and a rejection returns nothing, so a change from either one
    # to the other is a regression.
    newly_rejected = after.fault.kind == REJECTED and not (
        before.server_fault or (before.fault and before.fault.kind == REJECTED)
    )
    worse = before.misses and after.misses and _harms(after.misses) < _harms(before.misses)
    if before.fault is None or after.fault.harm < before.fault.harm or newly_rejected or worse:
        return Difference("regressed", after.fault, before, after)
    return Difference("still-failing", after.fault, before, after)
