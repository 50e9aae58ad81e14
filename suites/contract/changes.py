"""What differs between two engines' facts, whether it is a regression, and which cause it has."""

from collections.abc import Iterator

from . import echoed, model_changes, moves, operator_changes, reply_changes
from .pairs import Changed, TrialPair
from .probes import BARE, ProbeName
from .table import ABSENT, FactTable

# Causes whose one finding lists everything that it covers.
LISTS = {
    "config": "Changed defaults",
    "newly-accepted": "Requests that were refused are accepted",
    "new-reply-fields": "New in replies",
    "new-request-fields": "New request fields",
    "new-routes": "New routes",
    "new-metrics": "New metrics and labels",
    "better-masks": "Masks that now fit their constraint better",
    "respelled": "Constraints that are spelled another way",
    "worker-fields": "Sampling parameters that only one of the engines has",
} | moves.TITLES
# Findings are shown in this order, by how their cause starts.
ORDER = (
    *("route", "thinking", "prompt", "sampling", "constraint", "refused", "http-5xx", "config."),
    *("reply.usage", "events", "reply", "status", "header", "metric", *LISTS),
)
LONGEST_REPLY = 32
"""The suite's usual replies have fewer tokens than this."""


def rank(cause: str) -> int:
    return 1 + next((n for n, start in enumerate(ORDER) if cause.startswith(start)), len(ORDER))


def between(before: FactTable, after: FactTable) -> Iterator[tuple[str, Changed]]:
    """Yield each change with the key of its trial.

    A trial that one side lacks is skipped: it is for a request field that only the other lists.
    """
    pairs = {k: TrialPair(ProbeName.of(k), before[k], after[k]) for k in after if k in before}
    bare = {pair.name.target: pair for pair in pairs.values() if pair.name.entry == BARE}
    documents = (p for p in pairs.values() if any(fact.startswith("field ") for fact in p.before))
    fields = (field for pair in documents for field in pair.differing("field"))
    new_fields = {name for name, old, _ in fields if old == ABSENT}
    moved = any(pair.differs(moves.ENGINE) for pair in pairs.values())
    for key, pair in pairs.items():
        name = pair.name
        if pair.before == pair.after:
            continue
        # A new field was ignored before. That it now has an effect is part of the addition.
        if f"{name.target} {name.topic}" not in new_fields or pair.differs("status"):
            usual = bare.get(name.target, bare["chat"] if "prompt" in pair.after else pair)
            found = of_trial(pair, usual)
            yield from ((key, each) for each in (moves.regrouped(pair, found) if moved else found))


def of_trial(pair: TrialPair, bare: TrialPair) -> Iterator[Changed]:
    """`bare` is the bare request of the same group and API."""
    if pair.differs("status"):
        yield from _status(pair, bare)
        return
    yield from operator_changes.of_trial(pair)
    model = list(model_changes.of_trial(pair, bare))
    if pair.changed(echoed.SCRIPT):
        yield from _with_one_off_its_script(pair, model)
        return
    yield from model
    # Where this request alone gives the model other settings, other values in the reply follow.
    # The scripted model says the same after any prompt, unless that leaves it too little room.
    limits = pair.values("sampling max_tokens")
    cramped = any(each.isdecimal() and int(each) < LONGEST_REPLY for each in limits)
    everywhere = {each.cause for each in model_changes.of_trial(bare, bare)} if model else set()
    other_input = any(
        (each.regressed or each.cause == "better-masks") and each.cause not in everywhere
        for each in model
        if cramped or not each.cause.startswith("prompt")
    )
    yield from reply_changes.of_trial(pair, only_lost_fields=other_input)


def _with_one_off_its_script(pair: TrialPair, model: list[Changed]) -> Iterator[Changed]:
    """An echo reply that left its script records only types, so types alone are compared."""
    counted = echoed.UNKNOWN_LENGTH not in pair.values("prompt")
    yield from (each for each in model if counted or not each.cause.startswith("prompt"))
    old, new = pair.values(echoed.SCRIPT)
    yield Changed("reply.text", new == echoed.LEFT, "The generated text", old, new)
    types = TrialPair(pair.name, *map(echoed.without_values, (pair.before, pair.after)))
    yield from reply_changes.of_trial(types, only_lost_fields=False)


def is_server_error(status: str) -> bool:
    """Whether a status is 5xx, or 0 for no whole reply. 501 only declines a request."""
    code = int(status.partition(" ")[0])
    return code != 501 and not 0 < code < 500


def server_error_cause(name: ProbeName) -> str:
    return f"http-5xx.{name.topic}"


def _status(pair: TrialPair, bare: TrialPair) -> Iterator[Changed]:
    name, (old, new) = pair.name, pair.values("status")
    shown, subject = (f"HTTP {old}", f"HTTP {new}"), f"The answer to {name.request}"
    if new == "501" and old != "404":  # not implemented
        yield Changed(operator_changes.route_cause(name.path), True, name.path, *shown)
    elif bare.differs("status") and (
        name.entry == BARE or bare is not pair or new in ("404", "405")
    ):
        # The whole route has changed, and its bare request stands for all.
        if pair is bare and old == "200":
            yield Changed(operator_changes.route_cause(name.path), True, name.path, *shown)
        elif pair is bare and new == "200":
            yield Changed("new-routes", False, name.path, *shown)
        elif pair is bare:
            yield Changed(f"status.{old}-to-{new}", True, subject, *shown)
    elif is_server_error(old) or is_server_error(new):
        if not is_server_error(old):  # the way back is `fixed`, in the trial's own result
            yield Changed(server_error_cause(name), True, subject, *shown)
    elif old == "200":
        yield Changed(f"refused.{name.topic}", True, subject, *shown)
    elif new != "200":
        yield Changed(f"status.{old}-to-{new}", True, subject, *shown)
    elif name.invalid:
        yield Changed(f"accepted.{name.topic}", True, subject, *shown)
    else:
        yield Changed("newly-accepted", False, name.entry, *shown)
