"""One test item of the fuzz suite: a campaign on one server of the candidate and the baseline."""

import math
import os
import random
import time
from collections.abc import Iterable

from enginegate.checks import Context
from enginegate.checks.jobs import jobs
from enginegate.model.cell import Cell
from enginegate.model.plan import Plan
from enginegate.model.records import Batch, FuzzTotals, Problem
from enginegate.runner.recorder import MOST_LOG_CHARACTERS, Recording
from enginegate.util import interrupt, progress, secrets
from enginegate.util.errors import CouldNotRun

from . import SUITE, changed_lines, corpus, standalone
from .campaign import Campaign
from .causes import Cause
from .changed_lines import ChangedLines
from .confirming import Confirmed, confirm
from .inputs import InputMaker
from .sides import Sides
from .steering import Steering

MOST_ERRORS = 3


def seconds_for_one_server(plan: Plan) -> float:
    own = jobs(plan.model_copy(update={"suites": (SUITE,)}))
    count = sum(not plan.is_baseline_of_others(job.cell.engine.label) for job in own)
    in_a_worker = os.environ.get("PYTEST_XDIST_WORKER")
    workers = int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", 1)) if in_a_worker else 1
    return 60 * plan.fuzzing.minutes / math.ceil(count / workers)


def record(recording: Recording) -> Batch:
    plan, cell = recording.plan, recording.job.cell
    if recording.job.trials:  # inputs that were named with --case
        observations = tuple(recording.session.observe(recording.job.trials))
        return recording.batch().model_copy(update={"observations": observations})
    if plan.is_baseline_of_others(cell.engine.label):
        return Batch()  # it is fuzzed beside each of the others
    if interrupt.requested():
        return Batch(fuzzed=FuzzTotals(interrupted=True))
    other = None if cell.engine.label == plan.baseline else plan.counterpart(cell.deployment)
    beside = Cell(other, cell.server) if other else None
    with recording.recorder.fresh_sessions(cell, beside) as sessions:
        return _campaign(Sides(sessions, plan), plan, cell)


def _campaign(sides: Sides, plan: Plan, cell: Cell) -> Batch:
    deadline = time.monotonic() + seconds_for_one_server(plan)
    coverage, *others = (each.server.line_coverage() for each in sides.sessions)
    compared = coverage and others and others[0]
    changed = ChangedLines()
    if coverage and compared:
        changed = changed_lines.between(compared.sources, coverage.sources)
    maker = InputMaker(Context(plan, cell.deployment), cell.server, changed.words)
    seed = random.randrange(10**6) if plan.fuzzing.seed is None else plan.fuzzing.seed
    steering = Steering(coverage, changed)
    campaign = Campaign(sides, maker, steering, seed, deadline)
    stored = ([], []) if plan.fresh else corpus.read(maker.format.name)
    errors: list[CouldNotRun] = []
    while len(errors) < MOST_ERRORS:
        try:
            if errors:
                sides.restart()
            campaign.run(*stored)
            break
        except CouldNotRun as error:  # the verdict is then an error, but findings are kept
            errors.append(error)
    confirmed = Confirmed(failed=campaign.only_in_a_round)
    try:
        confirm(campaign.known.found, sides, confirmed)
    except CouldNotRun as error:
        errors.append(error)
    corpus.add(maker.format.name, covering=[each.choices for each in reversed(steering.kept)])
    progress.say(f"fuzzed {cell.label} with {campaign.inputs:,} inputs")
    session = sides.sessions[0]
    reproductions = {
        each.case.id: found
        for each in confirmed.observations
        if each.case.id == each.case.group and not interrupt.requested()
        if (found := standalone.reproduction(each, cell, session.server.run_script))
    }
    totals = FuzzTotals(
        reproductions=reproductions,
        seed=seed,
        inputs=campaign.inputs,
        answered=campaign.answered,
        requests=sides.requests,
        interrupted=interrupt.requested(),
        drafted=bool(cell.server.drafts),
        compared=len(sides.sessions) > 1,
        unconfirmed=_described(
            each for each in confirmed.failed if each not in confirmed.persistent
        ),
        persistent=_described(confirmed.persistent),
        changed={file: tuple(own) for file, own in changed.statements.items()}
        if compared
        else None,
        reached=steering.reached(),
    )
    problems = (Problem(cause=secrets.scrub(each.cause), log=each.log) for each in errors)
    return Batch(
        observations=tuple(confirmed.observations),
        baseline_observations=tuple(confirmed.of_baseline),
        fuzzed=totals,
        command=tuple(secrets.hide_in_args(session.server.command)),
        counters=session.take_counters(),
        executed=tuple(session.server.executed()),
        log=session.take_log()[-MOST_LOG_CHARACTERS:],
        problem=next(problems, None),
    )


def _described(causes: Iterable[Cause]) -> tuple[str, ...]:
    faults = (each for each in causes if each.symptom.change in ("regressed", "still-failing"))
    return tuple(f"{each.symptom.title}, with --case {each.input.id}" for each in faults)
