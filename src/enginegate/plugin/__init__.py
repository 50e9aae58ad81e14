"""The pytest plugin. `enginegate diff` and `pytest suites` both run through it.

The controller resolves one plan. Each test item records a batch on one cell, and the batch
travels in the item's report. Only the controller writes the run, and then judges it.
"""

import socket
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

from enginegate.checks.jobs import selected_jobs
from enginegate.config.load import load
from enginegate.config.selection import Selection
from enginegate.plugin import fixture, link, selecting
from enginegate.plugin.controller import Controller, RunRequest
from enginegate.plugin.fixture import _enginegate_cell as _enginegate_cell
from enginegate.plugin.fixture import engine as engine
from enginegate.plugin.items import BATCH_ATTRIBUTE, WORKER_STATE, BatchItem, WorkerState, item_for
from enginegate.util import interrupt
from enginegate.util.errors import CouldNotRun, UsageError
from enginegate.util.files import harness_digest
from enginegate.util.secrets import scrub
from enginegate.util.text import printable

RESUME_HINT = "run pytest again with --gate-resume and the same --gate-out"
_REPEATED = {
    "format": "run only this format",
    "suite": "run only this suite",
    "case": "run only the cases with this id",
    "cases": "run the cases of this file alone",
    "tools": "also check the tools of this file",
    "demand": "fail unless the grid has this level",
    "accept": "accept the finding with this id",
}


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("enginegate")
    group.addoption("--gate-matrix", metavar="FILE", type=Path, help="the matrix to run")
    group.addoption("--gate-profile", metavar="NAME", help="run this profile of the matrix")
    group.addoption("--gate-out", metavar="DIR", type=Path, help="where to record the run")
    group.addoption("--gate-depth", choices=("quick", "full"), help="how much to try")
    group.addoption("--gate-fresh", action="store_true", help="reuse no earlier result")
    group.addoption("--gate-resume", action="store_true", help="go on with an accuracy run")
    for name, text in _REPEATED.items():
        group.addoption(f"--gate-{name}", action="append", default=[], help=text)
    parser.addini("enginegate_matrix", "the matrix to run", default="matrix.yaml")


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", fixture.MARK)
    if worker_input := getattr(config, "workerinput", None):
        interrupt.leave_to_controller()
        sent = worker_input["enginegate"]
        state = WorkerState(link.unpack_plan(sent, config.rootpath) if sent else None)
        if worker_input["enginegate_harness"] != harness_digest():
            state.unfit = f"The worker on {socket.gethostname()} has another version of enginegate."
        state.recorder.link = link.over(worker_input["enginegate_link"])
    else:
        request = next(
            (p for p in config.pluginmanager.get_plugins() if isinstance(p, RunRequest)), None
        )
        request = request or _request_from_options(config)
        state = WorkerState(request.plan, request.jobs) if request else WorkerState(None)
        config.pluginmanager.register(Controller(config, state, request))
    config.stash[WORKER_STATE] = state
    config.add_cleanup(state.recorder.close)


def _request_from_options(config: pytest.Config) -> RunRequest | None:
    option = config.option
    matrix = option.gate_matrix or config.rootpath / config.getini("enginegate_matrix")
    if not (selecting.gate_options_given(config) or matrix.exists()):
        return None
    if matrix.is_relative_to(Path.cwd()):
        matrix = matrix.relative_to(Path.cwd())
    selection = Selection(
        formats=option.gate_format,
        suites=option.gate_suite,
        depth=option.gate_depth,
        case_files=list(map(Path, option.gate_cases)),
        tool_files=list(map(Path, option.gate_tools)),
        only_cases=option.gate_case,
        demands=option.gate_demand,
        accept=option.gate_accept,
        fresh=option.gate_fresh,
        resume=option.gate_resume,
    )
    try:
        plan = selection.apply(load(matrix, option.gate_profile))
        plan = plan.model_copy(update={"resume_hint": RESUME_HINT})
        return RunRequest(plan, option.gate_out, jobs=selected_jobs(plan))
    except UsageError as error:
        pytest.exit(printable(scrub(str(error))), 2)
    except CouldNotRun as error:
        pytest.exit(printable(scrub(error.cause)), 3)


def pytest_pycollect_makeitem(collector: pytest.Collector, obj: object) -> list[BatchItem] | None:
    names = selecting.check_names(collector, obj)
    if not names:
        return None
    state = collector.config.stash[WORKER_STATE]
    if state.plan is None:
        raise collector.CollectError("There is no matrix.yaml. `enginegate init` writes one.")
    return [item_for(collector, job) for job in state.jobs.values() if job.check.name in names]


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    fixture.parametrize(metafunc)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(
    config: pytest.Config, items: list[pytest.Item]
) -> Generator[None, None, None]:
    collected = list(items)
    yield
    selecting.refuse_empty_selection(config, collected, items)
    items[:] = fixture.by_cell(items)
    # A cell's items go side by side, so that its server starts once.
    if any(isinstance(item, BatchItem) for item in items):
        position = {name: index for index, name in enumerate(config.stash[WORKER_STATE].jobs)}
        items.sort(key=lambda item: position.get(item.name, -1))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    fixture.refuse_ignored_mark(item)
    yield
    if under_test := item.stash.get(fixture.UNDER_TEST, None):
        under_test.verify()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(
    item: pytest.Item, call: pytest.CallInfo[None]
) -> Generator[None, Any, Any]:
    report = yield
    if isinstance(item, BatchItem) and call.when == "call" and item.batch:
        setattr(report, BATCH_ATTRIBUTE, item.batch.pack_apart())
        item.batch = None
    return report
