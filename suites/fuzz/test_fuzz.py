"""The fuzz suite."""

import os
from collections.abc import Iterator, Sequence
from random import Random
from typing import TYPE_CHECKING

from enginegate.checks import Context
from enginegate.checks.batching import BatchPlan
from enginegate.config.hooks import ConfiguresPlan
from enginegate.inside.line_counters import COVERAGE_VARIABLE
from enginegate.judge.comparison import Gaps, Occurrence
from enginegate.judge.coverage import note_real_models
from enginegate.judge.findings import Finding
from enginegate.judge.grading import Graded
from enginegate.judge.hooks import JudgesItself, Measurement, NotesGaps
from enginegate.model.cases import Case, Server
from enginegate.model.plan import Plan
from enginegate.model.records import Batch, Observation
from enginegate.model.results import Difference, Result
from enginegate.runner.hooks import RecordsItself
from enginegate.store.run import Run
from enginegate.util.errors import UsageError

from . import SUITE, figures, judging
from .choices import parsed
from .figures import Fuzzed
from .inputs import SERVER, InputMaker

if TYPE_CHECKING:
    from enginegate.config.selection import Selection
    from enginegate.runner.recorder import Recording

DRAFTS = 3


def servers(context: Context) -> list[Server]:
    if not context.deployment.configurable:
        return [context.server]
    counted = {} if context.deployment.model.echo else {COVERAGE_VARIABLE: "1"}
    plain = [Server(name=SUITE, env=counted, reasoning=mode) for mode in context.reasoning_modes]
    return [*plain, plain[-1].model_copy(update={"drafts": DRAFTS})]


class Fuzz(RecordsItself, JudgesItself, NotesGaps, ConfiguresPlan):
    """Generated exchanges are judged by rules that hold for all of them, and by comparison."""

    suite = name = SUITE
    by_default = False
    needs = "It needs the scripted or the echo model."
    needs_tool_parser = takes_cases = open_ended = True

    def configure(self, plan: Plan, selection: "Selection") -> Plan:
        for each in plan.deployments() if SUITE in plan.suites else ():
            is_theirs = each.engine.source.kind == "url" and each.takes_scripts
            if is_theirs and not plan.fuzzing.allow_load:
                raise UsageError(
                    f"{each.engine.label} is a server that enginegate did not start, and fuzzing "
                    "can crash it. If that is safe, give --allow-load, or `allow_load` in a matrix."
                )
        if SUITE not in plan.suites or plan.fuzzing.seed is not None:
            return plan
        # Shards must have one plan, and the workflow's run has the same id in each.
        seed = Random(os.environ.get("GITHUB_RUN_ID", "") if plan.shard else None).randrange(10**6)
        return plan.model_copy(update={"fuzzing": plan.fuzzing.model_copy(update={"seed": seed})})

    def shows_users_text(self, plan: Plan) -> bool:
        return bool(plan.tools)

    def cases(self, context: Context) -> tuple[Case, ...]:
        """None is known before the run."""
        return ()

    def batches(self, context: Context) -> Iterator[BatchPlan]:
        """A campaign for each server. With `--case`, only the inputs that have these ids."""
        for server in servers(context):
            if not context.plan.only_cases:
                yield BatchPlan(server)
                continue
            maker, label = InputMaker(context, server), server.label or "default"
            named = [each for each in map(parsed, context.plan.only_cases) if SERVER in each]
            inputs = {(own := maker.of(each)).id: own for each in named if each[SERVER] == label}
            if trials := tuple(trial for each in inputs.values() for trial in each.trials):
                yield BatchPlan(server, trials=trials)

    def record(self, recording: "Recording") -> Batch:
        from .recording import record

        return record(recording)

    def is_control(self, case: Case) -> bool:
        return super().is_control(case) or case.id != case.group

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        return (judging.result(each, context) for each in judging.by_input(observations))

    def differences(self, before: Result, after: Result) -> Sequence[Difference]:
        return judging.differences(before, after) if before.value and after.value else []

    def measure(self, graded: Graded, batch: Batch) -> Measurement | None:
        earlier = graded.measurement
        if batch.absent or (batch.problem and not batch.fuzzed):
            return earlier
        requests = batch.fuzzed.requests if batch.fuzzed else len(batch.observations)
        return Measurement(requests + (earlier.requests if earlier else 0))

    def judge(
        self, run: Run, every: Sequence[Graded], gaps: Gaps
    ) -> tuple[list[Fuzzed], list[Occurrence]]:
        return list(figures.of_run(every)), judging.judge(every, gaps)

    def note_gaps(
        self, run: Run, every: Sequence[Graded], findings: Sequence[Finding], gaps: Gaps
    ) -> None:
        none_can = not any(each.takes_scripts for each in run.plan.deployments())
        if SUITE in run.plan.selected.suites or (SUITE in run.plan.suites and none_can):
            note_real_models(every, "The fuzz suite needs", gaps)


test_fuzz = Fuzz()
