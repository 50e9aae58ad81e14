"""An input's symptoms: the rules that an engine breaks, and how two engines differ."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from enginegate.checks import Context
from enginegate.model.records import Observation
from enginegate.model.results import REJECTED, SERVER_FAULTS, Change, Fault

from ..contract import model_changes, moves, reply_changes
from ..contract.pairs import Changed, TrialPair
from ..contract.probes import ProbeName
from ..contract.table import ABSENT, Facts
from . import facts, rules
from .facts import PARSED, RULE

_OF_THE_REPLY = re.compile(
    r"call-(lost|invented)|(value|content|reasoning)-altered|(stream-)?disagrees|other-.*"
)
_OF_A_FIELD = re.compile(r"(reply|events|header|sampling)-")
WRONG_REPLY = "wrong-reply"


class Symptom(NamedTuple):
    change: Change
    kind: str
    """The end of a finding's id."""
    title: str
    detail: str = ""
    instance: str = ""
    """Tells apart symptoms of one kind that have no unusual condition, such as an error's text."""
    values: tuple[str, str] | None = None
    undecided: bool = False
    """The baseline gave no answer, so the fault may be new."""

    @property
    def family(self) -> str:
        """One fault of a parser shows in many ways, as the reply varies."""
        return WRONG_REPLY if _OF_THE_REPLY.fullmatch(self.kind) else self.kind

    @property
    def is_its_own_cause(self) -> bool:
        """A changed field is one cause under any conditions, as in the contract suite."""
        return self.change == "changed" or bool(_OF_A_FIELD.match(self.kind))

    def is_like(self, other: "Symptom") -> bool:
        same_verdict = (self.change, self.undecided) == (other.change, other.undecided)
        return same_verdict and self.family == other.family


def of_observations(
    after: Sequence[Observation],
    context: Context,
    baseline: tuple[Sequence[Observation], Context] | None = None,
) -> list[Symptom]:
    bare = facts.without_noise
    if baseline is None or list(map(bare, baseline[0])) == list(map(bare, after)):
        return list(of_facts(None, facts.of_rules(list(map(rules.as_far_as_seen, after)))))
    return list(of_facts(facts.of_input(*baseline), facts.of_input(after, context)))


def _of_rule(change: Change, kind: str, side: Facts) -> Symptom:
    words, is_fault = rules.WORDS[kind], kind == side.get("fault")
    title = words[0].upper() + words[1:]
    if is_fault and "improvised" in side:
        title += " on what the model says after the grammar has refused its reply"
    return Symptom(change, kind, title, *((side["detail"], side["error"]) if is_fault else ()))


def _broken(side: Facts) -> list[str]:
    """Return a side's faults, the one in the reply's content first."""
    of_events = (name.removeprefix(RULE) for name in side if name.startswith(RULE))
    return [*filter(None, [side.get("fault")]), *of_events]


def of_facts(before: Facts | None, after: Facts) -> Iterator[Symptom]:
    """Yield an input's symptoms. With no baseline, a fault is `still-failing`."""
    if before is None:
        yield from (_of_rule("still-failing", kind, after) for kind in _broken(after)[:1])
        return
    yield from (of_rules := list(_of_rules(before, after)))
    old, new = before.get("status"), after.get("status")
    explained = any(each.change in ("regressed", "fixed") for each in of_rules)
    if old and new and old == new:
        yield from _of_replies(before, after)
    elif old and new and not (explained and (new == "200" or after.get("fault") == REJECTED)):
        yield _of_status(old, new)


def _of_rules(before: Facts, after: Facts) -> Iterator[Symptom]:
    old, new = before.get("fault"), after.get("fault")
    was, now = _broken(before), _broken(after)
    if new and _is_worse(new, old):
        yield _of_rule("regressed", new, after)
        return
    # The rules of events can be judged only on a reply that the mask left alone.
    judged = before.get("grammar") == after.get("grammar") == "admitted"
    added = [kind for kind in now if kind not in (new, *was)] if judged else []
    yield from (_of_rule("regressed", kind, after) for kind in added)
    for kind in [each for each in now if each not in added][:1]:
        unknown = old in SERVER_FAULTS and new not in SERVER_FAULTS
        yield _of_rule("still-failing", kind, after)._replace(undecided=unknown)
    newly_rejected = before.get("status") == "200" != after.get("status")
    gone = [kind for kind in was if kind not in now and (not new if kind == old else judged)]
    yield from (_of_rule("fixed", kind, before) for kind in gone[:1] if not newly_rejected)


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


def _of_replies(before: Facts, after: Facts) -> Iterator[Symptom]:
    pair = TrialPair(ProbeName("fuzz", after["api"], "input", stream=False), before, after)
    for old, new in dict.fromkeys(model_changes.prompt_edits(pair)):
        title, edit = "The model gets another prompt", json.dumps([old, new], ensure_ascii=False)
        yield Symptom("regressed", "prompt-altered", title, "", edit, pair.values("prompt"))
    of_model = model_changes.of_trial(pair, pair)
    changes = [
        e for e in of_model if not e.cause.startswith("prompt") or ABSENT in pair.values("prompt")
    ]
    same_fault = before.get("fault") == after.get("fault")
    part = next((k for k in after if k.startswith(PARSED) and pair.differs(k)), None)
    if "refused" in pair.values("grammar"):
        if pair.differs("grammar") and same_fault:
            yield _of_mask(after)
    elif part and same_fault:
        name = part.removeprefix(PARSED)
        title = f"The reply differs in its {name}"
        yield Symptom("regressed", f"other-{name.replace(' ', '-')}", title)
    # Otherwise the other fields follow a fault that came or went, or whitespace that was masked.
    elif not (part or pair.differs("said")):
        mended = _broken(before) != _broken(after)
        changes += reply_changes.of_trial(pair, only_lost_fields=mended)
    if pair.differs("engine"):
        changes = list(moves.regrouped(pair, changes))
    yield from map(_of_change, changes)


def _of_mask(after: Facts) -> Symptom:
    refused, valid = after["grammar"] == "refused", after["first want"] == "valid"
    if refused != valid and after["first want"] != "unknown":
        return Symptom("changed", "better-masks", "The mask fits its constraint better")
    kind = "valid-refused" if refused else "invalid-admitted"
    title = f"The grammar now {'refuses' if refused else 'admits'} a reply"
    return Symptom("regressed", kind, title)


def _of_change(change: Changed) -> Symptom:
    kind = re.sub(
        r"[^\w-]+", "-", change.cause.removesuffix(".input").removesuffix(".of-a-request")
    )
    titles = {
        "thinking": "The prompt turns thinking on or off",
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
