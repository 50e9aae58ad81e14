"""A Prometheus page as facts: names, types, labels, and what known requests add."""

from collections import defaultdict

from prometheus_client import parser as prometheus
from prometheus_client.metrics_core import Metric
from prometheus_client.openmetrics import parser as openmetrics

from . import noise
from .table import Facts

PATH = "/metrics"
HTTP_SECONDS = "http_request_duration_seconds_sum"
# No part of a request takes longer than the whole, so a time this far above it has another unit.
FAR_ABOVE = 10


def _families(page: str) -> list[Metric]:
    parser = openmetrics if page.rstrip().endswith("# EOF") else prometheus
    try:
        found = list(parser.text_string_to_metric_families(page))
    except (ValueError, IndexError):
        return []
    return [family for family in found if not family.name.endswith("_created")]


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
        free = not values or noise.PROCESS_METRICS.match(name) or name.endswith("_info")
        for label, seen in labels.items():
            found[f"label {name}{{{label}}}"] = (
                "set" if free else ", ".join(seen if label == "le" else sorted(seen))
            )
    return found


def _totals(page: str) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for family in _families(page):
        for name, labels, value, *_ in family.samples if family.type != "gauge" else ():
            if name == HTTP_SECONDS:
                totals[name] += value
            elif not (name.endswith(("_bucket", "_created")) or noise.PROCESS_METRICS.match(name)):
                own = [v for k, v in labels.items() if k not in ("model_name", "engine")]
                totals[name + "".join(f" for {each}" for each in own)] += value
    return totals


def increases(before: str, after: str) -> Facts:
    earlier = _totals(before)
    added = {name: total - earlier[name] for name, total in _totals(after).items()}
    http, found = added.pop(HTTP_SECONDS, 0), {}
    for name, amount in added.items():
        if "seconds" in name and "_count" not in name:
            if http:
                above = "far more than" if amount > FAR_ABOVE * http else "a part of"
                found[f"increase {name}"] = f"{above} the requests' time" if amount else "0"
        elif not noise.STEP_METRICS.search(name):
            found[f"increase {name}"] = f"{amount:.0f}"
    return found
