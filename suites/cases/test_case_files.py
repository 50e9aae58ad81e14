"""The user's own case files."""

import dataclasses
from collections.abc import Iterator, Sequence

from enginegate.checks import Check, Context, drafts, expectation
from enginegate.checks.model_limits import within_limits
from enginegate.model.cases import Case
from enginegate.model.records import Observation
from enginegate.model.results import Result


class CaseFiles(Check):
    """Each case of `--cases`, or of the matrix's `cases`, against its `expect`."""

    suite = "cases"
    name = "cases"

    def cases(self, context: Context) -> Iterator[Case]:
        for case in context.plan.cases:
            if not case.format or context.format.name in case.format:
                yield case

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        for observation in observations:
            name = observation.case.id
            result = expectation.grade(observation, topic=f"cases.{name}", subject=name)
            result = within_limits(dataclasses.replace(result, case=name), observation.case)
            proven = drafts.proven(result, observation, context)
            yield dataclasses.replace(proven, case=name)


test_cases = CaseFiles()
