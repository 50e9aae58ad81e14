"""Changes in what reaches the model."""

import difflib
import json
import re
from collections.abc import Iterator, Sequence

from enginegate.inside import NOT_PASSED_ON

from .pairs import Changed, TrialPair
from .probes import GENERATION_CONFIG
from .table import ABSENT

LEFT_TO_THE_FRONT_END = json.dumps(NOT_PASSED_ON)
USUAL_BACKEND = '"xgrammar"'
"""A schema leaves it for another backend when it has a keyword that this one would ignore."""
_THINKING_MARKERS = re.compile(r"(⟦[^⟧]*think[^⟧]*⟧|\s)+$")
# Parameters that the engine works out from another, and that share its finding.
DERIVED = {
    "_bad_words_token_ids": "bad_words",
    "_all_stop_token_ids": "stop_token_ids",
    "_stop_token_ids_set": "stop_token_ids",
}


def of_trial(pair: TrialPair, bare: TrialPair) -> Iterator[Changed]:
    old, new = pair.values("prompt")
    if ABSENT in (old, new):
        if old != new:
            was, now = ("unknown" if each == ABSENT else "known" for each in (old, new))
            subject = f"What the model gets for {pair.name.request}"
            yield Changed(f"prompt.{pair.name.topic}", new == ABSENT, subject, was, now)
        return
    if pair.changed("thinking"):
        yield _thinking(pair, bare)
    if edit := prompt_edits(pair):
        # An edit that the bare request has too, once or in each turn, has the same cause.
        own = [each for each in edit if each not in prompt_edits(bare)]
        name = pair.name if own else bare.name
        subject, first = f"the prompt for {name.request}", (own or edit)[0]
        yield Changed(f"prompt.{name.topic}", True, subject, old, new, excerpts=first)
    elif old == new and pair.differs("tokens cached") and pair.name.group == "cache":
        cause = "cache_salt" if pair.name.topic == "salt" else "prefix-cache"
        subject = f"The number of cached tokens for {pair.name.request}"
        yield Changed(cause, True, subject, *pair.values("tokens cached"))
    yield from _sampling(pair, bare)
    yield from _constraint(pair)


def _thinking(pair: TrialPair, bare: TrialPair) -> Changed:
    old, new = pair.values("thinking")
    if bare.values("thinking") != (old, new):
        subject = f"Thinking for {pair.name.request}"
        return Changed(f"thinking.{pair.name.topic}", True, subject, old, new)
    switch = json.dumps(dict.fromkeys(("thinking", "enable_thinking"), old == "on"))
    remedy = ("--default-chat-template-kwargs", switch)
    return Changed("thinking", True, "Thinking by default", old, new, (remedy,))


def prompt_edits(pair: TrialPair) -> list[tuple[str, str]]:
    """Return each piece of the prompt that was replaced, with what replaced it."""
    prompts: Sequence[str] = pair.values("prompt")
    if not pair.changed("prompt"):
        return []
    if pair.changed("thinking"):
        prompts = [_THINKING_MARKERS.sub("", each) for each in prompts]
    old, new = (re.findall(r"⟦.*?⟧|\w+|\W", each) for each in prompts)
    steps = difflib.SequenceMatcher(None, old, new).get_opcodes()
    return [("".join(old[a:b]), "".join(new[c:d])) for how, a, b, c, d in steps if how != "equal"]


def _sampling(pair: TrialPair, bare: TrialPair) -> Iterator[Changed]:
    for name, old, new in pair.differing("sampling"):
        if LEFT_TO_THE_FRONT_END in (old, new):
            continue
        usual = bare.values(f"sampling {name}")
        lost = new == ABSENT and old != usual[0] and _is_public(name)
        if name.endswith("._backend") and old == USUAL_BACKEND and pair.name.topic == "backend":
            yield Changed("better-masks", False, pair.name.entry, old, new)
        elif ABSENT not in (old, new) or lost or name.startswith("extra_args."):
            yield _parameter(pair, name, everywhere=usual == (old, new))
        elif _is_public(name):
            yield Changed("worker-fields", False, name, old, new)


def _parameter(pair: TrialPair, name: str, *, everywhere: bool) -> Changed:
    old, new = pair.values(f"sampling {name}")
    cause = f"sampling.{DERIVED.get(name, name)}"
    subject = f"The model's {name}" + ("" if everywhere else f" for {pair.name.request}")
    # A new default and a request that is ignored are two causes.
    if not everywhere and name in pair.before.get("given", "").split():
        return Changed(f"{cause}.of-a-request", True, subject, old, new)
    key = "max_new_tokens" if name == "max_tokens" else name
    if str(GENERATION_CONFIG.get(key)) in (old, new):
        condition = "If your generation_config.json sets it, as the test model's does,"
        subject = condition + subject.removeprefix("The model's")
    remedies = (("--override-generation-config", f'{{"{key}": {old}}}'),)
    return Changed(cause, True, subject, old, new, remedies if key in GENERATION_CONFIG else ())


def _is_public(name: str) -> bool:
    return "." not in name and not name.startswith("_")


def _constraint(pair: TrialPair) -> Iterator[Changed]:
    cause = f"constraint.{pair.name.topic}"
    if pair.changed("constraint"):
        old, new = pair.values("constraint")
        # These kinds can spell any constraint, so only the mask shows whether it has changed.
        kinds = {each.partition(" ")[0] for each in (old, new)}
        if "none" in kinds or not ("structural_tag" in kinds or kinds <= {"grammar", "choice"}):
            yield Changed(cause, True, f"The constraint of {pair.name.request}", old, new)
            return
        yield Changed("respelled", False, pair.name.topic, old, new)
    for name, old, new in pair.differing("mask"):
        number, _, text = name.partition(" ")
        if ABSENT in (old, new):
            continue
        if (new == "refused") != number.endswith("valid"):
            yield Changed("better-masks", False, pair.name.entry, old, new)
        else:
            subject = f"Under the constraint of {pair.name.request}, the reply {text!r}"
            yield Changed(cause, True, subject, old, new)
