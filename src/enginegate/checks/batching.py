"""A check's cases, split into batches. Each batch is one test item on one server."""

import itertools
import traceback
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from enginegate.echo import limits
from enginegate.model.cases import Case, Server
from enginegate.model.policy import matches
from enginegate.util.errors import CouldNotRun, UsageError, tail

if TYPE_CHECKING:
    from enginegate.checks import Check, Context


BATCH_TRIALS = 400


class BatchPlan(NamedTuple):
    server: Server
    number: int = 0
    """The batch's index among the check's batches on that server."""
    trials: tuple[Case, ...] = ()
    rows: int | None = None
    """The maximum number of requests, for a check that writes its results to a rows file."""


def of_cases(check: "Check", context: "Context") -> list[BatchPlan]:
    expressible = [case for case in _cases(check, context) if not _echo_limit(case, context)]
    alone = all(case.about.always for case in expressible)
    return [] if alone else list(_batches(expressible, check.batch_trials))


def beyond_the_echo_model(check: "Check", context: "Context") -> Iterator[tuple[Case, str]]:
    """Yield each case that is not sent because the echo model cannot express it, and why."""
    for case in _cases(check, context) if context.deployment.model.echo else ():
        if reason := _echo_limit(case, context):
            yield case, reason


def _echo_limit(case: Case, context: "Context") -> str | None:
    if not context.deployment.model.echo:
        return None
    fixed = None if context.deployment.configurable else context.server
    return limits.of_case(case, context.format, fixed)


def _made_by(check: "Check", context: "Context") -> list[Case]:
    try:
        return list(check.cases(context))
    except (UsageError, CouldNotRun):
        raise
    except Exception as error:
        cause = f"The check {check.name} crashed while making its cases."
        raise CouldNotRun(cause, tail(traceback.format_exc())) from error


def _cases(check: "Check", context: "Context") -> list[Case]:
    modes, only, cases = context.reasoning_modes, context.plan.only_cases, []
    for case in _made_by(check, context):
        if case.server.reasoning in modes:
            cases.append(case)
        elif modes == (True,):
            cases.append(_with_reasoning(case))
    chosen = [
        case
        for case in _with_distinct_keys(cases)
        if case.about.always or matches(check.case_name(case), only)
    ]
    return [] if all(case.about.always for case in chosen) else chosen


def _with_reasoning(case: Case) -> Case:
    """Adapt a case to a server with a reasoning parser, putting reasoning before raw text."""
    wants = (
        want.model_copy(update={"reasoning": "ok"}) if want.raw and want.reasoning is None else want
        for want in case.wants
    )
    return case.but(server=case.server.model_copy(update={"reasoning": True}), wants=tuple(wants))


def _with_distinct_keys(cases: list[Case]) -> Iterator[Case]:
    """Quote ids whose keys would collide, such as case `a stream` and the streamed case `a`."""
    ids = {case.id for case in cases}
    stems = {id[:at] for id in ids for at, letter in enumerate(id) if letter == " "} & ids
    taken = [(case.id, trial.key) for case in cases if case.id in stems for trial in case.trials()]
    for case in cases:
        keys = {trial.key for trial in case.trials()} if taken else set()
        clashes = any(key in keys and len(id) < len(case.id) for id, key in taken)
        yield case.but(about=case.about.but(quoted=True)) if clashes else case


def _batches(cases: Iterable[Case], size: int) -> Iterator[BatchPlan]:
    """Split trials into batches by server and size, keeping each group in one batch."""
    by_server: dict[str, dict[str, Case]] = defaultdict(dict)
    for case in cases:
        sharing = by_server[case.server.label]
        if sharing and next(iter(sharing.values())).server != case.server:
            raise UsageError(f"{case.id}: another server has the name {case.server.name!r}.")
        for trial in case.trials():
            if sharing.setdefault(trial.key, trial) != trial:
                raise UsageError(f"Two different cases have the id {case.id!r}. Rename one.")
    for trials in by_server.values():
        batches: list[list[Case]] = [[]]
        for _, group in itertools.groupby(trials.values(), lambda trial: trial.group):
            if len(batches[-1]) >= size:
                batches.append([])
            batches[-1] += group
        for number, batch in enumerate(batches):
            yield BatchPlan(batch[0].server, number, tuple(batch))
