"""Changes in what reaches the model."""

import difflib
import json
import re
from collections.abc import Iterator

from .pairs import Changed, TrialPair
from .probes import GENERATION_CONFIG
from .table import ABSENT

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
    elif old != new:
        yield _prompt(pair, bare)
    elif pair.differs("tokens cached") and pair.name.group == "cache":
        cause = "cache_salt" if pair.name.topic == "salt" else "prefix-cache"
        subject = f"The number of cached tokens for {pair.name.request}"
        yield Changed(cause, True, subject, *pair.values("tokens cached"))
    yield from _sampling(pair)
    yield from _constraint(pair)


def _thinking(pair: TrialPair, bare: TrialPair) -> Changed:
    old, new = pair.values("thinking")
    if not bare.changed("thinking"):
        return Changed(
            f"thinking.{pair.name.topic}", True, f"Thinking for {pair.name.request}", old, new
        )
    switch = json.dumps(dict.fromkeys(("thinking", "enable_thinking"), old == "on"))
    remedy = ("--default-chat-template-kwargs", switch)
    return Changed("thinking", True, "Thinking by default", old, new, (remedy,))


def _edit(pair: TrialPair) -> list[tuple[str, str]]:
    """Return each piece of the prompt that was replaced, with what replaced it."""
    old, new = (re.findall(r"⟦.*?⟧|\w+|\W", each) for each in pair.values("prompt"))
    steps = difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    return [("".join(old[a:b]), "".join(new[c:d])) for how, a, b, c, d in steps if how != "equal"]


def _prompt(pair: TrialPair, bare: TrialPair) -> Changed:
    # An edit that the bare request has too, once or in each turn, has the same cause.
    name = bare.name if set(_edit(pair)) <= set(_edit(bare)) else pair.name
    return Changed(
        f"prompt.{name.topic}", True, f"The prompt of {name.request}", *pair.values("prompt")
    )


def _sampling(pair: TrialPair) -> Iterator[Changed]:
    for name, old, new in pair.differing("sampling"):
        if ABSENT not in (old, new) or name.startswith("extra_args."):
            key = "max_new_tokens" if name == "max_tokens" else name
            remedies = [("--override-generation-config", f'{{"{key}": {old}}}')]
            known = tuple(remedies * (key in GENERATION_CONFIG))
            yield Changed(
                f"sampling.{DERIVED.get(name, name)}", True, f"The model's {name}", old, new, known
            )
        elif "." not in name and not name.startswith("_"):
            yield Changed("worker-fields", False, name, old, new)


def _constraint(pair: TrialPair) -> Iterator[Changed]:
    old, new = pair.values("constraint")
    if pair.changed("constraint"):
        # These kinds can spell any constraint, so only the mask shows whether it has changed.
        kinds = {each.partition(" ")[0] for each in (old, new)}
        respelled = "none" not in kinds and (
            "structural_tag" in kinds or kinds == {"grammar", "choice"}
        )
        subject = f"The constraint of {pair.name.request}"
        yield Changed(f"constraint.{pair.name.topic}", not respelled, subject, old, new)
        if not respelled:
            return
    for text, old, new in pair.differing("mask"):
        if ABSENT not in (old, new):
            subject = (
                f"Under the constraint of {pair.name.request}, the reply {text.partition(' ')[2]!r}"
            )
            yield Changed(f"constraint.{pair.name.topic}", True, subject, old, new)
