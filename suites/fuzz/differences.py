"""An input's symptoms: the rules that an engine breaks, and how two engines differ."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from enginegate.checks import Context, expectation
from enginegate.model.records import Observation
from enginegate.model.results import REJECTED, SERVER_FAULTS, Change, Fault

from ..contract import facts, model_changes, moves, noise, replies, reply_changes
from ..contract.pairs import Changed, TrialPair
from ..contract.probes import ProbeName
from ..contract.table import Facts
from . import symptoms

# Values that are compared as parsed, or that depend on which requests came first.
_NOT_COMPARED = re.compile(
    r"(arguments|partial_json|\.input)\b|cache|^tokens cached|^deltas|\.signature$"
    r"|(function_call|tool_use|\.function)\S*\.name$"
)
_OF_A_CALL = re.compile(r"(tool_calls|tool_use|content_block)\S*\.id$|call_id$")
_RANDOM_ID = re.compile(r'"[A-Za-z0-9]{9}"')
_TIME = re.compile(r'("(?:created|\w+_at)": ?)(\d+)')
_OF_THE_REPLY = re.compile(
    r"call-(lost|invented)|(value|content|reasoning)-altered|(stream-)?disagrees|other-.*"
)
WRONG_REPLY = "wrong-reply"
PARSED = "parsed "


class Symptom(NamedTuple):
    change: Change
    kind: str
    """The end of a finding's id."""
    title: str
    detail: str = ""
    instance: str = ""
    """Tells apart symptoms of one kind that have no unusual condition, such as an error's text."""
    values: tuple[str, str] | None = None

    @property
    def family(self) -> str:
        """One fault of a parser shows in many ways, as the reply varies."""
        return WRONG_REPLY if _OF_THE_REPLY.fullmatch(self.kind) else self.kind

    def is_like(self, other: "Symptom") -> bool:
        return (self.change, self.family) == (other.change, other.family)


def facts_of(observations: Sequence[Observation], context: Context) -> Facts:
    """Return all that is compared of one engine's replies to an input."""
    observations = list(map(symptoms.as_far_as_seen, observations))
    own, found = observations[0], _verdict(observations)
    if own.skipped or own.case.about.hang_up_after or expectation.server_fault(own):
        return found
    found |= {"api": own.case.api[0], "engine": context.deployment.engine.recipe}
    # After a refusal the model improvises, and so the reply and its status say nothing.
    found["status"] = "200" if own.refusal else str(own.reply.status)
    raw = (
        {} if own.refusal else replies.facts(own.exchange, values=not context.deployment.model.echo)
    )
    if found["status"] == "200":
        found["mask"] = "refused" if own.refusal else "admitted"
        found["first want"] = "forbidden" if len(own.case.wants) > 1 else "valid"
        found |= {PARSED + name: value for name, value in symptoms.parts(own.reply).items()}
        if own.trace and own.trace.prompt is not None:
            raw |= facts.of_model(own.trace, context.format, "")
    # The Messages API leaves cached tokens out of its count, and several choices interleave.
    uncached = own.case.api == ("messages",)
    if own.case.stream and own.reply.others:
        raw = {name: value for name, value in raw.items() if "usage" not in name}
    for name, value in raw.items():
        if not (_NOT_COMPARED.search(name) or (uncached and name.endswith("input_tokens"))):
            is_id = name.startswith("reply") and _OF_A_CALL.search(name)
            found[name] = _RANDOM_ID.sub('"*"', value) if is_id else value
    return found


def _verdict(observations: Sequence[Observation]) -> Facts:
    if not (miss := symptoms.fault(observations)):
        return {}
    return {
        "fault": miss.kind,
        "detail": miss.detail,
        "error": symptoms.error_pattern(observations),
    }


def _without_noise(observation: Observation) -> tuple[object, ...]:
    """Number the random ids in order of appearance, so that a repeated one still shows."""
    ids: dict[str, int] = {}
    body = noise.RANDOM.sub(
        lambda found: str(ids.setdefault(found[0], len(ids))), observation.exchange.body
    )
    body = _TIME.sub(lambda found: found[1] + "0" * len(found[2]), body)
    trace = observation.trace and observation.trace.model_dump(
        exclude={"cached_tokens", "largest_batch", "windows"}
    )
    exchange = observation.exchange
    return exchange.status, exchange.headers, exchange.broken, observation.died, body, trace


def of_observations(
    after: Sequence[Observation],
    context: Context,
    baseline: tuple[Sequence[Observation], Context] | None = None,
) -> list[Symptom]:
    """The same as `between` on each side's facts, and much faster where the sides are alike."""
    if baseline is None or [*map(_without_noise, baseline[0])] == [*map(_without_noise, after)]:
        return list(between(None, _verdict(list(map(symptoms.as_far_as_seen, after)))))
    return list(between(facts_of(*baseline), facts_of(after, context)))


def _of_fault(change: Change, side: Facts) -> Symptom:
    kind = side["fault"]
    words = symptoms.WORDS[kind]
    return Symptom(change, kind, words[0].upper() + words[1:], side["detail"], side["error"])


def between(before: Facts | None, after: Facts) -> Iterator[Symptom]:
    """Yield an input's symptoms. With no baseline, a fault is `still-failing`."""
    old, new = (before or {}).get("fault"), after.get("fault")
    if new and before is not None and _is_worse(new, old):
        yield _of_fault("regressed", after)
        return
    if new:
        yield _of_fault("still-failing", after)
    if before is None:
        return
    statuses = before.get("status", "200"), after.get("status", "200")
    if statuses[0] != statuses[1] and (statuses[0] == "200" or not old):
        yield _of_status(*statuses)
    elif old and not new:
        yield _of_fault("fixed", before)
    if statuses[0] == statuses[1] and "status" in before and "status" in after:
        yield from _of_replies(before, after, same_verdict=old == new)


def _is_worse(new: str, old: str | None) -> bool:
    if old is None or (new == REJECTED != old and old not in SERVER_FAULTS):
        return True
    return Fault(new, "").harm < Fault(old, "").harm


def _of_status(old: str, new: str) -> Symptom:
    values = f"HTTP {old}", f"HTTP {new}"
    if new == "200":
        return Symptom("changed", "newly-accepted", "A rejected request is accepted", values=values)
    kind = REJECTED if old == "200" else "status"
    return Symptom("regressed", kind, f"A request gets HTTP {new}, and got {old}", values=values)


def _of_replies(before: Facts, after: Facts, *, same_verdict: bool) -> Iterator[Symptom]:
    pair = TrialPair(ProbeName("fuzz", after["api"], "input", stream=False), before, after)
    for old, new in dict.fromkeys(model_changes.prompt_edits(pair)):
        title, edit = "The model gets another prompt", json.dumps([old, new], ensure_ascii=False)
        yield Symptom("regressed", "prompt-altered", title, "", edit, pair.values("prompt"))
    of_model = model_changes.of_trial(pair, pair)
    changes = [each for each in of_model if not each.cause.startswith(("prompt", "thinking"))]
    if not same_verdict:
        pass  # the fault that came or went explains the rest
    elif pair.differs("mask"):
        yield _of_mask(after)
    elif after.get("mask") != "refused":
        if part := next((k for k in after if k.startswith(PARSED) and pair.differs(k)), None):
            name = part.removeprefix(PARSED)
            title = f"The reply differs in its {name}"
            yield Symptom("regressed", f"other-{name.replace(' ', '-')}", title)
        else:
            changes += reply_changes.of_trial(pair, only_lost_fields=False)
    if pair.differs("engine"):
        changes = list(moves.regrouped(pair, changes))
    yield from map(_of_change, changes)


def _of_mask(after: Facts) -> Symptom:
    refused, valid = after["mask"] == "refused", after["first want"] == "valid"
    if refused != valid:
        return Symptom("changed", "better-masks", "The mask fits its constraint better")
    kind = "valid-refused" if refused else "invalid-admitted"
    title = f"The grammar now {'refuses' if refused else 'admits'} a reply"
    return Symptom("regressed", kind, title)


def _of_change(change: Changed) -> Symptom:
    kind = re.sub(
        r"[^\w-]+", "-", change.cause.removesuffix(".input").removesuffix(".of-a-request")
    )
    titles = {
        "respelled": "The constraint is spelled another way",
        reply_changes.ADDED: f"The reply has the new field {change.subject}",
        "worker-fields": f"Only one engine has the sampling parameter {change.subject}",
    }
    subject = change.subject.replace(" of the request `input`", "").removesuffix(
        " for the request `input`"
    )
    title = titles.get(change.cause) or moves.TITLES.get(change.cause) or f"{subject} is different"
    regressed: Change = "regressed" if change.regressed else "changed"
    return Symptom(regressed, kind, title, values=(change.before, change.after))
