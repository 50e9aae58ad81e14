"""Does a reply match what its case expects, and if not, what kind of fault is it?"""

import dataclasses
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from enginegate.checks import raw_expectations
from enginegate.model.cases import Call, Case, Expect
from enginegate.model.records import Observation
from enginegate.model.reply import Reply
from enginegate.model.results import HARM, SERVER_FAULTS, Fault, Feature, Result

KINDS = {
    "engine-died": "the engine dies or hangs",
    "server-error": "the server fails",
    "request-rejected": "a valid request is rejected",
    "status": "the HTTP status is wrong",
    "valid-refused": "the grammar refuses a valid reply",
    "invalid-admitted": "the grammar lets a wrong reply through",
    "call-lost": "a call is lost",
    "call-invented": "a call is returned that should not be",
    "value-altered": "a call comes back altered",
    "content-altered": "the text comes back altered",
    "reasoning-altered": "the reasoning comes back altered",
    "finish-reason": "the finish reason is wrong",
    "call-id": "a call's id is missing or repeated",
    "call-id-changed": "a streamed call changes its id",
    "prompt-altered": "the model gets another prompt",
    "sampling-altered": "the model gets other sampling parameters",
    "field-altered": "a field of the reply is wrong",
    "stream-disagrees": "a stream ends with other calls than it sent",
    "stream-unfinished": "a stream ends without its closing event",
    "malformed-reply": "the reply does not have its API's shape",
}
OF_ANY_ENDPOINT = {"status", "may_be_rejected", "prompt", "sampling", "raw"}
TOO_LONG = "Cases were not judged: they are longer than the server's context length."
_TOO_LONG = re.compile(r"max(imum)?.(context|model).len")


class Miss(NamedTuple):
    kind: str
    detail: str


def same(left: Any, right: Any) -> bool:
    """Compare as JSON values: 1 equals 1.0, but not true."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(left[k], right[k]) for k in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def failure(observation: Observation) -> Miss | None:
    """Return why there is no reply to grade, or None if there is one."""
    reply = observation.reply
    if observation.died:
        return Miss("engine-died", observation.died)
    if reply.status != 200:
        return Miss("request-rejected" if 400 <= reply.status < 500 else "server-error", str(reply))
    if "malformed-reply" in reply.flaws:
        return Miss("malformed-reply", reply.flaws["malformed-reply"])
    return None


def server_fault(observation: Observation) -> Miss | None:
    """Detect an engine death, or a 5xx, malformed or cut-off reply that was not expected."""
    case, reply = observation.case, observation.reply
    if observation.died:
        return failure(observation)
    # An optional endpoint may be missing or answer in any shape.
    if observation.skipped or case.path or case.expect.status == reply.status != 200:
        return None
    if case.about.hang_up_after and observation.exchange.status == 200:
        return None
    if failed := failure(observation):
        return failed if failed.kind in SERVER_FAULTS else None
    unfinished = reply.flaws.get("stream-unfinished")
    return Miss("stream-unfinished", unfinished) if unfinished else None


def after_a_wrong_call(observation: Observation) -> Result:
    """Check that the server answers an invalid call. It may reject it if no mask refused it."""
    failed = server_fault(observation) or (failure(observation) if observation.refusal else None)
    return of_miss(observation, failed, "enforcement.wrong-call", "After a wrong call")


def rejected_as_allowed(observation: Observation) -> bool:
    """Whether the server found the request invalid, in a case that allows that."""
    case, status = observation.case, observation.reply.status
    # A 404 for a case's own path may only mean that the path is mistyped.
    invalid = status in (400, 413, 422) or (status == 404 and not case.path)
    return bool(case.expect.may_be_rejected) and invalid


def too_long(observation: Observation) -> bool:
    """Whether the server rejected the request as longer than its context length."""
    reply = observation.reply
    return reply.status == 400 and bool(_TOO_LONG.search(reply.error or ""))


def unconstrained(observation: Observation) -> bool:
    """Whether the request reached the model with no grammar of any kind."""
    return observation.trace is not None and observation.trace.constraint_kind is None


def miss(observation: Observation) -> Miss | None:
    """Return the first way in which a trial fails its `expect`, or None if it passes."""
    if rejected_as_allowed(observation) and not observation.died:
        return None
    return _miss_in_reply(observation) or next(_raw_misses(observation), None)


def _expected_keys(case: Case) -> set[str]:
    return set(case.expect.model_dump(exclude_none=True))


def _raw_misses(observation: Observation) -> Iterator[Miss]:
    return itertools.starmap(Miss, raw_expectations.misses(observation, same))


def _miss_in_reply(observation: Observation) -> Miss | None:
    case, reply = observation.case, observation.reply
    if failed := server_fault(observation):
        return failed
    if case.expect.status != 200:
        wrong = f"Expected HTTP {case.expect.status}, and got {reply}"
        return None if reply.status == case.expect.status else Miss("status", wrong)
    # Another endpoint has a shape of its own, which only `raw` can describe.
    if case.path and reply.status == 200 and _expected_keys(case) <= OF_ANY_ENDPOINT:
        return None
    if failed := failure(observation):
        return failed
    choices = [reply, *reply.others]
    if len(choices) != (wanted := case.request.get("n") or 1):
        return Miss("malformed-reply", f"Asked for {wanted} choices, and got {len(choices)}.")
    for choice in choices:
        for found in _misses(case.expect, choice):
            return _blame_the_mask(observation, found)
    if case.expect.refused is False and observation.refusal:
        return Miss("valid-refused", str(observation.refusal))
    if case.expect.refused and not observation.refusal:
        return Miss("invalid-admitted", "Expected the mask to refuse the model's first choice")
    return None


def every_miss(observation: Observation) -> tuple[str, ...]:
    """Return the kind of every mismatch in a trial, with one entry for each wrong call."""
    first, expect, reply = miss(observation), observation.case.expect, observation.reply
    kinds = [each.kind for each in _misses(expect, reply)] if reply.status == 200 else []
    kinds += [each.kind for each in _raw_misses(observation)]
    if first is None or kinds[:1] != [first.kind]:
        return (first.kind,) if first else ()  # any other mismatch is a consequence of it
    if expect.calls is None or len(expect.calls) == len(reply.calls):
        return tuple(kinds)
    # A lost or invented call shifts the others, so match calls by content and not by position.
    wrong = sum(
        not any(got.name == call.name and same(got.parsed, call.arguments) for call in expect.calls)
        for got in reply.calls
    )
    surplus = len(reply.calls) - len(expect.calls)
    others = [kind for kind in kinds[1:] if kind != "value-altered"]
    return (*[first.kind] * abs(surplus), *["value-altered"] * (wrong - max(surplus, 0)), *others)


def _misses(expect: Expect, reply: Reply) -> Iterator[Miss]:
    if expect.calls is not None:
        detail = f"Expected {_show(expect.calls)}"
        if len(reply.calls) != len(expect.calls):
            yield Miss(
                "call-lost" if len(reply.calls) < len(expect.calls) else "call-invented", detail
            )
        for got, call in zip(reply.calls, expect.calls, strict=False):
            if got.name != call.name or not same(got.parsed, call.arguments):
                yield Miss("value-altered", detail)
    # Formats put whitespace around text and reasoning, and parsers differ in trimming it.
    for name in ("content", "reasoning"):
        wanted, text = getattr(expect, name), getattr(reply, name)
        if wanted is not None and text.strip() != wanted.strip():
            yield Miss(f"{name}-altered", f"Expected {name} {wanted!r}")
    if expect.finish_reason not in (None, reply.finish_reason):
        detail = f"Expected to finish with {expect.finish_reason}, and got {reply.finish_reason}"
        yield Miss("finish-reason", detail)
    ids = [call.id for call in reply.calls]
    if expect.calls and (not all(ids) or len(set(ids)) < len(ids)):
        yield Miss("call-id", f"The calls have the ids {ids}")
    for kind, sentence in reply.flaws.items():
        yield Miss(kind, sentence)


def _blame_the_mask(observation: Observation, found: Miss) -> Miss:
    """Attribute a miss to the mask if it refused the right want or admitted a wrong one."""
    case, trace = observation.case, observation.trace
    if trace is None or found.kind not in ("call-lost", "value-altered", "content-altered"):
        return found
    right = next((n for n in range(len(case.wants)) if _is_expected(case, n)), None)
    refusals = {refusal.want: refusal for refusal in trace.refusals}
    if right is not None and right in refusals:
        return Miss("valid-refused", found.detail)
    if right not in (None, 0) and 0 not in refusals:
        return Miss("invalid-admitted", found.detail)
    return found


def _is_expected(case: Case, index: int) -> bool:
    want, expect = case.wants[index], case.expect
    if expect.calls:
        return same([c.model_dump() for c in want.calls], [c.model_dump() for c in expect.calls])
    return not want.calls and want.text == expect.content


def _show(calls: Sequence[Call]) -> str:
    shown = (f"{call.name}({json.dumps(call.arguments, ensure_ascii=False)})" for call in calls)
    return ", ".join(shown) or "no call"


def features(case: Case) -> frozenset[str]:
    """Return the features that a trial enables, for "only with ..." in a finding's title."""
    server = case.server
    present = {
        Feature.REASONING: server.reasoning,
        Feature.DRAFTS: server.drafts,
        f"{server.scheduling} scheduling": server.scheduling != "default",
        f"the {case.api[0].capitalize()} API": case.api != ("chat",),
        Feature.STREAMING: case.stream,
        Feature.NOT_STREAMING: not case.stream,
        "single-byte tokens": case.token_bytes == 1,
    }
    return frozenset([*(name for name, on in present.items() if on), *case.about.features])


def result(observation: Observation, fault: Fault | None, detail: str = "") -> Result:
    case = observation.case
    return Result(
        key=case.key,
        status="unjudged" if observation.skipped else "failed" if fault else "ok",
        case=case.group,
        fault=None if observation.skipped else fault,
        detail=observation.skipped or detail,
        trials=(case.key,),
        features=features(case),
        edition=case.about.edition,
    )


def severity(result: Result) -> tuple[int, bool]:
    """A key that sorts the worst result first."""
    return result.fault.harm if result.fault else len(HARM) + 1, result.status == "ok"


def worst_of(results: Sequence[Result], key: str) -> Result:
    """Merge results into the worst one, for trials where a fault may hit any at random."""
    ordered = sorted(results, key=severity)
    trials = tuple(trial for each in ordered for trial in each.trials)
    return dataclasses.replace(ordered[0], key=key, trials=trials)


def unjudged(observation: Observation, reason: str) -> Result:
    return result(observation.model_copy(update={"skipped": reason}), None)


def fault(topic: str, subject: str, kind: str) -> Fault:
    return Fault(f"{topic}.{kind}", f"{subject}: {KINDS[kind]}")


def of_miss(observation: Observation, found: Miss | None, topic: str, subject: str) -> Result:
    if found is None:
        return result(observation, None)
    return result(observation, fault(topic, subject, found.kind), found.detail)


def grade(observation: Observation, topic: str, subject: str | None = None) -> Result:
    """Grade a trial against its `expect`.

    `topic` starts the fault's id and `subject` its title. The case's `about` may refine both.
    """
    found = None if observation.skipped else miss(observation)
    if found is None:
        return result(observation, None)
    about = observation.case.about
    if about.topic:
        topic = f"{topic}.{about.topic}"
    subject = about.subject or subject or observation.case.group
    graded = of_miss(observation, found, topic, subject)
    return dataclasses.replace(graded, misses=every_miss(observation))
