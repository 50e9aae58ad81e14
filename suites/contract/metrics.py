"""A Prometheus page as facts: names, types, labels, and what known requests add."""

import functools
import itertools
import math
import re
from collections import defaultdict

from prometheus_client import parser as prometheus
from prometheus_client.metrics_core import Metric
from prometheus_client.openmetrics import parser as openmetrics

from . import noise
from .table import Facts

PATH = "/metrics"
HTTP_SECONDS = "http_request_duration_seconds_sum"
HTTP_REQUESTS = "http_requests_total"
# A time that is this many times the total HTTP time is probably not in seconds.
FAR_ABOVE = 10
TOLERANCE = 1e-8


@functools.lru_cache(maxsize=4)
def _families(page: str) -> list[Metric]:
    parser = openmetrics if page.rstrip().endswith("# EOF") else prometheus
    try:
        found = list(parser.text_string_to_metric_families(page))
    except (ValueError, IndexError):
        return []
    kept = (family for family in found if not noise.TIMED_METRICS.match(family.name))
    return [family for family in kept if not family.name.endswith("_created")]


def facts(page: str, *, values: bool) -> Facts:
    found: Facts = {}
    for family in _families(page):
        name = family.name + "_total" * (family.type == "counter")
        found[f"metric {name}"] = f"a {family.type}"
        if family.samples and not values:
            found[f"sampled {name}"] = "yes"
        labels: dict[str, dict[str, None]] = defaultdict(dict)
        for sample in family.samples:
            for label, value in sample.labels.items():
                labels[label][value] = None
        ignore_values = not values or noise.PROCESS_METRICS.match(name) or name.endswith("_info")
        timed = noise.TIMED_VALUES.match(name)
        for label, seen in labels.items():
            ignore = ignore_values or (timed and label != "le")
            found[f"label {name}{{{label}}}"] = (
                "set" if ignore else ", ".join(seen if label == "le" else sorted(seen))
            )
    return found


def gauges(page: str) -> Facts:
    """Read the gauges while one request runs. Of a fraction, keep the order of magnitude."""
    found = {}
    for family in _families(page):
        varies = noise.PROCESS_METRICS.match(family.name) or noise.TIMED_VALUES.match(family.name)
        if family.type == "gauge" and not varies:
            for _, labels, value, *_ in family.samples if "info" not in family.name else ():
                is_integer = not math.isfinite(value) or float(value).is_integer()
                shown = (
                    f"{value:g}"
                    if is_integer
                    else f"of the order of 1e{math.floor(math.log10(abs(value)))}"
                )
                found[f"gauge {_series(family.name, labels)}"] = shown
    return found


def _series(name: str, labels: dict[str, str]) -> str:
    own = [value for key, value in sorted(labels.items()) if key not in ("model_name", "engine")]
    return f"{name} for {' '.join(own)}" if own else name


def _totals(page: str) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for family in _families(page):
        for name, labels, value, *_ in family.samples if family.type != "gauge" else ():
            if noise.TIMED_VALUES.match(name):
                continue
            if name == HTTP_SECONDS:
                totals[name] += value
            elif name == HTTP_REQUESTS or not (
                name.endswith(("_bucket", "_created")) or noise.PROCESS_METRICS.match(name)
            ):
                totals[_series(name, labels)] += value
    return totals


def increases(before: str, after: str) -> Facts:
    earlier = _totals(before)
    added = {name: total - earlier[name] for name, total in _totals(after).items()}
    if noise.STEP_TOKENS in added:
        added[noise.STEP_TOKENS] = noise.step_tokens(added)
    http_seconds = added.pop(HTTP_SECONDS, 0)
    times = {
        name: amount for name, amount in added.items() if re.search("seconds_(sum|total)", name)
    }
    found = {f"increase {name}": _time(name, times, http_seconds) for name in times if http_seconds}
    probed = any(
        n for name, n in added.items() if name.startswith(HTTP_REQUESTS) and "/health" in name
    )
    found[f"increase {HTTP_REQUESTS} for health probes"] = "some" if probed else "0"
    for name, amount in added.items():
        unsteady = noise.STEP_METRICS.search(name) or (
            name.startswith(HTTP_REQUESTS) and "GET" in name
        )
        if name not in times and not unsteady and (amount or not name.startswith(HTTP_REQUESTS)):
            found[f"increase {name}"] = f"{amount:.0f}"
    return found


def _time(name: str, times: dict[str, float], http_seconds: float) -> str:
    """Describe a sum of times by what does not depend on the machine's speed."""
    if not (amount := times[name]):
        return "0"
    if amount < 0 or amount > FAR_ABOVE * http_seconds:
        return "far more than the requests' time" if amount > 0 else "negative"
    return "a part of the requests' time"


def identities(before: str, after: str) -> Facts:
    """Find the times that equal another, or the sum of two others. That shows what they measure."""
    earlier = _totals(before)
    added = ((name, total - earlier[name]) for name, total in sorted(_totals(after).items()))
    times = {name: amount for name, amount in added if name.endswith("seconds_sum") and amount}
    found: Facts = {}
    for name, amount in times.items():
        others = [each for each in times if each != name]
        sums = (parts for size in (1, 2) for parts in itertools.combinations(others, size))
        equal = (
            parts for parts in sums if abs(sum(map(times.__getitem__, parts)) - amount) < TOLERANCE
        )
        found |= {f"equals {name} and {' + '.join(parts)}": "equal" for parts in equal}
    return found
