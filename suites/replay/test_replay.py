"""A real model's recorded replies, said again by the scripted model on another engine."""

import dataclasses
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from enginegate.checks import Context, expectation
from enginegate.checks.model_limits import within_limits
from enginegate.config.hooks import ConfiguresPlan
from enginegate.model.cases import Case
from enginegate.model.plan import Plan
from enginegate.model.records import Observation
from enginegate.model.results import Difference, Fault, Result
from enginegate.util.errors import UsageError

from . import recorded
from .recorded import ReplyAbout

if TYPE_CHECKING:
    from enginegate.config.selection import Selection

ADMITTED = Fault(
    "replay.invalid-admitted", "Invalid calls that your model made are now let through"
)
REFUSED = Fault("replay.invalid-refused", "Invalid calls that your model made are now refused")


class Replay(ConfiguresPlan):
    """A valid reply must pass the mask and come back equal. An invalid one may be refused."""

    suite = "replay"
    name = "replay"
    by_default = False
    quotes_user = True

    def configure(self, plan: Plan, selection: "Selection") -> Plan:
        if selection.replay:
            cases, left_out = recorded.read(selection.replay, selection.traffic.get("limit"))
            command = (*plan.command, "--replay", str(selection.replay))
            plan = plan.model_copy(
                update={"replayed": cases, "not_replayed": left_out, "command": command}
            )
        real = any(not each.takes_scripts for each in plan.deployments())
        if self.suite in plan.suites and (real or not plan.replayed):
            raise UsageError("Replay needs --replay RUN, and an engine with the scripted model.")
        return plan

    def cases(self, context: Context) -> Iterator[Case]:
        format, server = context.format, context.server
        for case in context.plan.replayed:
            (want,) = case.wants
            calls = want.calls
            beside = calls and want.text and not format.text_beside_calls
            if beside or (format.one_call and len(calls) > 1):
                continue
            if all(format.can_spell(call.arguments) for call in calls):
                said = want if server.reasoning else want.model_copy(update={"reasoning": None})
                yield case.but(server=server, wants=(said,))

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        for observation in observations:
            result = expectation.grade(observation, "replay", "Your model's replies")
            if (
                ReplyAbout.of(observation.case.about).invalid
                and observation.trace
                and not result.server_fault
            ):
                value = "refused" if observation.refusal else "admitted"
                result = dataclasses.replace(expectation.result(observation, None), value=value)
            yield within_limits(result, observation.case)

    def compare(self, before: Result, after: Result) -> Difference | None:
        if not (before.value and after.value) or before.value == after.value:
            return super().compare(before, after)
        if after.value == "admitted":
            return Difference("regressed", ADMITTED, before, after)
        return Difference("changed", REFUSED, before, after)

    def headline(self, differences: Sequence[Difference]) -> str:
        count = len({difference.after.case for difference in differences})
        return f"{differences[0].fault.title} ({count} of them)"

    def untried(self, results: Iterable[Result], context: Context) -> dict[str, str]:
        tried = {result.case for result in results}
        reason = "These replies cannot be spelled in the format, and were not replayed."
        untried = {case.id: reason for case in context.plan.replayed if case.id not in tried}
        if count := context.plan.not_replayed:
            untried["--replay"] = (
                f"{count:,} replies failed, were cut off or were not parsed, and are left out."
            )
        return untried


test_replay = Replay()
