"""Every check's results for every deployment of a recorded run."""

import traceback
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from enginegate.checks import Check, Context, all_checks, expectation, ledger
from enginegate.echo import limits
from enginegate.judge.hooks import JudgesItself, Measurement
from enginegate.model.cases import Json
from enginegate.model.cell import Deployment
from enginegate.model.records import Observation, ParsedLine, Problem
from enginegate.model.results import Result
from enginegate.store.run import Item, Run
from enginegate.util.errors import UsageError, tail
from enginegate.util.memory import less_frequent_gc


@dataclass
class Graded:
    """The results of one check on one deployment."""

    run: Run
    check: Check
    deployment: Deployment
    results: dict[str, Result] = field(default_factory=dict)
    items: dict[str, Item] = field(default_factory=dict)
    """The item that recorded each trial."""
    absent: dict[str, str] = field(default_factory=dict)
    """What the engine lacks, by the label of each server that needs it."""
    our_limits: set[str] = field(default_factory=set)
    """The servers in `absent` that the engine supports, but enginegate cannot run."""
    problems: list[tuple[Item, Problem]] = field(default_factory=list)
    commands: dict[str, tuple[str, ...]] = field(default_factory=dict)
    executed: set[str] = field(default_factory=set)
    reused: bool = False
    parsed_line: ParsedLine | None = None
    recorded: list[Item] = field(default_factory=list)
    measurement: Measurement | None = None
    """Set only for a `JudgesItself` check."""
    shown: dict[str, Observation] = field(default_factory=dict)
    server_faults: dict[str, Result] = field(default_factory=dict)
    """The server fault of each trial that had one, however the check graded that trial."""
    statuses: dict[str, int] = field(default_factory=dict)
    """The HTTP status of each trial whose status is not 200."""
    answered: dict[str, bool] = field(default_factory=dict)
    """Whether each trial got a usable answer. Controls are left out."""
    modes: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """The `stream` and `tool_choice` settings of each trial in `answered`."""
    skipped: set[str] = field(default_factory=set)
    """Why some trials were never sent."""

    @property
    def requests(self) -> int:
        return self.measurement.requests if self.measurement else len(self.items)

    def show(self, trial: str, observation: Observation) -> None:
        """Register a row's observation as a trial, so that a finding can refer to it."""
        self.items[trial], self.shown[trial] = self.recorded[0], observation
        if observation.reply.status != 200:
            self.statuses[trial] = observation.reply.status

    def observation(self, trial: str) -> Observation | None:
        if trial in self.shown or trial not in self.items:
            return self.shown.get(trial)
        observations = self.run.batch(self.items[trial]).observations
        return next((each for each in observations if each.case.key == trial), None)

    def server_of(self, result: Result) -> str:
        item = self.items.get(result.trials[0]) if result.trials else None
        return item.server if item else ""


def grade(run: Run, only: Sequence[Item] = ()) -> list[Graded]:
    deployments = {deployment.label: deployment for deployment in run.plan.deployments()}
    grouped: dict[tuple[str, str], list[Item]] = defaultdict(list)
    for item in only or run.header.items:
        if item.check not in all_checks():
            raise UsageError(
                f"{run.folder}: was recorded with the check {item.check!r}. "
                "Install the package that provides it."
            )
        grouped[item.check, item.deployment].append(item)
    capabilities = {each.label: run.engine(each.label).capabilities for each in run.plan.engines}
    with less_frequent_gc():
        graded = [
            _grade(
                Graded(run, all_checks()[check], deployments[label]),
                items,
                capabilities[deployments[label].engine.label],
            )
            for (check, label), items in grouped.items()
        ]
    for engine, each in {each.deployment.engine.label: each for each in graded}.items():
        if problem := run.engine_damage(engine):
            each.problems.append((each.recorded[0], problem))
    return graded


def _grade(graded: Graded, items: list[Item], capabilities: Json) -> Graded:
    observations: list[Observation] = []
    counters: dict[str, Counter[str]] = defaultdict(Counter)
    for item in items:
        batch = graded.run.batch(item)
        if batch.problem:
            graded.problems.append((item, batch.problem))
        elif batch.absent:
            graded.absent[item.server] = batch.absent
            graded.our_limits.update([item.server] * batch.our_limit)
        else:
            graded.commands[item.cell] = batch.command
        observations += batch.observations
        counters[item.server].update(batch.counters)
        graded.items |= {observation.case.key: item for observation in batch.observations}
        graded.executed.update(batch.executed)
        graded.parsed_line = graded.parsed_line or batch.parsed_line
        graded.reused |= batch.reused
        graded.recorded.append(item)
        if isinstance(graded.check, JudgesItself):
            graded.measurement = graded.check.measure(graded, batch)
    context = Context(graded.run.plan, graded.deployment, counters, capabilities)
    try:
        graded.results = ledger.settle(graded.check, observations, context)
    except Exception as error:
        cause = f"The check {graded.check.name} crashed while grading: {error!r}"
        graded.problems.append((items[0], Problem(cause=cause, log=tail(traceback.format_exc()))))
    for observation in observations:
        _note_answer(graded, observation)
    for result in graded.results.values():  # only its check knows the shape of another endpoint
        if result.server_fault and len(result.trials) == 1:
            graded.server_faults.setdefault(result.trials[0], result)
    if graded.measurement:
        graded.results["measured"] = Result("measured", "ok")
    return graded


def _note_answer(graded: Graded, observation: Observation) -> None:
    key, status = observation.case.key, observation.reply.status
    if observation.skipped:
        if observation.skipped != limits.NO_PLACE:  # a known limit, which the result names
            graded.skipped.add(observation.skipped)
        return
    if expectation.server_fault(observation):
        graded.server_faults[key] = ledger.answer(graded.check, observation)
    if status != 200:
        graded.statuses[key] = status
    if not graded.check.is_control(observation.case):
        graded.answered[key] = not ledger.unanswered(observation)
        streamed = f"stream: {str(bool(observation.case.stream)).lower()}"
        choice = (f"tool_choice: {observation.case.tool_choice}",) * bool(observation.case.tools)
        graded.modes[key] = streamed, *choice
