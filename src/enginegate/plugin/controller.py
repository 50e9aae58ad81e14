"""The hooks of the one process that writes the run and judges it."""

import contextlib
import os
from collections.abc import Generator, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pytest

from enginegate.adapters import launch_recipes
from enginegate.checks.jobs import Job
from enginegate.engines import builds, containers, gpus, recipe
from enginegate.engines.served import LiveServer
from enginegate.judge import snapshots
from enginegate.judge.early import EarlyJudge
from enginegate.judge.hooks import JudgesItself
from enginegate.judge.verdict import Judgement, judge
from enginegate.model.plan import Plan
from enginegate.plugin import link
from enginegate.plugin.items import BATCH_ATTRIBUTE, WorkerState
from enginegate.report import files, screen, terminal
from enginegate.report.github import actions
from enginegate.runner.approve import approve
from enginegate.runner.hooks import RecordsItself, RowSource, StreamsRows
from enginegate.runner.writer import Writer
from enginegate.store.run import Run
from enginegate.util import progress
from enginegate.util.errors import CouldNotRun, UsageError
from enginegate.util.files import harness_digest
from enginegate.util.secrets import scrub
from enginegate.util.text import printable


@dataclass(eq=False)
class RunRequest:
    """What to run. The command line registers one as a plugin, and reads the outcome from it."""

    plan: Plan
    out: Path | None = None
    from_command_line: bool = False
    jobs: list[Job] | None = None
    """All of the plan's jobs, if they have been listed already."""
    recorded: Path | None = None
    refused: str | None = None


def _prepare(jobs: Iterable[Job]) -> None:
    """Build the engines in the controller, so that progress shows. Items record any failure."""
    if removed := containers.remove_orphans():
        progress.say(f"removed {removed} containers that a killed run had left")
    for cell in {job.cell.deployment.label: job.cell for job in jobs}.values():
        with contextlib.suppress(CouldNotRun):
            if cell.engine.source.kind == "url":
                LiveServer(cell)  # a wrong model or key is wrong usage
            gpus.require(launch_recipes.gpu_count(cell))
            builds.prepare(cell.engine)
            if cell.evidence == "cpu":
                recipe.recipe(cell)


class Controller:
    def __init__(
        self, config: pytest.Config, state: WorkerState, request: RunRequest | None
    ) -> None:
        self.config, self.state, self.request = config, state, request
        self._nodeids: dict[str, str] | None = None
        self._writer: Writer | None = None
        self._early: EarlyJudge | None = None
        self._judgement: Judgement | None = None
        self._progress = progress.Counter("recorded")
        self._others_failed = self._collection_failed = False
        self._approved = ""
        self._workers: list[bool] = []
        """Whether each xdist worker is on this machine."""
        self._row_source: RowSource | None = None
        state.recorder.link = self._exchange

    def _exchange(self, label: str, lines: list[str], more: bool) -> str | None:
        assert self._row_source
        return self._row_source.exchange(label, lines, more)

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        plan = self.state.plan
        node.workerinput["enginegate"] = link.pack_plan(plan, self.config.rootpath) if plan else ""
        node.workerinput["enginegate_harness"] = harness_digest()
        self._workers.append(bool(node.gateway.spec.popen))
        channel = node.workerinput["enginegate_link"] = node.gateway.newchannel()
        link.serve(channel, self._exchange)

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> Any:
        from enginegate.plugin.scheduler import CellScheduling

        grouped = config.getvalue("dist") in ("load", "loadgroup") and self.state.plan
        return CellScheduling(config, log, self.state) if grouped else None

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        if self._collection_failed and not self.config.option.continue_on_collection_errors:
            pytest.exit("Errors during collection.", 2)  # as pytest does without xdist
        self._begin(ids)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._collection_failed |= report.failed

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        option = self.config.option
        if not (
            option.collectonly or (session.testsfailed and not option.continue_on_collection_errors)
        ):
            self._begin(item.nodeid for item in session.items)

    def _begin(self, nodeids: Iterable[str]) -> None:
        if self._nodeids is not None or self.request is None:
            return
        jobs = {nodeid: job for nodeid in nodeids if (job := self.state.job(nodeid))}
        self._nodeids = {job.name: nodeid for nodeid, job in jobs.items()}
        if not jobs:
            return
        try:
            self._open_run(self.request, list(jobs.values()))
        except UsageError as error:
            self.request.refused = str(error)
            pytest.exit(printable(scrub(str(error))), 2)

    def _open_run(self, request: RunRequest, jobs: list[Job]) -> None:
        plan = request.plan
        if len(jobs) < len(self.state.jobs):
            plan = plan.model_copy(update={"narrowed": True})
        names = {
            snapshots.name(job.check.name, deployment)
            for job in jobs
            for deployment in (job.cell.deployment, plan.counterpart(job.cell.deployment))
            if deployment
        }
        approved = snapshots.read(Path(plan.snapshots), names) if plan.snapshots else {}
        for check in (job.check for job in jobs if self._workers):
            if isinstance(check, RecordsItself) and check.exclusive:
                raise UsageError(
                    f"The {check.suite} suite needs an idle machine. Run it without -n or --tx."
                )
        local = all(self._workers)
        if local:
            _prepare(jobs)
        if plan.resume and request.out is None:
            raise UsageError("--resume needs --out, with the folder of the run to go on with.")
        streaming = [(job.check, job.cell) for job in jobs if isinstance(job.check, StreamsRows)]
        if len({check.name for check, _ in streaming}) > 1:
            raise UsageError("Only one check of a run can record rows. Run them one by one.")
        senders = {
            cell.deployment.label: check.resume_key(cell, plan, local=local)
            for check, cell in streaming
        }
        listed = self.state.every_job if plan.shard else jobs
        self._writer = Writer(request.out, plan, listed, approved, senders)
        self.config.add_cleanup(self._writer.close)
        request.recorded = self._writer.folder
        if deselected := len(self.state.jobs) - len(jobs):
            self._writer.revise(deselected=deselected)
        if senders:
            paths = {label: self._writer.rows(label) for label in senders}
            self._row_source = streaming[0][0].row_source(plan, paths, approved, self._progress.add)
            self.config.add_cleanup(self._row_source.close)
        if request.from_command_line:
            cells = {job.cell.label for job in jobs}
            trials = sum(job.requests for job in jobs)
            work = f"{trials:,} requests planned" if trials else "timed runs planned"
            progress.say(f"{work}, in {len(cells)} cell{'s' * (len(cells) > 1)}")
            self._progress.start(trials, "starting the engines")
            self.config.add_cleanup(self._progress.stop)
            # Whether a finding affects the user's traffic is known only at the end.
            if plan.gate_on == "all" and not plan.shard:
                self._early = EarlyJudge(self._writer.folder)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        packed = report.__dict__.pop(BATCH_ATTRIBUTE, None)
        job = self.state.job(report.nodeid) if self._writer else None
        if packed and job and self._writer:
            self._writer.add_packed(job.name, *packed)
            self._progress.add(len(job.trials), job.cell.label)
            is_plain = not isinstance(job.check, JudgesItself)
            if self._early and is_plain and (first := self._early.regression_after(job.name)):
                progress.say(f"found a regression, and going on: {first.id}")
                self._early = None
        elif report.failed and job is None and self._judgement is None:
            self._others_failed = True

    @pytest.hookimpl(wrapper=True)
    def pytest_runtestloop(self, session: pytest.Session) -> Generator[None, object, object]:
        try:
            return (yield)
        finally:
            self._progress.stop()
            self.state.recorder.close()
            if self._writer and self.request and not self.request.from_command_line:
                self._conclude(self._writer, self.request.plan, session)

    def _conclude(self, writer: Writer, plan: Plan, session: pytest.Session) -> None:
        if self.config.getoption("update_snapshots", False) and plan.snapshots:
            try:
                changed, _ = approve(Run(writer.folder), Path(plan.snapshots))
                writer.use_snapshots(snapshots.read(Path(plan.snapshots), changed))
                self._approved = f"Approved: {len(changed)} snapshots changed in {plan.snapshots}"
            except UsageError as error:
                self._approved = str(error)
        self._judgement = judgement = judge(Run(writer.folder))
        files.write(judgement, writer.folder)
        assert self._nodeids
        module = next(iter(self._nodeids.values())).partition("::")[0]
        for finding in (each for each in judgement.findings if each.fails):
            nodeids = [self._nodeids[name] for name in finding.items[:5]]
            lines = [*terminal.finding_lines(finding), *(f"  recorded by {n}" for n in nodeids)]
            where = nodeids[0].partition("::")[0] if nodeids else module
            self._fail(session, where, f"finding[{finding.id}]", "\n".join(lines))
        if reasons := [gap.reason for gap in judgement.gaps if gap.blocking]:
            self._fail(session, module, "inconclusive", "\n".join(reasons))

    def _fail(self, session: pytest.Session, module: str, name: str, text: str) -> None:
        """Show a verdict as a failed test, to the terminal and to JUnit."""
        session.testscollected += 1  # or the progress would pass 100%
        location = (module, 0, name)
        for when in ("setup", "call", "teardown"):
            report = pytest.TestReport(
                nodeid=f"{module}::{name}",
                location=location,
                keywords={},
                outcome="failed" if when == "call" else "passed",
                longrepr=printable(text) if when == "call" else None,
                when=when,
            )
            self.config.hook.pytest_runtest_logreport(report=report)

    def pytest_sessionfinish(self, session: pytest.Session, exitstatus: int) -> None:
        """Set the exit status from the verdict, unless collection or an unrelated test failed."""
        ours = exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        if self._judgement and not (self._others_failed or self._collection_failed):
            status = self._judgement.exit_status
            session.exitstatus = status if ours or status else exitstatus

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._judgement:
            terminalreporter.section("enginegate")
            verbose = self.config.get_verbosity() > 0 or os.environ.get("ENGINEGATE_VERBOSE") == "1"
            render = terminal.render if verbose else screen.render
            terminalreporter.write_line(render(self._judgement))
            if self._judgement.verdict == "regressed":
                terminalreporter.write_line(
                    "Under pytest, accept a finding with --gate-accept ID, or under `accept:` in "
                    "the matrix. `enginegate run` also searches for remedies."
                )
            for annotation in actions.announce(self._judgement):
                terminalreporter.write_line(annotation)
            if self._others_failed:
                terminalreporter.write_line(
                    "Other tests failed, so the gate fails whatever this says."
                )
            if self._approved:
                terminalreporter.write_line(self._approved)
