"""A move between two engines, where one difference of design changes hundreds of facts.

Changes of one kind share a finding, whose title lists them. What only differs by the engines'
own bookkeeping, or by our two workers, is dropped.
"""

import re
from collections.abc import Iterable, Iterator

from .pairs import Changed, TrialPair
from .table import ABSENT

ENGINE = "engine"
"""A fact of each group's first trial, for every engine but the default."""
OTHER_NAMES = "move.other-names"
# For each shared finding: its title, and the causes that it takes in. The first that fits applies.
GROUPS = {
    "route.move": ("Routes that are gone, or not in the OpenAPI document", r"route\."),
    "thinking.move": ("Requests for which thinking changes", r"thinking\.(?!parser)"),
    "prompt.move": ("Requests that give the model another prompt", r"prompt\.(?!bare$)"),
    "sampling.move": ("Sampling parameters that reach the model differently", r"sampling\."),
    "constraint.move": ("Requests whose constraint is lost or different", r"constraint\."),
    "refused.move": ("Requests that are now refused", r"refused\."),
    "accepted.move": ("Invalid requests that are now accepted", r"accepted\."),
    "field.move": ("Request fields that are gone, or take fewer values", r"field\."),
    "reply.usage.move": ("Usage fields that are gone or different", r"reply\.usage"),
    "reply.error.move": ("Error fields that are gone or different", r"reply\.error"),
    "reply.move": (
        "Reply fields that are gone or different",
        r"reply\.(?!(text|reasoning|finish_reason)$)",
    ),
}
TITLES = {cause: title for cause, (title, _) in GROUPS.items()} | {
    OTHER_NAMES: "These have other names",
    "move.cache": "The prefix cache counts in other units, for",
}
_RENAMED = {
    "metrics": r"metric|new-metrics",
    "settings": r"config$",
    "the engines' own sampling parameters": r"worker-fields",
}
_GREEDY = re.compile(r"sampling\.(temperature|top_k|top_p|min_p)\b")
# Our two workers give different numbers, and different tokens beside the chosen one.
_MADE_UP = re.compile(r"\.logprob`|token_logprobs\[|top_logprobs\[")
BLOCK_TOKENS = 16
UNLIMITED = 100_000
"""A `max_tokens` above this is only the room that is left in the context."""


def regrouped(pair: TrialPair, changes: Iterable[Changed]) -> Iterator[Changed]:
    for change in (each for each in changes if not _is_bookkeeping(pair, each)):
        cause, values = change.cause, (change.before, change.after)
        if what := next((n for n, start in _RENAMED.items() if re.match(start, cause)), None):
            yield Changed(OTHER_NAMES, False, what, *values)
        elif _is_cache_rounding(pair, change):
            yield Changed("move.cache", False, pair.name.topic, *values)
        elif not change.regressed or _is_a_default(pair, change):
            yield change
        elif group := next((g for g, (_, start) in GROUPS.items() if re.match(start, cause)), None):
            name = cause.partition(".")[2].removesuffix(".of-a-request")
            name = change.subject if group == "route.move" else name
            yield Changed(group, True, name, *values, original=change)
        else:
            yield change


def _within_a_block(old: str, new: str) -> bool:
    """Whether two counts of tokens differ by less than one block."""
    counts = [each.partition(" ")[0] for each in (old, new)]
    return all(map(str.isdecimal, counts)) and abs(int(counts[0]) - int(counts[1])) < BLOCK_TOKENS


def _is_cache_rounding(pair: TrialPair, change: Changed) -> bool:
    # Other APIs share a few tokens with chat under the same salt, so only chat can show a leak.
    salted = (pair.name.topic, pair.name.target) == ("salt", "chat")
    leaks = salted and pair.values("tokens cached").count("0") == 1
    counts = re.search(r"cache_salt$|prefix-cache|cached_tokens$", change.cause)
    return bool(counts) and not leaks and _within_a_block(change.before, change.after)


def _is_a_default(pair: TrialPair, change: Changed) -> bool:
    """A sampling default reaches every client, so it keeps its own finding and its remedy."""
    return change.cause.startswith("sampling.") and pair.name.entry == "bare"


def _is_bookkeeping(pair: TrialPair, change: Changed) -> bool:
    cause, values = change.cause, (change.before, change.after)
    if _GREEDY.match(cause):  # one engine writes that as a temperature, and the other as top_k
        sides = pair.before, pair.after
        return all(
            side.get("sampling temperature") == "0" or side.get("sampling top_k") == "1"
            for side in sides
        )
    if cause.startswith("sampling.max_tokens"):
        return _within_a_block(*values) and int(change.after) > UNLIMITED
    if cause == "reply.logprobs" and _MADE_UP.search(change.subject):
        return not {ABSENT, "null", "an empty list"} & set(values)
    # One engine splits `n` before its worker, and prompt logprobs are compared in the reply.
    return bool(re.match(r"sampling\.(n|prompt_logprobs|skip_reading_prefix_cache)\b", cause))
