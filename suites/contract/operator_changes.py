"""Changes in routes, request fields, metrics and the engine's configuration."""

import re
from collections.abc import Iterator

from . import openapi
from .pairs import Changed, TrialPair
from .table import ABSENT

NEGATIVE = ("disable", "skip", "no_")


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
            yield Changed("new-request-fields", False, f"more values of {field}", old, new)
        else:
            yield Changed(f"field.{field}", True, f"The request field {field}", old, new)
    yield from _metrics(pair)
    yield from _labels(pair)
    for name, old, new in pair.differing("config"):
        if ABSENT not in (old, new):  # the report's list of flags has those that come and go
            yield _setting(name, old, new)


def _metrics(pair: TrialPair) -> Iterator[Changed]:
    for name, old, new in pair.differing("metric"):
        if old == ABSENT:
            yield Changed("new-metrics", False, name, old, new)
        else:
            # A library exports the metrics of the process, so they come and go together.
            cause = re.sub(r"^(process|python)_.*", "process", name)
            yield Changed(f"metric.{cause}", True, f"The metric {name}", old, new)
    for name, old, new in pair.differing("increase"):
        if ABSENT not in (old, new):
            metric = re.sub(r"(_sum|_count)?( .*)?$", "", name)
            subject = f"What four requests add to {name}"
            yield Changed(f"metric.{metric}", True, subject, *pair.with_meanings(old, new))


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
    negative = key.startswith(NEGATIVE)
    if (old, new) not in (
        [("false", "true")] if negative else [("true", "false"), ("true", "null")]
    ):
        return Changed("config", False, f"{key} from {old} to {new}", old, new)
    flag = ("--no-" if negative else "--") + key.replace("_", "-")
    return Changed(f"config.{key}", True, f"The setting {name}", old, new, ((flag,),))
