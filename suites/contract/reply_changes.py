"""Changes in what reaches the client."""

import re
from collections.abc import Iterator

from .echoed import SEVERAL_PROMPTS
from .pairs import Changed, TrialPair
from .replies import GENERATED_TEXT, IN_EVENT
from .table import ABSENT

ADDED = "new-reply-fields"
EMPTY = {"null", "an empty list"}
# What stands before a field in one API and not in another, and so is no part of its cause.
_WRAPPERS = {"choices", "message", "delta", "response", "item", "output", "part"}
# Routes whose replies are like no other's, so that their fields are named after them.
SMALL_ROUTE = re.compile(r"tokenize|count_tokens|models|version|load|health|ping")
_REPEATS_THE_PROMPT = re.compile(r"prompt_(text|token_ids|logprobs)|offset|^token(s|_strs)\[")
_ABOUT_CACHED_TOKENS = re.compile(r"cached|cache_read|prompt_tokens_details")
_FOLLOWS_THE_REASONING = re.compile(r"reasoning_tokens$|message\.content$")


def of_trial(pair: TrialPair, *, only_lost_fields: bool) -> Iterator[Changed]:
    for name, old, new in pair.differing("header"):
        if old == ABSENT:
            yield Changed(ADDED, False, f"header {name}", old, new)
        else:
            yield Changed(f"header.{name}", True, f"The header {name}", old, new)
    if only_lost_fields or pair.changed("thinking"):
        yield from (each for each in _fields(pair) if each.after == ABSENT)
        return
    if pair.differs("parsed"):
        old, new = pair.values("parsed")
        fits_the_prompt = pair.after.get("thinking") == ("on" if new == "reasoning" else "off")
        subject = "Text with no reasoning markers"
        yield Changed("thinking.parser", not fits_the_prompt, subject, old, new)
    if pair.changed("reasoning-field"):
        subject = "The field that holds the reasoning"
        yield Changed("reply.reasoning", True, subject, *pair.values("reasoning-field"))
    if pair.differs("generated") and "generated" in pair.before:
        yield Changed("reply.text", True, "The generated text", "there", ABSENT)
    if pair.differs("wording") and "wording" in pair.before:
        subject = f"In the error for a request that is too long, {pair.before['wording']!r}"
        yield Changed("reply.error.message", True, subject, "said", ABSENT)
    for path, old, new in pair.differing("id"):
        if (old, new) == ("an earlier id", "a new id"):
            yield Changed("reply.id", True, f"`{path}`", old, new)
    yield from _events(pair)
    yield from _fields(pair)


def _stem(kind: str) -> str:
    return re.sub(r"\.(added|delta|done)$", "", kind.split()[0])


def _events(pair: TrialPair) -> Iterator[Changed]:
    if not pair.differs("events"):
        if pair.differs("deltas"):
            yield Changed("deltas", False, "The number of streamed events", *pair.values("deltas"))
        return
    old, new = (each.split(", ") for each in pair.values("events"))
    remaining = iter(new)
    if gone := [kind for kind in old if kind not in new]:
        added = [kind for kind in new if kind not in old]
        # The events of one part share a finding, whose id names each, so that it hides no other.
        for stem in dict.fromkeys(map(_stem, gone)):
            own = [kind for kind in gone if _stem(kind) == stem]
            stages = dict.fromkeys(kind.split()[0].removeprefix(stem).lstrip(".") for kind in own)
            cause = ".".join(filter(None, ("events", stem, "_and_".join(stages))))
            yield Changed(cause, True, f"The event {own[0]}", "sent", added[0] if added else ABSENT)
    else:
        lost = not all(kind in remaining for kind in old)
        yield Changed("events.order", lost, "The order of events", *pair.values("events"))


def _field(path: str) -> str:
    """Name a field in the same way on every API, streamed or not."""
    parts = re.sub(r"\[[^]]*\]", "", path.rpartition(IN_EVENT)[2]).split(".")
    if "logprobs" in parts:
        return "logprobs"
    kept = [part for part in parts if part not in _WRAPPERS] or parts[-1:]
    if kept[-1] == "reasoning_tokens":
        return "usage.reasoning_tokens"
    return "id" if kept[-1] == "item_id" else ".".join(kept)


def _is_part_of_the_total(difference: tuple[str, str, str]) -> bool:
    return bool(re.search(r"usage\.(prompt|completion|input|output)_tokens$", difference[0]))


def _reasoning_moved(pair: TrialPair) -> bool:
    """Whether only one of the engines takes some of a chat reply for reasoning."""
    return pair.changed(fact := "reply choices[0].message.reasoning") and "null" in pair.values(
        fact
    )


def _holds_only_cached_tokens(pair: TrialPair, path: str) -> bool:
    """Whether a field is such a count, or an object that a request for such counts adds."""
    parts = (fact for fact in pair.before | pair.after if fact.startswith(f"reply {path}."))
    return bool(_ABOUT_CACHED_TOKENS.search(path)) or (
        bool(_ABOUT_CACHED_TOKENS.search(pair.name.topic))
        and "an object" in pair.values(f"reply {path}")
        and all(map(_ABOUT_CACHED_TOKENS.search, parts))
    )


def _needs_a_cache_hit(pair: TrialPair, path: str) -> bool:
    """Whether a field may be missing only because that side had nothing cached.

    Outside the `cache` group, a hit can depend on which request came first.
    """
    counts, values = pair.values("tokens cached"), pair.values(f"reply {path}")
    missing = (n for n, value in zip(counts, values, strict=True) if value in (ABSENT, "null"))
    uncounted = counts == (ABSENT, ABSENT)  # as with the echo model
    return (
        pair.name.group != "cache"
        and _holds_only_cached_tokens(pair, path)
        and any(uncounted or (count == "0" and pair.differs("tokens cached")) for count in missing)
    )


def _is_a_hit_among_prompts(pair: TrialPair, path: str) -> bool:
    """With the echo model, a request's prompts hit each other's blocks in any order."""
    return SEVERAL_PROMPTS in pair.before | pair.after and _holds_only_cached_tokens(pair, path)


def _is_an_effect(pair: TrialPair, path: str) -> bool:
    """Whether a field only reflects something else that has changed, and that is reported."""
    event, _, own = path.rpartition(IN_EVENT)
    old, new = (set(each.split(", ")) for each in pair.values("events"))
    echoed = _REPEATS_THE_PROMPT.search(own) or (pair.name.topic == "echo" and "usage" not in own)
    parameter = f"sampling {_field(path).replace('max_output_tokens', 'max_tokens')}"
    return (
        event in old ^ new
        or (old != new and own.endswith("index"))
        or pair.changed(parameter)
        or _needs_a_cache_hit(pair, path)
        or _is_a_hit_among_prompts(pair, path)
        or (
            own.endswith("total_tokens")
            and any(map(_is_part_of_the_total, pair.differing("reply")))
        )
        or bool(echoed and pair.differs("prompt"))
        # If the script reaches only one engine's model, the other says something else.
        or bool(GENERATED_TEXT.search(path) and pair.values("prompt").count(ABSENT) == 1)
        or (bool(_FOLLOWS_THE_REASONING.search(own)) and _reasoning_moved(pair))
    )


def _only_gains(old: str, new: str) -> bool:
    """Whether a null gets a value, a list more kinds of item, or a random id a prefix."""
    was, now = (set(re.split(r", | and |(?<=a list) of ", each)) for each in (old, new))
    if new == ABSENT or (now & EMPTY) - was:
        return False
    if was == {'"*"'}:
        return all(each.endswith('*"') for each in now)
    return was <= EMPTY or (was - EMPTY <= now and (bool(was & EMPTY) or "a list" in was))


def _fields(pair: TrialPair) -> Iterator[Changed]:
    reported: list[str] = []
    texts: set[tuple[str, str]] = set()
    for path, old, new in pair.differing("reply"):
        if path.startswith(tuple(reported)) or _is_an_effect(pair, path) or (old, new) in texts:
            continue
        gains = old == ABSENT or _only_gains(old, new)
        # The parts of an object that came or went are no further news, nor is a value's copy.
        if not gains or old in {ABSENT, *EMPTY}:
            reported += [f"{path}.", f"{path}["]
        if old.startswith('"') or (old.isdecimal() and new.isdecimal()):
            texts.add((old, new))
        field = _field(path)
        if old.startswith('"') and GENERATED_TEXT.search(path):
            field = "reasoning" if re.search("reasoning|thinking", path) else "text"
        elif SMALL_ROUTE.search(pair.name.target) and not field.startswith("error"):
            field = f"{pair.name.target.rpartition(':')[2]}.{field}"
        if gains and (old == ABSENT or not field.startswith("usage")):
            yield Changed(ADDED, False, field, old, new)
        else:
            values = (
                pair.with_meanings(old, new)
                if re.search("prompt|input|cache", path)
                else (old, new)
            )
            yield Changed(f"reply.{field}", not gains, f"`{path.rpartition(IN_EVENT)[2]}`", *values)
