"""Recording a plan from a program, through pytest."""

import contextlib
import io
import os
import re
import tempfile
from pathlib import Path
from unittest import mock

import pytest

from enginegate.checks.jobs import selected_jobs
from enginegate.config.scaffold import MODULE
from enginegate.config.shards import own_jobs
from enginegate.engines import builds
from enginegate.model.plan import Plan
from enginegate.plugin.controller import RunRequest
from enginegate.runner import in_process
from enginegate.runner.hooks import RecordsItself
from enginegate.runner.writer import Writer
from enginegate.store.run import Run
from enginegate.util.errors import CouldNotRun, UsageError, tail

MOST_WORKERS = 8
GIB_PER_WORKER = 4
# pytest's spelling and xdist's: a library may swallow this process's own KeyboardInterrupt.
CTRL_C = re.compile("KeyboardInterrupt|keyboard-interrupt")


def default_workers() -> int:
    if not hasattr(os, "sched_getaffinity"):
        return 1
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 30
    return max(1, min(len(os.sched_getaffinity(0)), memory // GIB_PER_WORKER, MOST_WORKERS))


def record(plan: Plan, out: Path | None = None, workers: int | None = None) -> Run:
    planned = selected_jobs(plan)
    if not (own := own_jobs(planned, plan.shard)):
        with contextlib.closing(Writer(out, plan, planned, {})) as writer:
            return Run(writer.folder)
    builds.prepare_at_once(job.cell.engine for job in own)
    if run := in_process.from_the_cache(plan, planned, out):
        return run
    special = [job.check for job in own if isinstance(job.check, RecordsItself)]
    plugins = sorted({plugin for check in special for plugin in check.fixtures.values()})
    most = 1 if any(check.exclusive for check in special) else len({j.cell.label for j in own})
    workers = min(workers or default_workers(), most)
    request, output = RunRequest(plan, out, from_command_line=True, jobs=planned), io.StringIO()
    # Neither the user's own pytest settings nor their plugins may reach this run.
    isolated = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "PYTEST_PLUGINS": ""}
    isolated["PYTEST_XDIST_WORKER"] = ""  # if inherited, pytest-benchmark would time nothing
    with (
        tempfile.TemporaryDirectory(prefix="enginegate-") as scratch,
        mock.patch.dict(os.environ, isolated),
        contextlib.redirect_stdout(output),
    ):
        module, settings = Path(scratch) / "test_engines.py", Path(scratch) / "pytest.ini"
        module.write_text(MODULE)
        settings.write_text("[pytest]\n")
        status = pytest.main(
            [
                *(str(module), "-c", str(settings), "--noconftest", "--import-mode=importlib"),
                *("-p", "enginegate.plugin", "-p", "xdist.plugin", "-p", "no:cacheprovider"),
                *("-n", str(workers if workers > 1 else 0), "--capture=no", "--assert=plain"),
                *(word for plugin in plugins for word in ("-p", plugin)),
            ],
            plugins=[request],
        )
    if request.refused:
        raise UsageError(request.refused)
    if status == pytest.ExitCode.INTERRUPTED and CTRL_C.search(output.getvalue()):
        raise KeyboardInterrupt
    if request.recorded is None or status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):
        raise CouldNotRun("enginegate itself failed, inside pytest.", tail(output.getvalue()))
    return Run(request.recorded)
