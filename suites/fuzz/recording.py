"""One test item of the fuzz suite: a campaign on one server of the candidate and the baseline."""

import math
import os
import time
from collections import Counter
from collections.abc import Iterable, Sequence

from enginegate.checks import Context
from enginegate.checks.jobs import jobs
from enginegate.config.shards import own_jobs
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
from .confirming import Confirmation, confirm
from .inputs import InputMaker
from .sides import Sides
from .steering import Steering

MOST_ERRORS = 3
MOST_LISTED = 10
OFTEN = 3


def seconds_for_one_server(plan: Plan) -> float:
    # Shards are dealt by all suites, and listing those takes time.
    listed = jobs(plan if plan.shard else plan.model_copy(update={"suites": (SUITE,)}))
    own = [job for job in own_jobs(listed, plan.shard) if job.check.name == SUITE]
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
        changed = changed_lines.compare(compared.sources, coverage.sources)
    maker = InputMaker(Context(plan, cell.deployment), cell.server, changed.words)
    seed = plan.fuzzing.seed or 0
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
    reached = steering.reached()  # before a restart runs the code of a start
    confirmed = Confirmation(unconfirmed=campaign.irregular)
    try:
        confirm(campaign.known.found, sides, confirmed)
    except CouldNotRun as error:
        errors.append(error)
    corpus.add(maker.format.name, covering=[each.choices for each in reversed(steering.kept)])
    progress.say(f"fuzzed {cell.label} with {campaign.inputs:,} inputs")
    frequent, not_shrunk = _frequent(confirmed.unconfirmed, sides), campaign.not_shrunk()
    corpus.add(maker.format.name, failing=[each.input.choices for each in not_shrunk[:MOST_LISTED]])
    session = sides.sessions[0]
    reproductions = {
        each.case.id: found
        for each in confirmed.observations
        if each.case.id == each.case.group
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
        compared=sides.compares,
        unconfirmed=_described(each for each in confirmed.unconfirmed if each not in frequent),
        frequent=_described(frequent),
        not_shrunk=_described(not_shrunk),
        changed={file: tuple(own) for file, own in changed.statements.items()}
        if compared
        else None,
        reached=reached,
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


def _frequent(unconfirmed: Sequence[Cause], sides: Sides) -> list[Cause]:
    """Return the failures that came too often for chance, and far more often on the candidate."""
    counts: Counter[tuple[bool, str]] = Counter()
    for each in unconfirmed:
        if sides.fails_on(each.symptom) or each.symptom.change == "fixed":
            counts[sides.fails_on(each.symptom), each.symptom.family] += each.sightings
    return [
        each
        for each in unconfirmed
        if sides.fails_on(each.symptom)
        and counts[True, each.symptom.family] >= OFTEN * (1 + counts[False, each.symptom.family])
    ]


def _described(causes: Iterable[Cause]) -> tuple[str, ...]:
    faults = (each for each in causes if each.symptom.change in ("regressed", "still-failing"))
    return tuple(f"{each.symptom.title}, with --case {each.input.id}" for each in faults)[
        :MOST_LISTED
    ]
