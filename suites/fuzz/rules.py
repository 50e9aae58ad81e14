"""What is wrong with one engine's replies to an input, by rules that need no written case."""

import dataclasses
import json
import re
from collections.abc import Sequence
from typing import Any

from enginegate.checks import expectation
from enginegate.checks.expectation import Miss, same
from enginegate.model.cases import Call, Expect
from enginegate.model.records import Observation
from enginegate.model.reply import UNREADABLE, Reply, ToolCall

from ..formats import protocol
from .inputs import STOP_TOKEN, FuzzAbout

DISAGREES = "disagrees"
WORDS = (
    expectation.KINDS
    | protocol.RULES
    | {
        DISAGREES: "the reply changes with streaming, drafts or the API",
        "shape": "an event lacks a field",
        "role": "a stream does not begin as the assistant's",
        "one-id": "a reply's id changes between events",
        "numbering": "a stream's parts are not numbered in order",
        "one-ending": "a stream does not end once, after its last part",
        "usage": "the counts of tokens are wrong",
    }
)


def as_far_as_seen(observation: Observation) -> Observation:
    """Leave out what the model said after a stop, which is a matter of timing."""
    trace, about = observation.trace, FuzzAbout.of(observation.case.about)
    stops = observation.case.request.get("stop")
    if STOP_TOKEN in about.conditions:
        stops = stops or []
    if not (trace and isinstance(stops, list) and about.cut):
        return observation
    seen = tuple(each for each in trace.refusals if not any(str(s) in each.said for s in stops))
    known = trace.model_copy(update={"refusals": seen, "said": None, "tokens": None})
    return observation.model_copy(update={"trace": known})


def fault(observations: Sequence[Observation]) -> Miss | None:
    """Return the first thing that is wrong with what a client gets."""
    own, *references = observations
    about, expect = FuzzAbout.of(own.case.about), own.case.expect
    for each in observations:
        if failed := expectation.server_fault(each):
            return failed
    if any(each.skipped for each in observations) or about.hang_up_after:
        return None
    if own.refusal and not (about.may_be_refused or len(own.case.wants) > 1):
        return Miss("valid-refused", str(own.refusal))
    if failed := expectation.failure(own):
        # An API may have no way to pass on what the model improvises.
        excused = about.may_be_rejected or expectation.too_long(own) or improvised(own)
        return None if excused else failed
    if own.refusal:  # what the model says next is improvised, and has no right value
        return None
    # Without the trace, a wrong reply is not put down to the mask, which has refused nothing.
    untraced = with_expectation(own, expected(own)).model_copy(update={"trace": None})
    if found := expectation.miss(untraced):
        return Miss("invalid-admitted", "The mask admits the reply") if expect.refused else found
    for reference in references:
        usable = not (expectation.failure(reference) or reference.refusal)
        if usable and (part := _disagreement(own, reference)):
            plain = f"Unstreamed and without drafts, it is {reference.reply}"
            return Miss(DISAGREES, f"The replies differ in the {part}. {plain}")
    return None


def rambled(observation: Observation) -> bool:
    """Whether the model was refused, and then improvised until it was cut off."""
    return bool(observation.refusal and observation.trace and observation.trace.said is None)


def improvised(observation: Observation) -> bool:
    trace, last = observation.trace, len(observation.case.wants) - 1
    return rambled(observation) or bool(trace and any(e.want == last for e in trace.refusals))


def with_expectation(observation: Observation, expect: Expect) -> Observation:
    return observation.model_copy(update={"case": observation.case.but(expect=expect)})


def expected(observation: Observation) -> Expect:
    """Only the trace shows whether `max_tokens` came before the model's own end."""
    case, trace = observation.case, observation.trace
    about = FuzzAbout.of(case.about)
    by_length = about.cut and "stop" not in case.request and STOP_TOKEN not in about.conditions
    if by_length and trace and trace.said is None:
        return Expect(finish_reason="length")
    return case.expect


def parts(reply: Reply) -> dict[str, str]:
    """Return what a client reads of a reply, in the same terms on every API."""
    choices = (reply, *reply.others)
    found = {
        "calls": [[(call.name, _arguments(call)) for call in each.calls] for each in choices],
        "text": [each.content.strip() for each in choices],
        "reasoning": [each.reasoning.strip() for each in choices],
        "finish reason": [each.finish_reason for each in choices],
    }
    return {name: json.dumps(value, ensure_ascii=False) for name, value in found.items()}


def _arguments(call: ToolCall) -> Any:
    return call.arguments if call.parsed is UNREADABLE else call.parsed


def _disagreement(own: Observation, reference: Observation) -> str | None:
    other_api = own.case.api != reference.case.api
    if other_api and any(not isinstance(call.parsed, dict) for call in reference.reply.calls):
        return None  # the Messages API has no way to pass on such arguments
    first = (dataclasses.replace(each.reply, others=[]) for each in (own, reference))
    ours, theirs = ({k: json.loads(v) for k, v in parts(each).items()} for each in first)
    if own.case.tool_choice == "named" or (other_api and own.case.api == ("responses",)):
        del ours["finish reason"]  # a named call may end either way, and Responses has no reason
    return next((name for name in ours if not same(ours[name], theirs[name])), None)


def broken_by_its_events(observation: Observation) -> list[str]:
    """Return the rules of the API's own protocol that a reply breaks."""
    case, about = observation.case, FuzzAbout.of(observation.case.about)
    unusable = observation.skipped or observation.refusal or expectation.failure(observation)
    if unusable or about.hang_up_after or observation.reply.others:
        return []
    try:
        rules = protocol.kept(observation)
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
        rules = {"shape": False}
    unasked = case.stream and case.api == ("chat",) and "stream_options" not in case.request
    unknown = observation.trace is None or observation.trace.prompt_tokens is None
    if unasked or unknown or about.cut:
        rules.pop("usage", None)
    return [rule for rule, kept in rules.items() if not kept]


def error_pattern(observations: Sequence[Observation]) -> str:
    """Return an error's message without what it quotes, so that like errors compare equal."""
    errors = (each.died or each.reply.error or "" for each in observations)
    return re.sub(r"\d+|'[^']*'|\"[^\"]*\"", "_", next(filter(None, errors), ""))[:80]


def as_expectation(reply: Reply) -> Expect:
    """Return an `expect` that this reply meets."""
    readable = all(isinstance(call.parsed, dict) for call in reply.calls)
    calls = (Call(name=call.name, arguments=call.parsed) for call in reply.calls if readable)
    return Expect(
        calls=tuple(calls) if readable else None,
        content=reply.content,
        reasoning=reply.reasoning,
        finish_reason=reply.finish_reason,
    )
