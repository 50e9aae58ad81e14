"""Changes in routes, request fields, metrics and the engine's configuration."""

import re
from collections.abc import Iterator

from . import openapi
from .pairs import Changed, TrialPair
from .table import ABSENT

NEGATIVE = ("disable", "skip", "no_")
# These change replies through the GPU's sampler, so no scripted reply would show it.
OF_THE_SAMPLER = ("logprobs_mode", "seed")


def route_cause(path: str) -> str:
    return "route" + path.replace("/", ".")


def of_trial(pair: TrialPair) -> Iterator[Changed]:
    for name, old, new in pair.differing("route"):
        if old == ABSENT:
            yield Changed("new-routes", False, name, old, new)
        else:
            yield Changed(route_cause(name.partition(" ")[2]), True, name, old, new)
    for name, old, new in pair.differing("field"):
        field = name.partition(" ")[2]
        was, now = (set(each.split(" or ")) for each in (old, new))
        # An enum's values are strings, and an integer is a number.
        lost = was - now - ({"integer"} if "number" in now else set())
        lost &= openapi.TYPES if "string" in now else lost
        if old == ABSENT:
            yield Changed("new-request-fields", False, field, old, new)
        elif new != ABSENT and (not lost or "any" in was | now):
            if now - was != {"null"}:
                yield Changed("new-request-fields", False, f"more values of {field}", old, new)
        else:
            yield Changed(f"field.{field}", True, f"The request field {field}", old, new)
    yield from _field_limits(pair)
    yield from _metrics(pair)
    yield from _labels(pair)
    for name, old, new in pair.differing("config"):
        if ABSENT not in (old, new):  # the report's list of flags has those that come and go
            yield _setting(name, old, new)


def _field_limits(pair: TrialPair) -> Iterator[Changed]:
    for name, old, new in pair.differing("default"):
        if (old, new) == ("true", "false"):
            field = name.partition(" ")[2]
            yield Changed(f"field.{field}", True, f"The default of {field}", old, new)
    for name, old, new in pair.differing("bound"):
        name, _, bound = name.rpartition(" ")
        # A bound that is new in the document may always have been checked elsewhere.
        if ABSENT not in (old, new) and (float(new) > float(old)) == ("min" in bound.lower()):
            field = name.partition(" ")[2]
            yield Changed(f"field.{field}", True, f"The {bound} of {field}", old, new)


def _metrics(pair: TrialPair) -> Iterator[Changed]:
    for name, old, new in pair.differing("metric"):
        if old == ABSENT:
            yield Changed("new-metrics", False, name, old, new)
        else:
            # A library exports the metrics of the process, so they come and go together.
            cause = re.sub(r"^(process|python)_.*", "process", name)
            yield Changed(f"metric.{cause}", True, f"The metric {name}", old, new)
    # If one engine refused one of the requests, all that they add is different.
    for name, old, new in () if pair.differs("answered") else pair.differing("increase"):
        metric = re.sub(r"(_sum|_count)?( .*)?$", "", name)
        labels = (fact for fact in pair.before if fact.startswith(f"label {metric}{{"))
        explained = pair.differs(f"metric {metric}") or any(map(pair.differs, labels))
        if old != ABSENT and (new != ABSENT or not (explained or old == "0" or " " in old)):
            subject = f"What the suite's requests add to {name}"
            yield Changed(f"metric.{metric}", True, subject, *pair.with_meanings(old, new))
    for name, old, new in pair.differing("gauge"):
        if ABSENT not in (old, new):
            subject = f"While one request runs, {name}"
            yield Changed(f"metric.{name.partition(' ')[0]}", True, subject, old, new)
    for name, old, new in pair.differing("equals"):
        names = [each.removesuffix("_sum") for each in re.split(r" and | \+ ", name)]
        if all(
            f"metric {each}" in pair.before and not pair.differs(f"metric {each}") for each in names
        ):
            values = ("different" if each == ABSENT else each for each in (old, new))
            was, now = values
            yield Changed("metric.times", True, f"The time in {name}", was, now)


def _labels(pair: TrialPair) -> Iterator[Changed]:
    for name, old, new in pair.differing("label"):
        metric, _, label = name.removesuffix("}").partition("{")
        # On a live server, whether a metric has samples yet depends on its traffic.
        sampled = all(f"sampled {metric}" in side for side in (pair.before, pair.after))
        if pair.differs(f"metric {metric}") or (pair.name.group == "live" and not sampled):
            continue
        of_one_metric = label == "le" or metric.endswith("_info")
        if old == ABSENT or set(old.split(", ")) < set(new.split(", ")):
            yield Changed("new-metrics", False, f"labels of {metric}", old, new)
        else:
            cause = f"metric.{metric}.labels" if of_one_metric else f"metric-label.{label}"
            yield Changed(cause, True, f"The label {name}", old, new)


def _setting(name: str, old: str, new: str) -> Changed:
    key = name.rpartition(".")[2]
    if key in OF_THE_SAMPLER:
        remedy = ("--" + key.replace("_", "-"), old.strip('"'))
        return Changed(f"config.{key}", True, f"The setting {name}", old, new, (remedy,))
    negative = key.startswith(NEGATIVE)
    if (old, new) not in (
        [("false", "true")] if negative else [("true", "false"), ("true", "null")]
    ):
        return Changed("config", False, f"{key} from {old} to {new}", old, new)
    flag = ("--no-" if negative else "--") + key.replace("_", "-")
    return Changed(f"config.{key}", True, f"The setting {name}", old, new, ((flag,),))
