"""The user's own tools: which of their constraints hold, and which valid calls are damaged."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Sequence

from enginegate.checks import Context, conformance, expectation
from enginegate.checks.builders import SET_UNIT, strict
from enginegate.checks.conformance import InstanceOutcome
from enginegate.judge.comparison import Gaps
from enginegate.judge.coverage import note_real_models
from enginegate.judge.findings import Finding
from enginegate.judge.grading import Graded
from enginegate.judge.hooks import NotesGaps
from enginegate.model.about import About
from enginegate.model.cases import Case, Tool, named
from enginegate.model.records import Observation
from enginegate.model.results import Difference, Fault, Result
from enginegate.model.used_tool import UsedTool, count_tools
from enginegate.schemas.instances import Deriver, Instance
from enginegate.schemas.oracle import Oracle, Undecidable
from enginegate.store.run import Run

from .table import ToolEntry

AS_SENT, IF_STRICT = "as sent", "with strict: true"
OTHER_APIS_EDITION = 5
LOST = Fault("tools.constraints-lost", "Constraints of your tools are no longer enforced")
GAINED = Fault("tools.constraints-gained", "More constraints of your tools are enforced")


class ToolAbout(About):
    way: str
    """`AS_SENT` or `IF_STRICT`."""


def instances(used: UsedTool) -> list[Instance]:
    schema = used.tool.parameters or {"type": "object"}
    found = []
    with contextlib.suppress(Undecidable):
        if not used.examples:
            return Deriver(schema).instances()
        for number, (arguments, valid) in enumerate(used.examples, start=1):
            errors = Oracle(schema).errors(arguments)
            if valid != bool(errors):  # an example counts only if the oracle agrees with it
                breaks = str(errors[0].validator or "false") if errors else None
                found.append(Instance(f"example-{number}", arguments, breaks))
    return found


class Tools(NotesGaps):
    """Tests each tool as its clients send it, and separately with `strict: true`."""

    suite = "tools"
    name = "tools"
    by_default = False
    needs = "It needs --tools FILE, with a tool that has a valid call, and the scripted model."
    quotes_user = cases_are_tools = True

    def is_control(self, case: Case) -> bool:
        return ToolAbout.of(case.about).way == IF_STRICT or super().is_control(case)

    def cases(self, context: Context) -> Iterator[Case]:
        for used in context.plan.tools:
            choice = used.tool_choice or context.plan.tool_choice
            neighbour = strict(SET_UNIT).model_copy(update={"name": "strict_neighbour"})
            ways: dict[str, list[Tool]] = {AS_SENT: [used.tool, *[neighbour] * used.beside_strict]}
            if not used.tool.strict:
                ways[IF_STRICT] = [strict(used.tool)]
            derived = instances(used)
            for way, tools in ways.items():
                prefix = "if strict " if way == IF_STRICT else ""
                yield from conformance.cases(
                    used.label,
                    tools,
                    [dataclasses.replace(each, name=prefix + each.name) for each in derived],
                    context.format,
                    server=context.server,
                    api=(used.api,),
                    stream=None if context.full else False,
                    request={"tool_choice": named(used.tool.name) if choice == "named" else choice},
                    about=ToolAbout(
                        way=way, edition=1 if used.api == "chat" else OTHER_APIS_EDITION
                    ),
                )

    def follow_up(self, observations: Sequence[Observation]) -> Iterable[Case]:
        return conformance.confirmations(observations)

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        by_tool = conformance.outcomes(observations)
        for label, outcomes in by_tool.items():
            for way in (AS_SENT, IF_STRICT):
                own = [
                    each
                    for each in outcomes
                    if ToolAbout.of(each.observation.case.about).way == way
                ]
                if own:
                    mark = ToolEntry.of(label, way, own)
                    summary = own[0].result(None)
                    yield dataclasses.replace(summary, key=f"{label} {way}", status="ok", mark=mark)
                yield from map(_result, own if way == AS_SENT else ())

    def untried(self, results: Iterable[Result], context: Context) -> dict[str, str]:
        tried = {result.case for result in results}
        reason = "No valid call could be derived for these tools, or spelled in the format."
        return {used.label: reason for used in context.plan.tools if used.label not in tried}

    def take_strict(self, results: Iterable[Result]) -> dict[str, bool]:
        marks = (each.mark for each in results if isinstance(each.mark, ToolEntry))
        return {mark.row: not mark.damaged for mark in marks if mark.column == IF_STRICT}

    def note_gaps(
        self, run: Run, every: Sequence[Graded], findings: Sequence[Finding], gaps: Gaps
    ) -> None:
        if run.plan.tools:
            note_real_models(every, "Tool files need", gaps)

    def compare(self, before: Result, after: Result) -> Difference | None:
        if before.value == after.value or before.fault or after.fault:
            return super().compare(before, after)
        if before.value == "enforced":
            return Difference("regressed", LOST, before, after)
        return Difference("changed", GAINED, before, after)

    def headline(self, differences: Sequence[Difference]) -> str:
        count = count_tools(difference.after.case for difference in differences)
        return f"{differences[0].fault.title} ({count} tool{'s' * (count != 1)})"


def _result(outcome: InstanceOutcome) -> Result:
    """Grade one instance. An unenforced constraint fails only if the tool is strict."""
    fault = None
    if outcome.fault and not outcome.breaks:
        fault = expectation.fault("tools", "Your tools", outcome.fault)
    elif outcome.fault and outcome.observation.case.tools[0].strict:
        subject = f"Your strict tools, with {outcome.breaks}"
        fault = expectation.fault(f"tools.{outcome.breaks}", subject, outcome.fault)
    value = "" if not outcome.breaks else "ignored" if outcome.fault else "enforced"
    return dataclasses.replace(outcome.result(fault), value=value)


test_tools = Tools()
