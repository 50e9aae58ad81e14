"""Attributes that classes had in release 0.1.0, by the module and name of the class today."""

import importlib
from typing import Any


def _lazy(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    return getattr(importlib.import_module(f"enginegate.{module}"), attribute)


ATTRIBUTES: dict[str, dict[str, Any]] = {
    # `Case.about` was a dict.
    "model.about.About": {
        "__getitem__": lambda about, key: about.given()[key],
        "__contains__": lambda about, key: key in about.given(),
        "__or__": lambda about, other: about.given() | other,
        "__ror__": lambda about, other: other | about.given(),
        "get": lambda about, key, default=None: about.given().get(key, default),
        "keys": lambda about: about.given().keys(),
        "values": lambda about: about.given().values(),
        "items": lambda about: about.given().items(),
    },
    "model.records.EngineFacts": {"offers": property(lambda facts: facts.capabilities)},
    "model.squares.Square": {
        "request": property(lambda one: _lazy("suites.enforcement.violations.request_of")(one)),
        "tools": property(lambda one: _lazy("suites.enforcement.violations.tools_of")(one)),
    },
    "checks.Check": {
        "traffic": property(lambda check: check.name == "accuracy"),
        "timed": property(lambda check: check.name == "overhead"),
        "has_cases": property(lambda check: not (check.traffic or check.timed)),
    },
    "checks.jobs.Job": {"traffic": property(lambda job: job.rows or 0)},
    "judge.grading.Graded": {
        "tallies": property(lambda graded: _lazy("suites.accuracy.measured.tallies_of")(graded))
    },
    "judge.verdict.Judgement": {
        "accuracy": property(lambda judgement: judgement.figures["accuracy"]),
        "overhead": property(lambda judgement: judgement.figures["overhead"]),
    },
}
