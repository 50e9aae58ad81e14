"""One finding's smallest job, ready to be run again on another engine or with other settings."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence

from enginegate.checks import Context, ledger
from enginegate.checks.jobs import Job, jobs
from enginegate.judge.findings import Finding
from enginegate.model.cases import Case
from enginegate.model.cell import Engine
from enginegate.model.plan import Plan
from enginegate.model.records import EngineFacts, Observation, ParsedLine
from enginegate.model.results import Difference, Result, compare
from enginegate.runner.recorder import Recorder

FEW_TRIALS = 12

Alter = Callable[[Case], Case]


@dataclasses.dataclass(frozen=True)
class Attempt:
    regressed: bool | None
    """None if the case could not be run or judged."""
    reason: str = ""
    facts: EngineFacts | None = None
    otherwise: bool = False
    """The case regressed, but with a different fault from the finding's."""


class Reproducer:
    def __init__(self, plan: Plan, finding: Finding, recorder: Recorder) -> None:
        """`plan` must be the in-memory plan, since a recorded one has its secrets removed."""
        example = finding.example
        self.finding, self._recorder = finding, recorder
        self._check, item = example.graded.check, finding.items[0]
        self.refused = tuple(_refused(example.graded.parsed_line))
        only = (example.difference.after.case,)
        self._plan = plan.model_copy(
            update={
                "only_cases": only,
                "suites": (self._check.suite,),
                "baseline": None,
                "left_off": self.refused,
            }
        )
        self.cell = cell = next(
            each.cell for each in example.graded.run.header.items if each.name == item
        )
        own = [
            job
            for job in jobs(self._plan)
            if job.check is self._check
            and job.cell.deployment.label == example.graded.deployment.label
        ]
        # A factorial check grades a cell against the one without drafts, so run that too.
        self._jobs = [
            j
            for j in own
            if j.cell.label == cell or (self._check.factorial and not j.cell.server.drafts)
        ]
        result = example.graded.results.get(example.difference.after.key)
        self._masked = bool(result and result.seen)
        self.engine = self._jobs[0].cell.engine
        self._references = {
            each.difference.after.key: each.difference.before
            for each in finding.occurrences
            if each.graded is example.graded and each.difference.before
        }
        results = example.graded.results
        pairs = [(old, results[key]) for key, old in self._references.items() if key in results]
        # One result can regress for several causes, and each cause has its own remedy.
        own_fault = example.difference.fault.id
        found = self._regressions(pairs)
        self._other_causes = found - {own_fault} if own_fault in found else set()
        self._own_fault = own_fault

    def _regressed(self, pairs: list[tuple[Result, Result]]) -> Iterator[Difference]:
        for before, after in pairs:
            found: Sequence[Difference | None] = (
                [compare(before, after)]
                if after.server_fault
                else self._check.differences(before, after)
            )
            yield from (each for each in found if each and each.change == "regressed")

    def _regressions(self, pairs: list[tuple[Result, Result]]) -> set[str]:
        return {each.fault.id for each in self._regressed(pairs)}

    def attempt(self, engine: Engine, alter: Alter = lambda case: case) -> Attempt:
        ran = self._run(self._jobs, engine, alter, fresh_server=self._check.sees_the_cache)
        if isinstance(ran, Attempt):
            return ran
        pairs, facts = ran
        judged = [(before, after) for before, after in pairs if after.status != "unjudged"]
        if faults := unexplained(self._regressions(judged), self._own_fault, self._other_causes):
            return Attempt(True, facts=facts, otherwise=self.finding.id not in faults)
        if not pairs or len(judged) < len(pairs):
            return Attempt(None, "the case could not be judged there", facts)
        return Attempt(False, facts=facts)

    @property
    def is_large(self) -> bool:
        """Whether the finding is about one value, and its case has many other trials."""
        trials = sum(len(job.trials) for job in self._jobs)
        return bool(self.finding.example.difference.values) and trials > FEW_TRIALS

    def shows_the_same(self, engine: Engine, alter: Alter) -> bool:
        """Whether the finding's example comes out exactly as it did, which rules a setting out."""
        example = self.finding.example.difference
        listed = [self._narrowed(job) for job in self._jobs] if self.is_large else self._jobs
        ran = self._run(listed, engine, alter, fresh_server=False)
        judged = (
            [] if isinstance(ran, Attempt) else [p for p in ran[0] if p[1].status != "unjudged"]
        )
        return _symptom(example) in map(_symptom, self._regressed(judged))

    def _narrowed(self, job: Job) -> Job:
        """Keep the example, and the first trial of each API, with which a check may compare it."""
        shown = {
            self.finding.example.difference.trial,
            *self.finding.example.difference.after.trials,
        }
        firsts = {(each.api, each.path): each.key for each in reversed(job.trials)}.values()
        kept = {*shown, *firsts}
        if job.cell.server.untouched:  # the example may depend on any request before it
            keys = [each.key for each in job.trials]
            last = max((keys.index(key) for key in shown if key in keys), default=len(keys))
            kept.update(keys[:last])
        trials = (each for each in job.trials if each.key in kept or each.about.always)
        return dataclasses.replace(job, trials=tuple(trials), follows_up=False)

    def _run(
        self, listed: Sequence[Job], engine: Engine, alter: Alter, *, fresh_server: bool
    ) -> Attempt | tuple[list[tuple[Result, Result]], EngineFacts | None]:
        """Return each result with its reference, or an attempt that says why there is none."""
        deployment = dataclasses.replace(self._jobs[0].cell.deployment, engine=engine)
        observations: list[Observation] = []
        counters, facts = {}, None
        for job in listed:
            cell = dataclasses.replace(job.cell, deployment=deployment)
            moved = dataclasses.replace(job, cell=cell, trials=tuple(map(alter, job.trials)))
            if fresh_server:
                self._recorder.forget_server()
            batch = self._recorder.record(moved, self._plan)
            if batch.problem or batch.absent:
                return Attempt(
                    None, batch.problem.cause if batch.problem else f"it lacks {batch.absent}"
                )
            if lost := _refused(batch.parsed_line) - set(self.refused):
                return Attempt(None, f"it refuses {', '.join(sorted(lost)) or 'its flags'}")
            observations += batch.observations
            counters[cell.server.label], facts = batch.counters, batch.engine
        graded = {each.key: each for each in (ledger.answer(self._check, o) for o in observations)}
        graded |= ledger.settle(
            self._check, observations, Context(self._plan, deployment, counters)
        )
        pairs = [(before, graded[key]) for key, before in self._references.items() if key in graded]
        return [(old, new.seen or new if self._masked else new) for old, new in pairs], facts


def _symptom(difference: Difference) -> tuple[object, ...]:
    after = difference.after
    return difference.fault.id, after.key, difference.values or (after.value, after.detail)


def _refused(line: ParsedLine | None) -> set[str]:
    return set(line.refused if line else ())


def unexplained(faults: set[str], own: str, other_causes: set[str]) -> set[str]:
    """Leave out the faults that belong to other findings on the same result.

    An id may end in the first request that shows its cause, and a setting can change which that
    is. So other causes are matched by topic, unless they share the finding's own.
    """
    topics = set(map(_topic, other_causes)) - {_topic(own)}
    return {each for each in faults - other_causes if _topic(each) not in topics}


def _topic(fault: str) -> str:
    return fault.rpartition(".")[0]


def can_be_reproduced(finding: Finding) -> bool:
    example = finding.example
    return (
        finding.change == "regressed"
        and example.graded.deployment.configurable
        and example.difference.before is not None
        and bool(example.difference.after.trials)
    )


def with_xgrammar(engine: Engine, version: str) -> Engine:
    others = (pin for pin in engine.pins if not pin.startswith("xgrammar"))
    return engine.model_copy(update={"pins": (*others, f"xgrammar=={version}")})
