"""A check: the cases for a cell, and a pure grading of what came back.

A suite module holds one instance of `Check` for each test. Another package adds one with an
entry point in the group `enginegate.checks`.
"""

import functools
import inspect
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

from enginegate import adapters, formats
from enginegate.adapters.base import Metrics
from enginegate.checks import expectation
from enginegate.checks.batching import BatchPlan, of_cases
from enginegate.formats import Format
from enginegate.model.cases import Case, Server, Want
from enginegate.model.cell import Deployment
from enginegate.model.records import Observation
from enginegate.model.results import Difference, Fault, Result, compare
from enginegate.parsing.document import Document
from enginegate.suites import modules
from enginegate.util.errors import UsageError
from enginegate.util.files import bundled

if TYPE_CHECKING:
    from enginegate.model.plan import Plan


@dataclass(frozen=True)
class Context:
    plan: "Plan"
    deployment: Deployment
    counters: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """When grading: how far each server's `/metrics` counters rose, by the server's label."""
    capabilities: Mapping[str, Any] = field(default_factory=dict)
    """In `untried`: the engine's parsers, flags and variables."""

    @property
    def format(self) -> Format:
        return formats.get(self.deployment.model.format)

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
        """The model's place in the plan. What no format affects is tried on the first few."""
        return self.plan.models.index(self.deployment.model)

    @property
    def thorough(self) -> bool:
        """A quick run tries on its first format what seldom differs between formats."""
        return self.full or self.rank == 0

    @property
    def server(self) -> Server:
        """The plainest server that the model has."""
        return Server(reasoning=self.reasoning_modes[0])

    def raw(self, text: str) -> Want:
        """Text that is said as it stands, after the reasoning if the plainest server has any."""
        return Want(raw=text, reasoning="ok" if self.server.reasoning else None)

    @property
    def reasoning_modes(self) -> tuple[bool, ...]:
        """Whether to run without the format's reasoning parser, with it, or both."""
        if self.deployment.evidence != "scripted":
            return (bool(self.deployment.model.reasoning),)  # a real model is started once
        if self.format.thinking is None:
            return (False,)
        chosen = self.format.needs_reasoning_parser or self.deployment.model.reasoning
        return (False, True) if chosen is None else (chosen,)


class Check:
    suite: str
    name: str
    """Unique among all checks."""
    scripted: bool | None = True
    """False: it is for real models, on `cpu` and `served` engines. None: it is for both."""
    by_default = True
    """False: its suite runs only when it is asked for."""
    first_format_only = False
    """At `--depth quick`, it runs on the first format of the plan and on no other."""
    needs = "Check --format and --case, and the kind of engine."
    """What to tell a user who asked for its suite, if that has nothing to run."""
    quotes_user = False
    """Its requests hold the user's own text, which published reports leave out."""
    written_by_user = False
    """Users often collect cases that fail. Then errors do not show that a server is broken."""
    root_causes: tuple[str, ...] = ()
    """Ids of faults that also explain the same error in any other check."""
    rounds = 1
    """How many times `follow_up` is asked."""
    edition = 1
    """Runs and snapshots of an earlier edition know nothing of it, and are not held to it."""
    factorial = False
    """Its cases differ only in their features, so any two can be set against each other."""

    @property
    def description(self) -> str:
        return (inspect.getdoc(type(self)) or "").partition("\n")[0]

    def left_out(self, context: Context) -> str | None:
        """Why this check does not apply to a deployment."""
        if self.first_format_only and not context.thorough:
            return "it runs on the first format, and with --depth full on all."
        return None

    def cases(self, context: Context) -> Iterable[Case]:
        """These may depend on the model and the plan, but never on the engine."""
        raise NotImplementedError

    def batches(self, context: Context) -> Iterable[BatchPlan]:
        """What is to be recorded. By default, the selected cases, grouped by their server."""
        return of_cases(self, context)

    def case_name(self, case: Case) -> str:
        """What `--case` is matched against."""
        return case.group

    def is_control(self, case: Case) -> bool:
        """Whether a trial only serves to grade others, and so needs no result of its own."""
        return case.about.always or case.about.confirms is not None

    def follow_up(self, observations: Sequence[Observation]) -> Iterable[Case]:
        """More cases to run on the same server, chosen by what a batch showed."""
        return ()

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterable[Result]:
        """Grade all that one deployment did. By default, each trial against its `expect`."""
        for observation in observations:
            yield expectation.grade(observation, topic=f"{self.suite}.{self.name}")

    def untried(self, results: Iterable[Result], context: Context) -> dict[str, str]:
        """Things for which no case could be made, each with the reason."""
        return {}

    def must_work(self, fault: Fault) -> bool:
        """Whether this fault rules out a pass in a format that only the candidate has."""
        return False

    def compare(self, before: Result, after: Result) -> Difference | None:
        return compare(before, after)

    def headline(self, differences: Sequence[Difference]) -> str:
        """The title of a finding that is made of these differences."""
        return differences[0].fault.title


@functools.cache
def all_checks() -> dict[str, Check]:
    values = (value for each in modules("test_*.py") for value in vars(each).values())
    found = [value for value in values if isinstance(value, Check)]
    added: dict[str, Check] = {}
    for point in entry_points(group="enginegate.checks"):
        check = point.load()
        if not isinstance(check, Check):
            raise UsageError(f"The entry point {point.value} must name an instance of Check.")
        if added.setdefault(check.name, check) is not check:
            raise UsageError(f"{point.value}: another package has a check named {check.name!r}.")
    return {check.name: check for check in found} | added


def is_registered(kind: type[Check], name: str | None) -> bool:
    """pytest imports a suite's module a second time, so classes are told apart by their source."""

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
    """A bundled YAML file. Callers share it, and must not change it."""
    return Document.read(bundled("fixtures") / name).data
