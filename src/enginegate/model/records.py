"""The raw data that a run records, before any grading."""

import functools
import gzip
import json
import re
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from enginegate.model import apis
from enginegate.model.cases import SCRIPT_KEY, Case, Json
from enginegate.model.exchange import Exchange
from enginegate.model.reply import Reply

FORMAT_VERSION = 1
# The least edition of a run that is recorded now. A bundled check may have a higher one.
EDITION = 11


def without_dates(prompt: str) -> str:
    """Hide today's date, which some chat templates put in the prompt."""
    return re.sub(r"(?<=date: )[^\n]*|\d\d [A-Z][a-z]{2} 20\d\d|20\d\d-\d\d-\d\d", "DATE", prompt)


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    def pack(self) -> bytes:
        # Pydantic's JSON writer would reject the lone surrogates that a case may contain.
        return gzip.compress(json.dumps(self.model_dump()).encode(), compresslevel=3, mtime=0)

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls.model_validate(json.loads(gzip.decompress(packed)))


class Refusal(Record):
    want: int
    said: str
    refused: str
    """The part of the want that the mask refused. Empty if it refused to let the model stop."""
    located: bool = True
    """False if the place is unknown, as where the echo model left its script."""

    def __str__(self) -> str:
        if not self.located:
            return "the model could not say it to its end"
        blocked = repr(self.refused[:24]) if self.refused else "the end of the reply"
        return f"the mask refused {blocked} " + (
            f"after {self.said[-32:]!r}" if self.said else "at the start"
        )


class Window(Record):
    """One step of speculative decoding: the accepted drafts, then one token more."""

    drafts: int
    tokens: tuple[str, ...]


class Trace(Record):
    """What the scripted model reported from inside the engine, or the echo model's reply shows."""

    constraint_kind: str | None = None
    constraint: Any = None
    prompt: str | None = None
    prompt_tokens: int | None = None
    cached_tokens: int | None = None
    """How many tokens of the prompt came from the prefix cache."""
    sampling: Json | None = None
    """The sampling parameters that the worker received, by dotted name."""
    config: Json | None = None
    """The engine's resolved configuration, by dotted name."""
    parts: tuple["Trace", ...] = ()
    """How each engine request began, if there were several and their sampling was recorded."""
    refusals: tuple[Refusal, ...] = ()
    windows: tuple[Window, ...] = ()
    sweep: tuple[bool, ...] | None = None
    """Whether the grammar admits each want in `Case.sweep`. None if the sweep could not run."""
    said: str | None = None
    stuck: bool = False
    tokens: int | None = None
    """The number of tokens generated, including the stop token."""
    largest_batch: int | None = None
    """The largest number of constrained requests in any step that included this request."""
    wanted: str | None = None
    """The echo model's first want."""
    on_script: bool = True
    """False if the echo model's reply is none of its wants, token for token."""
    discarded: tuple[str, ...] = ()
    """The echo model's earlier replies, to spellings that it could not say."""

    @classmethod
    def of(cls, events: list[Json]) -> "Trace | None":
        facts: Json = {"refusals": [], "windows": []}
        for event in events:
            if event["event"] in ("refusal", "window"):
                facts[event["event"] + "s"].append(event)
            else:
                facts |= event
        if len(starts := [event for event in events if "sampling" in event]) > 1:
            facts["parts"] = starts
        return cls.model_validate(facts) if events else None


class Observation(Record):
    case: Case
    request: Json = {}
    exchange: Exchange = Exchange()
    trace: Trace | None = None
    died: str | None = None
    """How the engine died. Set only if this case, sent alone, also killed a fresh server."""
    skipped: str | None = None

    @functools.cached_property
    def reply(self) -> Reply:
        return apis.read(self.case.api[0], bool(self.case.stream), self.exchange)

    @property
    def refusal(self) -> Refusal | None:
        """The mask's refusal of the model's first want, if there was one."""
        refusals = self.trace.refusals if self.trace else ()
        return next((refusal for refusal in refusals if refusal.want == 0), None)

    @property
    def wanted(self) -> str:
        """The text of the model's first want."""
        if self.trace and self.trace.wanted:
            return self.trace.wanted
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
    """The engine's parsers, flags, environment variables and request fields, with defaults."""
    identity: str = ""
    """A fingerprint that changes whenever the build changes."""
    image: str | None = None
    base: str | None = None
    """The release that a fork comes from."""
    differing: tuple[str, ...] | None = ()
    """The files in which a fork differs from `base`. None if they could not be determined."""


class Timing(Record):
    seconds: tuple[float, ...]
    """The time measured in each round."""
    constrained: bool


class Reproduction(Record):
    """A script that showed a fault with the engine's own code alone."""

    script: str
    output: str


class FuzzTotals(Record):
    """What the fuzzer did on one server."""

    seed: int = 0
    inputs: int = 0
    answered: int = 0
    """The inputs to which each engine gave a reply that could be judged."""
    requests: int = 0
    interrupted: bool = False
    drafted: bool = False
    compared: bool = False
    """The same inputs went to the baseline."""
    unconfirmed: tuple[str, ...] = ()
    """Faults that were seen, and did not show again on a fresh server."""
    frequent: tuple[str, ...] = ()
    """The same, for faults that would fail the run and were seen too often for chance."""
    not_shrunk: tuple[str, ...] = ()
    """Faults that would fail the run, and that there was no time to shrink and confirm."""
    changed: dict[str, tuple[int, ...]] | None = None
    """By file, the statements that differ from the baseline's. None if that is unknown."""
    reached: dict[str, tuple[int, ...]] = {}
    """For each of those files that a request entered, the changed statements that ran."""
    reproductions: dict[str, Reproduction] = {}
    """By the id of the input."""


class ParsedLine(Record):
    """What an engine's own argument parser said of the user's whole command line."""

    refused: dict[str, str] = {}
    """The parser's message for each flag. The flag is "" where only the whole line is refused."""
    deprecated: dict[str, str] = {}
    unchecked: dict[str, str] = {}
    """Flags whose check needs something that this machine lacks."""
    unknown_variables: tuple[str, ...] = ()


class Batch(Record):
    """What one test item recorded."""

    observations: tuple[Observation, ...] = ()
    follow_ups: tuple[str, ...] = ()
    """The keys of the trials that the check added after seeing the first replies."""
    command: tuple[str, ...] = ()
    counters: dict[str, float] = {}
    """The increase in each of the engine's `/metrics` counters during the batch."""
    totals: dict[str, float] | None = None
    """The counts of an imported summary, which has no rows."""
    timings: dict[str, Timing] = {}
    baseline_timings: dict[str, Timing] = {}
    """The baseline's timings, measured alternately with `timings`."""
    fuzzed: FuzzTotals | None = None
    baseline_observations: tuple[Observation, ...] = ()
    """The baseline's side of `observations`, if one item sent its requests to both."""
    executed: tuple[str, ...] = ()
    """The files of a fork whose changed code was executed."""
    covered: dict[str, tuple[int, ...]] = {}
    """By file, the statements that ran, if the server has line counters."""
    absent: str | None = None
    """What the cell needs and the engine does not have."""
    our_limit: bool = False
    """The engine is not to blame, and `absent` says why enginegate cannot run the cell on it."""
    problem: Problem | None = None
    parsed_line: ParsedLine | None = None
    reused: bool = False
    engine: EngineFacts | None = None
    log: str = ""

    def pack_apart(self) -> tuple[bytes, bytes]:
        """Pack what a run stores in the batch's file, and apart from it the engine and the log."""
        rest = self.model_copy(update={"engine": None, "log": ""})
        return rest.pack(), Batch(engine=self.engine, log=self.log).pack()


class Remedy(Record):
    """A change of settings that was tested and made a regression go away."""

    text: str
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    pins: tuple[str, ...] = ()
    request: Json = {}
    drop: str | None = None
    command: str | None = None
    checked_on: tuple[str, ...] = ()
    """The formats that were rerun with the remedy. If empty, side effects were not measured."""
    not_cured_in: tuple[str, ...] = ()
    damages: tuple[str, ...] = ()
    also_changes: tuple[str, ...] = ()
    advised: bool = False
    why_not: str = ""
    instead: str = ""
    """What would do in place of a remedy that is not advised."""
    edit: str = ""
    """The change as it would be written in the user's deployment file."""

    @model_validator(mode="before")
    @classmethod
    def _of_an_older_run(cls, stored: Any) -> Any:
        harmless = stored.get("checked_on") and not (stored.get("damages") or stored.get("drop"))
        return {"advised": bool(harmless)} | stored


class Search(Record):
    remedy: Remedy | None
    tried: tuple[str, ...]
    untried: int
    """The number of settings left untried when time ran out."""


class Bisection(Record):
    finding: str | None = None
    """The finding that was bisected. None if the good and bad ends did not differ."""
    last_good: str | None = None
    suspects: tuple[str, ...] = ()
    """The builds that may be the first bad one. There are several if some could not run."""
    tried: dict[str, str] = {}
    xgrammar: str | None = None

    @property
    def first_bad(self) -> str | None:
        return self.suspects[0] if len(self.suspects) == 1 else None


class Explanations(Record):
    """The results of remedy searches and bisection, which run after the verdict."""

    searches: dict[str, Search] = {}
    bisection: Bisection | None = None
