"""The user's own case files."""

import dataclasses
from collections.abc import Iterator, Sequence

from enginegate.checks import Context, drafts, expectation, raw_expectations
from enginegate.checks.model_limits import needs_media, within_limits
from enginegate.judge.comparison import Gaps
from enginegate.judge.coverage import note_real_models
from enginegate.judge.findings import Finding
from enginegate.judge.grading import Graded
from enginegate.judge.hooks import NotesGaps
from enginegate.model.cases import Case
from enginegate.model.records import Observation
from enginegate.model.results import Result
from enginegate.store.run import Run


class CaseFiles(NotesGaps):
    """Each case of `--cases`, or of the matrix's `cases`, against its `expect`."""

    suite = "cases"
    name = "cases"
    by_default = False
    needs = "It needs --cases FILE, with a case for the format, and the scripted model."
    quotes_user = True
    written_by_user = True

    def case_name(self, case: Case) -> str:
        return case.id

    def cases(self, context: Context) -> Iterator[Case]:
        for case in context.plan.cases:
            if not case.format or context.format.name in case.format:
                yield case

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        for observation in observations:
            name = observation.case.id
            result = expectation.grade(observation, topic=f"cases.{name}", subject=name)
            result = dataclasses.replace(result, case=name)
            if not context.deployment.model.echo:
                result = within_limits(result, observation.case)
            elif reason := needs_media(observation.case.messages):
                result = result.masked(reason)
            if not result.fault and (reason := raw_expectations.unknown(observation)):
                result = result.masked(reason)
            proven = drafts.proven(result, observation, context)
            yield dataclasses.replace(proven, case=name)

    def note_gaps(
        self, run: Run, every: Sequence[Graded], findings: Sequence[Finding], gaps: Gaps
    ) -> None:
        if run.plan.cases:
            note_real_models(every, "Case files need", gaps)
        if self.suite in run.plan.suites and not run.plan.only_cases:
            ran = {result.case for each in every for result in each.results.values()}
            for case in (case for case in run.plan.cases if case.id not in ran):
                gaps.add("No engine and format of this run could take these cases.", case.id)


test_cases = CaseFiles()
