"""Replies of several parts, on each API, down to the events that carry them."""

import dataclasses
from collections.abc import Iterator, Sequence

from enginegate.checks import Check, Context, expectation
from enginegate.checks.builders import round_trip, save, unit
from enginegate.model.about import About
from enginegate.model.apis import APIS
from enginegate.model.cases import Case, Expect, Server, Want, named
from enginegate.model.records import Observation
from enginegate.model.request_shape import RequestShape
from enginegate.model.results import Difference, Fault, Result

from . import protocol

NAMED = "named-call"
FINISH_REASON = "formats.named-call.finish-reason"


def replies(context: Context) -> Iterator[Case]:
    format = context.format
    calls = (save("é"),) if format.one_call else (save("é"), unit("c"), save("x"))
    text = "Let me see." * format.text_beside_calls
    yield round_trip("parts-text", text="It is warm.\n\nIt is 日.")
    yield round_trip("parts-calls", *calls, text=text)
    # `_finish_reason` judges how it ends, since chat completions allows two ways.
    one = Expect(calls=calls[:1], content="")
    by_name = {"tool_choice": named("save")}
    yield round_trip(NAMED, calls[0], request=by_name, expect=one, about=About(edition=9))
    if not format.one_call:
        # Each API spells `tool_choice` and `parallel_tool_calls` its own way; Messages joins them.
        wants = (Want(calls=calls), Want(calls=calls[:1]))
        for name, choice in (("auto", "auto"), ("required", "required"), ("named", named("save"))):
            serial = {"tool_choice": choice, "parallel_tool_calls": False}
            yield round_trip(f"parts-serial/{name}", request=serial, wants=wants, expect=one)
        parallel = {"tool_choice": "required", "parallel_tool_calls": True}
        yield round_trip("parts-calls/required", *calls, request=parallel)
    if True in context.reasoning_modes:
        yield round_trip(
            "parts-reasoning",
            wants=(Want(reasoning="Think é.\n\nMore.", text=text, calls=calls),),
            expect=Expect(calls=calls, reasoning="Think é.\n\nMore.", content=text),
            server=Server(reasoning=True),
        )


class Protocol(Check):
    """Each rule has a result of its own, so that one broken rule hides no other."""

    suite = "formats"
    name = "protocol"
    edition = 2
    first_format_only = True

    def cases(self, context: Context) -> Iterator[Case]:
        for case in replies(context):
            server = case.server if case.server.reasoning else context.server
            for trial in case.but(api=tuple(APIS), server=server, record=("prompt",)).trials():
                asks = trial.stream and trial.api == ("chat",)
                usage = {"stream_options": {"include_usage": True}} if asks else {}
                yield trial.but(request=trial.request | usage)

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        for observation in observations:
            api = observation.case.api[0]
            topic, name = f"formats.{api}", f"{api.capitalize()} API"
            yield expectation.grade(observation, topic, f"{name}, {observation.case.group}")
            if observation.skipped or expectation.failure(observation):
                continue
            # The other APIs allow one finish reason, which the check `apis` requires.
            if (observation.case.id, api) == (NAMED, "chat") and observation.reply.calls:
                yield _finish_reason(observation)
            try:
                rules = protocol.kept(observation) | {"shape": True}
            except (LookupError, TypeError, AttributeError, ValueError, OverflowError):
                rules = {"shape": False}
            for rule, kept in rules.items():
                words = protocol.RULES.get(rule, "an event lacks a field")
                fault = None if kept else Fault(f"{topic}.{rule}", f"{name}, a reply: {words}")
                result = expectation.result(observation, fault)
                yield dataclasses.replace(result, key=f"{rule} {result.key}", paired=False)

    def compare(self, before: Result, after: Result) -> Difference | None:
        if before.fault or after.fault or before.value == after.value:
            return super().compare(before, after)
        title = f"The finish reason of a named call was {before.value}, and is now {after.value}"
        return Difference("regressed", Fault(FINISH_REASON, title), before, after)

    def concerns(self, difference: Difference, case: Case, sent: RequestShape) -> bool:
        if difference.fault.id == FINISH_REASON and sent.tool_choice != "named":
            return False
        return super().concerns(difference, case, sent)


def _finish_reason(observation: Observation) -> Result:
    reason = observation.reply.finish_reason
    wrong = Fault(FINISH_REASON, "A named call finishes with neither `stop` nor `tool_calls`")
    result = expectation.result(observation, None if reason in ("stop", "tool_calls") else wrong)
    value = f"`{reason}`"
    return dataclasses.replace(result, key=f"finish {result.key}", value=value, paired=False)


test_protocol = Protocol()
