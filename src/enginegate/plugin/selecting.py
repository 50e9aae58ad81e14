"""Guards against pytest silently running less than the user asked for."""

import re
from collections.abc import Sequence

import pytest

from enginegate.checks import Check, is_registered
from enginegate.config.selection import split_commas
from enginegate.plugin.fixture import cell_of, is_marked
from enginegate.plugin.items import BatchItem

NOT_REGISTERED = (
    "{name} is a Check that enginegate does not know, so it would not run. Give an instance of it "
    "an entry point in the group `enginegate.checks`, and install its package."
)
# These only choose cells, so they also apply to tests that use the `engine` fixture.
CELL_OPTIONS = {"gate_matrix", "gate_profile", "gate_format"}
OPERATORS = ("and", "or", "not")


def gate_options_given(config: pytest.Config) -> set[str]:
    return {k for k, given in vars(config.option).items() if k.startswith("gate_") and given}


def check_names(collector: pytest.Collector, obj: object) -> set[str]:
    """Return the names of the checks in a test module's attribute. Reject unregistered ones."""
    if isinstance(obj, type) and issubclass(obj, Check):
        module = collector.getparent(pytest.Module)
        own = module is not None and obj.__module__ == module.obj.__name__ and "name" in vars(obj)
        if own and not is_registered(obj, obj.name):
            raise collector.CollectError(NOT_REGISTERED.format(name=obj.__name__))
        return set()
    values = list(obj.values()) if isinstance(obj, dict) else obj
    listed = values if isinstance(values, list | tuple | set | frozenset) else [obj]
    checks = [each for each in listed if isinstance(each, Check)]
    for check in checks:
        if not is_registered(type(check), getattr(check, "name", None)):
            raise collector.CollectError(NOT_REGISTERED.format(name=type(check).__name__))
    return {check.name for check in checks}


def refuse_empty_selection(
    config: pytest.Config, collected: Sequence[pytest.Item], selected: Sequence[pytest.Item]
) -> None:
    """Report a selection that matches nothing as a collection error, which xdist forwards."""
    reason = None
    if any(isinstance(item, BatchItem) for item in collected):
        words = set(re.findall(r"[^\s()]+", config.option.keyword)).difference(OPERATORS)
        names = {name.lower() for item in collected for name in _keywords(item)} if words else ()
        if unmatched := sorted(w for w in words if not any(w.lower() in name for name in names)):
            reason = f"-k: no test matches {', '.join(unmatched)}. See pytest --collect-only."
    given = gate_options_given(config)
    recorded = any(isinstance(item, BatchItem) for item in selected)
    on_the_matrix = any(cell_of(item) and not is_marked(item) for item in selected)
    if given and not (recorded or (on_the_matrix and given <= CELL_OPTIONS)):
        reason = reason or "A --gate option is given, and no test of the matrix is selected."
    suites = {item.job.check.suite for item in selected if isinstance(item, BatchItem)}
    for suite in (each for each in split_commas(config.option.gate_suite) if each not in suites):
        reason = reason or f"--gate-suite {suite}: the paths or -k select none of its tests."
    if reason:
        report = pytest.CollectReport("enginegate", "failed", longrepr=reason, result=[])
        config.hook.pytest_collectreport(report=report)


def _keywords(item: pytest.Item) -> list[str]:
    return [*item.keywords, *item.listextrakeywords(), *(node.name for node in item.listchain())]
