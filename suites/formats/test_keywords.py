"""Grammar translation, both ways, for each JSON Schema keyword that tools use."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from enginegate import adapters, formats
from enginegate.checks import Check, Context, conformance, expectation, fixture
from enginegate.checks.builders import closed_object
from enginegate.model.about import About
from enginegate.model.cases import Case, Tool
from enginegate.model.cell import UNKNOWN_FORMAT
from enginegate.model.records import Observation
from enginegate.model.request_shape import RequestShape
from enginegate.model.results import Difference, Result, TableEntry
from enginegate.schemas.instances import Instance

NO_GRAMMAR = "Keywords were not judged: a strict tool gets no grammar at all."


class KeywordAbout(About):
    keyword: str


def tool_and_instances(entry: dict[str, Any], keyword: str) -> tuple[Tool, list[Instance]]:
    wrapped = "value" in entry
    parameters = closed_object(value=entry["value"]) if wrapped else entry["parameters"]
    instances = [
        Instance(f"{label}-{number}", {"value": example} if wrapped else example, breaks)
        for label, breaks in (("valid", None), ("invalid", keyword))
        for number, example in enumerate(entry.get(label, ()), start=1)
    ]
    return Tool(name=entry.get("name", "submit"), parameters=parameters, strict=True), instances


class Keywords(Check):
    """Under a strict tool, valid instances come back equal and invalid ones are refused."""

    suite = "formats"
    name = "keywords"
    needs_tool_parser = True

    def cases(self, context: Context) -> Iterator[Case]:
        for keyword, entries in fixture("keywords.yaml").items():
            for name, entry in entries.items():
                if context.full or entry.get("quick", True):
                    tool, instances = tool_and_instances(entry, keyword)
                    yield from conformance.cases(
                        name,
                        [tool],
                        instances,
                        context.format,
                        server=context.server,
                        stream=None if context.full else False,
                        request={"tool_choice": "required"},
                        about=KeywordAbout(topic=name, keyword=keyword),
                    )

    def follow_up(self, observations: Sequence[Observation]) -> Iterable[Case]:
        return conformance.confirmations(observations)

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        for name, outcomes in conformance.outcomes(observations).items():
            troubled = any(outcome.fault for outcome in outcomes)
            for outcome in outcomes:
                keyword = KeywordAbout.of(outcome.observation.case.about).keyword
                fault = None
                if outcome.fault:
                    fault = expectation.fault(
                        f"formats.{name}", f"{keyword} ({name})", outcome.fault
                    )
                result = outcome.result(fault)
                free = expectation.unconstrained(outcome.observation)
                if outcome.fault and outcome.breaks and free:
                    mark = TableEntry("keywords", keyword, name, "no grammar")
                    result = dataclasses.replace(result.masked(NO_GRAMMAR), mark=mark)
                elif outcome.fault or not (troubled or outcome.kind == "unjudged"):
                    word = outcome.word if outcome.fault else "enforced"
                    result = dataclasses.replace(
                        result, mark=TableEntry("keywords", keyword, name, word)
                    )
                yield result

    def concerns(self, difference: Difference, case: Case, sent: RequestShape) -> bool:
        """An entry is named for a keyword, or for a topic such as the order of keys."""
        keyword = KeywordAbout.of(case.about).keyword
        own = RequestShape.of_tools(case.tools).keywords
        lacks = keyword in own and keyword not in sent.keywords
        return not lacks and super().concerns(difference, case, sent)

    def untried(self, results: Iterable[Result], context: Context) -> dict[str, str]:
        """List the engine's tool parsers that did not run, unless the run is narrowed."""
        plan, label = context.plan, context.deployment.engine.label
        parsers = context.capabilities.get("tool_parsers", ())
        every = len(plan.models) == len(formats.names())
        launch = adapters.of(context.deployment.engine).launch
        ran = {launch.parser_of(m) for m in plan.models if m.format != UNKNOWN_FORMAT}
        return {
            name: f"Some tool parsers of {label} run only by name, or with --format all."
            if launch.format_of(name) in formats.names()
            else f"There is no format for some tool parsers of {label}. Derive one from a template."
            for name in (parsers if every or not plan.narrowed else ())
            if name not in ran
        }


test_keywords = Keywords()
