"""A check: the cases for a cell, and a pure grading of what came back.

A suite module holds one instance of `Check` for each test. Another package adds one with an
entry point in the group `enginegate.checks`.
"""

import functools
import importlib.util
import inspect
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
from typing import TYPE_CHECKING, Any

from enginegate import adapters, formats
from enginegate.adapters.base import Metrics
from enginegate.checks import expectation
from enginegate.formats import Format
from enginegate.model.cases import Case, Server, Want
from enginegate.model.cell import Deployment
from enginegate.model.records import Observation
from enginegate.model.results import Difference, Result, compare
from enginegate.parsing.document import Document
from enginegate.util.errors import UsageError
from enginegate.util.files import bundled

if TYPE_CHECKING:
    from enginegate.model.plan import Plan


FIRST_ONLY = "it runs on the first format, and with --depth full on all."


@dataclass(frozen=True)
class Context:
    plan: "Plan"
    deployment: Deployment
    counters: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """When grading: how far each server's `/metrics` counters rose, by the server's label."""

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
    traffic = False
    """It has no cases. The plan's requests are streamed to it, and judged by their rates."""
    timed = False
    """It has no cases. The overhead probes are timed on it, with nothing else running."""
    rounds = 1
    """How many times `follow_up` is asked."""
    edition = 1
    """Runs and snapshots of an earlier edition know nothing of it, and are not held to it."""
    factorial = False
    """Its cases differ only in their features, so any two can be set against each other."""

    @property
    def has_cases(self) -> bool:
        return not (self.traffic or self.timed)

    @property
    def description(self) -> str:
        return (inspect.getdoc(type(self)) or "").partition("\n")[0]

    def left_out(self, context: Context) -> str | None:
        """Why this check does not apply to a format."""
        return None

    def cases(self, context: Context) -> Iterable[Case]:
        """These may depend on the model and the plan, but never on the engine."""
        raise NotImplementedError

    def is_control(self, case: Case) -> bool:
        """Whether a trial only serves to grade others, and so needs no result of its own."""
        return bool(case.about.get("always")) or "confirms" in case.about

    def follow_up(self, observations: Sequence[Observation]) -> Iterable[Case]:
        """More cases to run on the same server, chosen by what a batch showed."""
        return ()

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterable[Result]:
        """Grade all that one deployment did. By default, each trial against its `expect`."""
        for observation in observations:
            yield expectation.grade(observation, topic=f"{self.suite}.{self.name}")

    def untried(self, results: Iterable[Result], context: Context) -> dict[str, str]:
        """What the user gave and no case could be made of, each with the reason."""
        return {}

    def compare(self, before: Result, after: Result) -> Difference | None:
        return compare(before, after)

    def headline(self, differences: Sequence[Difference]) -> str:
        """The title of a finding that is made of these differences."""
        return differences[0].fault.title


@functools.cache
def all_checks() -> dict[str, Check]:
    found: list[Check] = []
    for path in sorted(bundled("suites").glob("*/test_*.py")):
        spec = importlib.util.spec_from_file_location(f"enginegate_suites.{path.stem}", path)
        assert spec
        assert spec.loader
        module = importlib.util.module_from_spec(spec)
        sys.modules[spec.name] = module
        spec.loader.exec_module(module)
        found += [value for value in vars(module).values() if isinstance(value, Check)]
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
