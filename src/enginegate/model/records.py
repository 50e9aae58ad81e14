"""What is recorded. Nothing here is a judgement."""

import functools
import gzip
import json
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from enginegate.model import apis
from enginegate.model.cases import SCRIPT_KEY, Case, Json
from enginegate.model.exchange import Exchange
from enginegate.model.reply import Reply

FORMAT_VERSION = 1
# Of the bundled checks. Raise it with a check that stored runs and snapshots will lack.
EDITION = 3


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    def pack(self) -> bytes:
        # Not pydantic's own writer, which refuses the lone surrogates that a case may hold.
        return gzip.compress(json.dumps(self.model_dump()).encode(), compresslevel=3, mtime=0)

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls.model_validate(json.loads(gzip.decompress(packed)))


class Refusal(Record):
    want: int
    said: str
    refused: str
    """The rest of the want. Empty: the model wanted to stop."""

    def __str__(self) -> str:
        blocked = repr(self.refused[:24]) if self.refused else "the end of the reply"
        return f"the mask refused {blocked} " + (
            f"after {self.said[-32:]!r}" if self.said else "at the start"
        )


class Window(Record):
    """One step of speculative decoding: the accepted drafts, then one token more."""

    drafts: int
    tokens: tuple[str, ...]


class Trace(Record):
    """What the scripted model reported from inside the engine."""

    constraint_kind: str | None = None
    constraint: Any = None
    prompt: str | None = None
    prompt_tokens: int | None = None
    refusals: tuple[Refusal, ...] = ()
    windows: tuple[Window, ...] = ()
    sweep: tuple[bool, ...] | None = None
    """Whether the grammar admits each want of the sweep. None: it could not be asked."""
    said: str | None = None
    stuck: bool = False
    tokens: int | None = None
    """How many the model said, with the one that ended its reply."""
    largest_batch: int | None = None
    """The most constrained requests that shared a step with this one."""

    @classmethod
    def of(cls, events: list[Json]) -> "Trace | None":
        facts: Json = {"refusals": [], "windows": []}
        for event in events:
            if event["event"] in ("refusal", "window"):
                facts[event["event"] + "s"].append(event)
            else:
                facts |= event
        return cls.model_validate(facts) if events else None


class Observation(Record):
    case: Case
    request: Json = {}
    exchange: Exchange = Exchange()
    trace: Trace | None = None
    died: str | None = None
    """How the engine ended. Set only when this case alone did it again to a fresh server."""
    skipped: str | None = None

    @functools.cached_property
    def reply(self) -> Reply:
        return apis.read(self.case.api[0], bool(self.case.stream), self.exchange)

    @property
    def refusal(self) -> Refusal | None:
        """Where the mask refused the model's first choice."""
        refusals = self.trace.refusals if self.trace else ()
        return next((refusal for refusal in refusals if refusal.want == 0), None)

    @property
    def wanted(self) -> str:
        """The text of the model's first want."""
        carriers = (value for value in self.request.values() if isinstance(value, dict))
        scripts = (each[SCRIPT_KEY] for each in carriers if isinstance(each.get(SCRIPT_KEY), dict))
        return next(("".join(each["wants"][0][0]) for each in scripts if "wants" in each), "")


class Problem(Record):
    cause: str
    log: str = ""


class EngineFacts(Record):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    versions: dict[str, str] = {}
    capabilities: Json = Field(default={}, alias="offers")
    """Its parsers, flags, variables and request fields, with their defaults."""
    identity: str = ""
    """Differs whenever the build does."""
    image: str | None = None
    base: str | None = None
    """The release that a fork comes from."""
    differing: tuple[str, ...] | None = ()
    """The files in which it differs from that release. None: that could not be found out."""


class Timing(Record):
    seconds: tuple[float, ...]
    """Of each round."""
    constrained: bool


class Batch(Record):
    """What one test item recorded."""

    observations: tuple[Observation, ...] = ()
    follow_ups: tuple[str, ...] = ()
    """The keys of the trials that the check added, having seen the first replies."""
    command: tuple[str, ...] = ()
    counters: dict[str, float] = {}
    """How far the engine's own `/metrics` counters rose."""
    totals: dict[str, float] | None = None
    """The counts of an imported summary, which has no rows."""
    timings: dict[str, Timing] = {}
    baseline_timings: dict[str, Timing] = {}
    """Taken in turns with those."""
    executed: tuple[str, ...] = ()
    """The differing files of a fork whose changes have run."""
    absent: str | None = None
    """What the cell needs and the engine does not have."""
    problem: Problem | None = None
    reused: bool = False
    engine: EngineFacts | None = None
    log: str = ""


class Remedy(Record):
    """A change under which a regression was seen to go away."""

    text: str
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    pins: tuple[str, ...] = ()
    request: Json = {}
    drop: str | None = None
    command: str | None = None
    checked_on: tuple[str, ...] = ()
    """The formats whose suites ran again under it. Empty: its side effects are unmeasured."""
    not_cured_in: tuple[str, ...] = ()
    damages: tuple[str, ...] = ()
    also_changes: tuple[str, ...] = ()


class Search(Record):
    remedy: Remedy | None
    tried: tuple[str, ...]
    untried: int
    """Settings for which there was no time."""


class Bisection(Record):
    finding: str | None = None
    """None: the two ends did not differ."""
    last_good: str | None = None
    suspects: tuple[str, ...] = ()
    """More than one where builds that cannot run hide the answer."""
    tried: dict[str, str] = {}
    xgrammar: str | None = None

    @property
    def first_bad(self) -> str | None:
        return self.suspects[0] if len(self.suspects) == 1 else None


class Explanations(Record):
    """What further runs, made after the judging, found out."""

    searches: dict[str, Search] = {}
    bisection: Bisection | None = None
