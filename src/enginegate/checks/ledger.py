"""Making sure that every recorded trial ends as passed, failed, or not judged for a reason.

A check grades only what it tests. Trials that it ignores get a result here, in the same way for all
checks.
"""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence

from enginegate.checks import Check, Context, expectation
from enginegate.model.records import Observation
from enginegate.model.results import Result

UNGRADED = "ungraded "
"""The key prefix of the result added for a trial that its check did not grade."""


def answer_key(trial: str) -> str:
    """Return the key of the extra result that a trial gets when it has a server fault."""
    return f"answer {trial}"


def answer(check: Check, observation: Observation) -> Result:
    """Grade a trial only on whether the server answered it."""
    name, failed = f"{check.suite}.{check.name}", expectation.server_fault(observation)
    result = expectation.of_miss(observation, failed, name, f"A request of {name}")
    return dataclasses.replace(result, key=answer_key(result.key), paired=False)


def unanswered(observation: Observation) -> bool:
    """Whether a trial got a server fault, an unexpected error, or a real model's empty reply."""
    case, reply = observation.case, observation.reply
    if case.path or reply.status == case.expect.status != 200:
        return False
    if expectation.rejected_as_allowed(observation):
        return False
    said = reply.calls or (reply.content + reply.reasoning).strip()
    may_be_empty = case.wants or case.expect.content == "" or reply.finish_reason == "length"
    empty = not (said or may_be_empty)
    return empty or reply.status != 200 or bool(expectation.server_fault(observation))


def settle(
    check: Check, observations: Sequence[Observation], context: Context
) -> dict[str, Result]:
    """Return the check's results by key, adding any ungraded trials and missed server faults."""
    results = _by_key(check.grade(observations, context))
    for trial, reason in _unspellable(observations, context):
        about_it = (key for key, result in results.items() if result.trials[:1] == (trial,))
        results |= {key: results[key].masked(reason) for key in about_it}
    covered = {trial for result in results.values() for trial in result.trials}
    blamed = {
        (trial, result.fault.harm)
        for result in results.values()
        if result.fault and result.server_fault
        for trial in result.trials
    }
    # A check from another package need not say which trials its results rest on.
    lists_trials = not results or any(result.trials for result in results.values())
    for observation in observations:
        case = observation.case
        if expectation.server_fault(observation):
            own = answer(check, observation)
            assert own.fault
            if not any((case.key, harm) in blamed for harm in range(own.fault.harm + 1)):
                results[own.key] = own
        elif lists_trials and case.key not in covered and not check.is_control(case):
            reason = f"{check.suite}.{check.name} gave no result for some of its trials."
            own = expectation.unjudged(observation, reason)
            results[UNGRADED + own.key] = dataclasses.replace(own, key=UNGRADED + own.key)
    return results


def _unspellable(
    observations: Sequence[Observation], context: Context
) -> Iterator[tuple[str, str]]:
    """Yield each trial whose calls the format has no way to write, with the reason."""
    for case in (each.case for each in observations if context.deployment.takes_scripts):
        schemas = {tool.name: tool.parameters for tool in case.tools}
        for call in case.expect.calls or ():
            if what := context.format.why_unspellable(call, schemas.get(call.name)):
                yield case.key, f"Cases were not judged: the format cannot write {what}."


def _by_key(results: Iterable[Result]) -> dict[str, Result]:
    """Index results by key, keeping the worst where keys repeat."""
    found: dict[str, Result] = {}
    for result in results:
        found[result.key] = min(result, found.get(result.key, result), key=expectation.severity)
    return found
