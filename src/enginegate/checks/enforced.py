"""Checks that test whether the grammar is still enforced under some condition."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from enginegate.checks import Check, Context, expectation
from enginegate.checks.builders import SET_UNIT, kelvin_then_c, strict
from enginegate.model.about import About
from enginegate.model.cases import Call, Case, Expect, Server, Tool, Want, named
from enginegate.model.policy import matches
from enginegate.model.records import Observation
from enginegate.model.results import Difference, Result

CONTROL = "plain-call"
REJECTED = "rejected"
FAILS_ANYWAY = "Conditions were not judged: even a plain strict call is not enforced."


def enforced_case(
    id: str, tools: Iterable[Tool], wrong: Sequence[Call], right: Sequence[Call], **fields: Any
) -> Case:
    """Build a case with strict tools, where the model tries `wrong` and must return `right`."""
    said = {name: fields.pop(name) for name in ("text", "reasoning") if name in fields}
    defaults: dict[str, Any] = {
        "tools": tuple(map(strict, tools)),
        "request": {"tool_choice": "required"},
        "wants": tuple(Want(calls=tuple(calls), **said) for calls in (wrong, right)),
        "expect": Expect(
            calls=tuple(right), content=said.get("text", ""), reasoning=said.get("reasoning")
        ),
    }
    return Case(id=id, **defaults | fields)


def _control_key(case: Case) -> tuple[bool, str, str]:
    """Return the settings that a case must share with its control."""
    return case.server.reasoning, case.api[0], case.tool_choice


class EnforcedCheck(Check):
    """A check that judges enforcement only where its control, a plain strict call, passes."""

    edition = 2

    def conditions(self, context: Context) -> Iterable[Case]:
        raise NotImplementedError

    def cases(self, context: Context) -> Iterator[Case]:
        controls = {}
        for case in self.conditions(context):
            if case.server == Server():
                case = case.but(server=context.server)
            if not matches(case.group, context.plan.only_cases):
                continue
            yield case
            choice = case.tool_choice
            for api in case.api if len(case.wants) > 1 else ():
                controls[case.server.label, api, choice] = kelvin_then_c(
                    f"{CONTROL}/{choice}",
                    request={"tool_choice": named(SET_UNIT.name) if choice == "named" else choice},
                    server=case.server,
                    api=api,
                    stream=False,
                    about=About(always=True),
                )
        yield from controls.values()

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        controls = [each for each in observations if each.case.group == CONTROL]
        failed = {_control_key(e.case) for e in controls if e.skipped or expectation.miss(e)}
        for observation in observations:
            case = observation.case
            if case.group == CONTROL:
                continue
            result = self.judge(observation)
            if len(case.wants) > 1 and _control_key(case) in failed:
                yield result.masked(FAILS_ANYWAY)
            elif expectation.too_long(observation):
                yield expectation.unjudged(observation, expectation.TOO_LONG)
            else:
                yield result

    def judge(self, observation: Observation) -> Result:
        group = observation.case.group
        if observation.case.about.optional and observation.reply.status == 400:
            rejected = expectation.result(observation, None, str(observation.reply))
            return dataclasses.replace(rejected, value=REJECTED)
        return expectation.grade(observation, f"{self.suite}.{group}", _subject(group))

    def compare(self, before: Result, after: Result) -> Difference | None:
        """Also report a regression if an optional case was accepted and is now rejected."""
        if after.value == REJECTED != before.value:
            topic = f"{self.suite}.{after.case}"
            fault = expectation.fault(topic, _subject(after.case), "request-rejected")
            return Difference("regressed", fault, before, after)
        return super().compare(before, after)


def _subject(group: str) -> str:
    return group.replace("-", " ").capitalize()
