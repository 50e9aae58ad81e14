"""Attributes that classes had in release 0.1.0, by the module and name of the class today."""

import importlib
from collections.abc import Callable
from typing import Any


def _lazy(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    return getattr(importlib.import_module(f"enginegate.{module}"), attribute)


class _Settable:
    """Like `property`, but an instance may assign its own value."""

    def __init__(self, get: Callable[[Any], Any]) -> None:
        self._get = get

    def __get__(self, instance: Any, owner: type) -> Any:
        return self._get(instance or owner)


def _about_equals(about: Any, other: Any) -> bool:
    return bool(about.given() == (other.given() if hasattr(other, "given") else other))


def _about_set(about: Any, key: str, value: Any) -> None:
    about.__setstate__(about.but(**{key: value}).__getstate__())


ATTRIBUTES: dict[str, dict[str, Any]] = {
    # `Case.about` was a dict.
    "model.about.About": {
        "__getitem__": lambda about, key: about.given()[key],
        "__contains__": lambda about, key: key in about.given(),
        "__setitem__": _about_set,
        "__eq__": _about_equals,
        "__iter__": lambda about: iter(about.given()),
        "__len__": lambda about: len(about.given()),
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
        "traffic": _Settable(lambda check: getattr(check, "name", "") == "accuracy"),
        "timed": _Settable(lambda check: getattr(check, "name", "") == "overhead"),
        "has_cases": property(lambda check: not (check.traffic or check.timed)),
    },
    "model.plan.Plan": {"is_yardstick": lambda plan, engine: plan.is_baseline_of_others(engine)},
    "model.traffic.Traffic": {
        "read": lambda *arguments: _lazy("suites.accuracy.workload.read")(*arguments),
        "counted": lambda traffic: _lazy("suites.accuracy.workload.counted")(traffic),
    },
    "runner.recorder.Recorder": {"sit": lambda recorder, cell: recorder.session_on(cell)},
    "checks.jobs.Job": {"traffic": property(lambda job: job.rows or 0)},
    "judge.grading.Graded": {
        "tallies": property(lambda graded: _lazy("suites.accuracy.measured.tallies_of")(graded))
    },
    "judge.verdict.Judgement": {
        "accuracy": property(lambda judgement: judgement.figures["accuracy"]),
        "overhead": property(lambda judgement: judgement.figures["overhead"]),
    },
}
