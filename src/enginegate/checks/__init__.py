"""A check: the cases for a cell, and a pure grading of what came back.

A suite module holds one instance of `Check` for each test. Another package adds one with an
entry point in the group `enginegate.checks`.
"""

import functools
import inspect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import yaml

from enginegate import adapters, formats
from enginegate.adapters.base import Metrics
from enginegate.checks import expectation, relevance
from enginegate.checks.batching import BATCH_TRIALS, BatchPlan, of_cases
from enginegate.formats import Format
from enginegate.model.cases import Case, Server, Want
from enginegate.model.cell import Deployment
from enginegate.model.records import EDITION, Observation
from enginegate.model.request_shape import RequestShape
from enginegate.model.results import Difference, Fault, Result, compare
from enginegate.suites import modules
from enginegate.util import extensions
from enginegate.util.errors import UsageError
from enginegate.util.files import bundled

if TYPE_CHECKING:
    from enginegate.model.plan import Plan


FIRST_ONLY = "it runs on the first format, and with --depth full on all."
# These hold for a whole suite, so a check that joins a bundled suite takes them from it.
SUITE_SETTINGS = ("by_default", "quotes_user", "written_by_user")


@dataclass(frozen=True)
class Context:
    plan: "Plan"
    deployment: Deployment
    counters: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """The increase in each server's `/metrics` counters, by server label. Set for grading."""
    capabilities: Mapping[str, Any] = field(default_factory=dict)
    """The engine's parsers, flags and variables. Set for grading."""

    @property
    def format(self) -> Format:
        return formats.of(self.deployment.model)

    @property
    def metrics(self) -> Metrics:
        """The engine's names for the counters."""
        return adapters.of(self.deployment.engine).metrics

    def counted(self, server: Server, counter: str) -> float:
        return self.counters.get(server.label, {}).get(counter, 0)

    @property
    def full(self) -> bool:
        return self.plan.depth == "full"

    @property
    def rank(self) -> int:
        """The model's index in the plan. Format-independent cases run on the first few only."""
        return self.plan.models.index(self.deployment.model)

    @property
    def thorough(self) -> bool:
        """Whether to run cases that rarely vary by format: at full depth, or on the first model."""
        return self.full or self.rank == 0

    @property
    def server(self) -> Server:
        """The simplest server configuration that this model can run with."""
        return Server(reasoning=self.reasoning_modes[0])

    def raw(self, text: str) -> Want:
        """Make a want that emits `text` verbatim, after reasoning if `self.server` has it on."""
        return Want(raw=text, reasoning="ok" if self.server.reasoning else None)

    @property
    def reasoning_modes(self) -> tuple[bool, ...]:
        """Whether to run without the format's reasoning parser, with it, or both."""
        if not self.deployment.configurable:
            return (bool(self.deployment.model.reasoning),)  # its server is started once
        if not (self.format.thinking and self.format.thinking.parser):
            return (False,)
        chosen = self.format.needs_reasoning_parser or self.deployment.model.reasoning
        return (False, True) if chosen is None else (chosen,)


class Check:
    suite: str
    name: str
    """Unique among all checks."""
    scripted: bool | None = True
    """True: for the scripted and echo models. False: for real ones. None: for all."""
    only_echo = False
    """The check tests the engine's own model runner, which the scripted model replaces."""
    echo_limit: str | None = None
    """Why the check cannot run with the echo model."""
    by_default = True
    """If False, the check's suite runs only on request."""
    first_format_only = False
    """At `--depth quick`, run the check on the plan's first format only."""
    needs = "Check --format and --case, and the kind of engine."
    """The hint shown when a user selects the check's suite and it has nothing to run."""
    quotes_user = False
    """The check's requests contain the user's own text, which published reports leave out."""
    written_by_user = False
    """The cases are the user's own and often known to fail, so errors imply no broken server."""
    root_causes: tuple[str, ...] = ()
    """Ids of faults that also explain the same error in any other check."""
    batch_trials = BATCH_TRIALS
    """A batch takes no further group of cases once it has this many trials."""
    sees_the_cache = False
    """Its results depend on what the server has cached, so a rerun needs a fresh server."""
    needs_tool_parser = False
    """The check's suite is left out for a deployment that serves no tool calls."""
    cases_are_tools = False
    """Each case is one of the user's tools, as their clients send it."""
    optional_flags = False
    """An engine that lacks a flag of a case's server is absent there, and not in error."""
    open_ended = False
    """It runs for a given time, so two runs differ, and Ctrl-C lets it report what it has."""
    rounds = 1
    """How many times `follow_up` is called."""
    edition = 1
    """The edition that added this check. Older runs and snapshots are not required to have it."""
    factorial = False
    """The check's cases differ only in their features, so any two can be compared."""

    @property
    def description(self) -> str:
        return (inspect.getdoc(type(self)) or "").partition("\n")[0]

    def left_out(self, context: Context) -> str | None:
        """Return why this check does not apply to a deployment, or None if it applies."""
        if self.first_format_only and not context.thorough:
            return FIRST_ONLY
        return None

    def shows_users_text(self, plan: "Plan") -> bool:
        """`quotes_user`, for a check where that depends on the plan."""
        return self.quotes_user

    def cases(self, context: Context) -> Iterable[Case]:
        """Return the check's cases. They may depend on the model and plan, but not the engine."""
        raise NotImplementedError

    def batches(self, context: Context) -> Iterable[BatchPlan]:
        """Return the batches to record. By default, the selected cases grouped by server."""
        return of_cases(self, context)

    def case_name(self, case: Case) -> str:
        """Return the name that `--case` is matched against."""
        return case.group

    def is_control(self, case: Case) -> bool:
        """Whether a trial only serves to grade others, and so needs no result of its own."""
        return case.about.always or case.about.confirms is not None

    def follow_up(self, observations: Sequence[Observation]) -> Iterable[Case]:
        """Return more cases to run on the same server, based on a batch's replies."""
        return ()

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterable[Result]:
        """Grade one deployment's observations. By default, each trial against its `expect`."""
        for observation in observations:
            yield expectation.grade(observation, topic=f"{self.suite}.{self.name}")

    def untried(self, results: Iterable[Result], context: Context) -> dict[str, str]:
        """Return the things for which no case could be built, as name -> reason."""
        return {}

    def must_work(self, fault: Fault) -> bool:
        """Whether this fault rules out a pass in a format that only the candidate has."""
        return False

    def compare(self, before: Result, after: Result) -> Difference | None:
        return compare(before, after)

    def differences(self, before: Result, after: Result) -> Sequence[Difference]:
        """Override this where one result can differ for several causes at once."""
        found = self.compare(before, after)
        return [found] if found else []

    def concerns(self, difference: Difference, case: Case, sent: RequestShape) -> bool:
        """Whether such requests can meet a difference that `case` shows. True if unsure."""
        return (
            self.quotes_user or self.written_by_user or relevance.can_meet(difference, case, sent)
        )

    def seen_only_with(
        self, difference: Difference, case: Case, sent: RequestShape, deployment: Deployment
    ) -> str:
        """Name what `case` has and the user seems to lack. Such findings are listed later."""
        return ""

    def take_strict(self, results: Iterable[Result]) -> dict[str, bool]:
        """For each of the user's tools that was tried with `strict: true`: whether it works."""
        return {}

    def validate_value(self, value: str) -> None:
        """Raise `ValueError` or `LookupError` if a result's value in a snapshot is damaged."""

    def headline(self, differences: Sequence[Difference]) -> str:
        """Return the title of the finding that is made of these differences."""
        return differences[0].fault.title


def _register(known: dict[str, Check], check: Check, where: str) -> None:
    for name in (each for each in ("suite", "name") if not hasattr(check, each)):
        raise UsageError(f"{where}: {type(check).__name__} needs a `{name}`.")
    if (other := known.setdefault(check.name, check)) is not check:
        raise UsageError(
            f"{where}: {type(other).__module__} already has a check named {check.name!r}. "
            "Rename one."
        )


@functools.cache
def _bundled() -> dict[str, Check]:
    found: dict[str, Check] = {}
    for module in modules("test_*.py"):
        for check in (value for value in vars(module).values() if isinstance(value, Check)):
            _register(found, check, str(module.__file__))
    return found


@functools.cache
def all_checks() -> dict[str, Check]:
    """By name. A check from another package replaces a bundled one of the same name."""
    added: dict[str, Check] = {}
    of_suite = {check.suite: check for check in _bundled().values()}
    for point, check in extensions.load("enginegate.checks", Check):
        _register(added, check, f"The entry point {point.value}")
        for name in SUITE_SETTINGS if check.suite in of_suite else ():
            vars(check)[name] = getattr(of_suite[check.suite], name)
    return _bundled() | added


def newest_edition() -> int:
    return max(EDITION, *(check.edition for check in _bundled().values()))


def is_registered(kind: type[Check], name: str | None) -> bool:
    """Whether the check registered as `name` is of class `kind`.

    pytest imports a suite's module a second time, so classes are also compared by source.
    """

    def source(each: type) -> tuple[str, bytes]:
        return each.__qualname__, Path(inspect.getfile(each)).read_bytes()

    known = all_checks().get(name or "")
    return known is not None and (type(known) is kind or source(type(known)) == source(kind))


def bundled_checks() -> list[Check]:
    """Assign this to a name in a test module, and pytest collects every check."""
    return list(all_checks().values())


def suites() -> list[str]:
    return sorted({check.suite for check in all_checks().values()})


@functools.cache
def fixture(name: str) -> Any:
    """Load a bundled YAML file. The result is cached and shared, so do not modify it."""
    # Our own files need no line numbers in errors, so the faster C loader will do.
    return yaml.load((bundled("fixtures") / name).read_bytes(), yaml.CSafeLoader)
