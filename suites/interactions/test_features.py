"""Tool calls combined with features that change the expected reply."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from typing import Any

from enginegate.checks import Check, Context, expectation
from enginegate.checks.builders import (
    ANSWER,
    SAVE,
    SET_UNIT,
    kelvin_then_c,
    response_format,
    round_trip,
    save,
    strict,
    unit,
)
from enginegate.checks.expectation import Miss
from enginegate.model.about import About
from enginegate.model.cases import Case, Expect, Server, Tool, Want, named
from enginegate.model.records import Observation
from enginegate.model.results import Difference, Result

REQUIRED = {"tool_choice": "required"}
PROSE_OR_JSON = "response-format-beside-a-strict-tool"
WHICH_STOP_TOKEN = (
    "Whether the grammar admits a request's own stop token was not judged: if it is refused, "
    "the echo model ends with its usual one, and the reply is the same."
)
THOUGHT = "Let me see."
RETURNED, NOT_RETURNED = "the call is returned", "no call is returned"


class FeatureAbout(About):
    may_stay_reasoning: bool = False
    """A parser may return the call as part of the reasoning."""


def _about(case: Case, *, may_stay_reasoning: bool = False) -> Case:
    subject = case.group.replace("-", " ").capitalize()
    about = FeatureAbout(
        topic=case.group,
        subject=subject,
        may_stay_reasoning=may_stay_reasoning,
        edition=case.about.edition,
    )
    return case.but(about=about)


class Reasoning(Check):
    """Reasoning that is switched off, never closed, or closed by the call itself."""

    suite = "interactions"
    name = "reasoning"

    def left_out(self, context: Context) -> str | None:
        return None if True in context.reasoning_modes else "there is no reasoning parser."

    def cases(self, context: Context) -> Iterator[Case]:
        server = Server(reasoning=True)
        yield _about(
            Case(
                id="reasoning-then-text",
                server=server,
                tools=(strict(SET_UNIT),),
                wants=(Want(reasoning=THOUGHT, text="It is warm."),),
                expect=Expect(calls=(), reasoning=THOUGHT, content="It is warm."),
            )
        )
        yield _about(
            Case(
                id="reasoning-never-closed",
                server=server,
                tools=(strict(SET_UNIT),),
                request={"max_tokens": 12},
                wants=(Want(reasoning=THOUGHT * 20, close_reasoning=False, raw=""),),
                expect=Expect(calls=(), content="", finish_reason="length"),
            )
        )
        if context.format.needs_reasoning_parser:
            return
        for choice in ("auto", "required"):
            case = kelvin_then_c(f"reasoning-closed-by-the-call/{choice}", reasoning=THOUGHT)
            unclosed = tuple(
                want.model_copy(update={"close_reasoning": False}) for want in case.wants
            )
            case = case.but(server=server, wants=unclosed, request={"tool_choice": choice})
            yield _about(case.but(expect=Expect(calls=(unit("c"),))), may_stay_reasoning=True)
        if switch := context.format.thinking_switch(on=False):
            off = {"chat_template_kwargs": switch}
            wants = tuple(
                Want(raw=context.format.spell(Want(calls=(unit(u),)))) for u in ("kelvin", "c")
            )
            yield _about(kelvin_then_c("reasoning-off", server=server, request=off, wants=wants))

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        for observation in observations:
            # A call need not end the reasoning. If the parser does return it, it must be right.
            either_way = FeatureAbout.of(observation.case.about).may_stay_reasoning
            either_way &= not (observation.skipped or expectation.failure(observation))
            if either_way:
                yield _whether_returned(observation)
            if either_way and not observation.reply.calls:
                yield expectation.result(observation, None)
            elif len(observation.case.wants) > 1 and expectation.unconstrained(observation):
                reason = "Reasoning was not judged against the grammar: the request gets none."
                yield expectation.grade(observation, self.suite).masked(reason)
            else:
                yield expectation.grade(observation, self.suite)

    def compare(self, before: Result, after: Result) -> Difference | None:
        if before.value == after.value:
            return super().compare(before, after)
        subject = "Reasoning closed by the call"
        lost = expectation.fault(f"{self.suite}.{after.case}", subject, "call-lost")
        return Difference("fixed" if after.value == RETURNED else "regressed", lost, before, after)


def _whether_returned(observation: Observation) -> Result:
    """Either outcome passes alone, but a client notices when one turns into the other."""
    result = expectation.result(observation, None)
    value = RETURNED if observation.reply.calls else NOT_RETURNED
    return dataclasses.replace(
        result, key=f"returned {result.key}", value=value, paired=False, edition=7
    )


def _parallel_calls(tools: tuple[Tool, ...]) -> Iterator[Case]:
    off, one = {"parallel_tool_calls": False}, (unit("c"),)
    wants = (Want(calls=(*one, save("x"))), Want(calls=one))
    yield round_trip("parallel-calls-off", *one, wants=wants, tools=tools, request=off)

    # Each format builds its own grammar for a forced call, and must pass the flag on to it.
    # These cases have their own name, so that accepting a fault of `auto` hides nothing here.
    forced = {"tools": tools, "stream": False, "about": About(edition=10)}
    twice = (*one, unit("f"))
    for name, choice in (("required", "required"), ("named", named(SET_UNIT.name))):
        case = round_trip(
            f"forced-call-with-parallel-calls-off/{name}",
            wants=(Want(calls=twice), Want(calls=one)),
            request=off | {"tool_choice": choice},
            expect=Expect(calls=one, content=""),
        )
        yield case.but(**forced)
    on = REQUIRED | {"parallel_tool_calls": True}
    yield round_trip("forced-call-with-parallel-calls-on", *twice, request=on).but(**forced)


class BesideTools(Check):
    """`response_format`, `parallel_tool_calls` and stop conditions, beside tools."""

    suite = "interactions"
    name = "beside-tools"

    def cases(self, context: Context) -> Iterator[Case]:
        for case in self._cases(context):
            yield _about(
                case.but(server=context.server, stream=None if context.full else case.stream)
            )

    def _cases(self, context: Context) -> Iterator[Case]:
        tools = (strict(SET_UNIT), strict(SAVE))
        yield Case(
            id=PROSE_OR_JSON,
            stream=False,
            tools=tools,
            request=response_format(),
            wants=(Want(text="It is warm."), Want(text=ANSWER)),
            expect=Expect(calls=(), content=ANSWER),
        )
        yield round_trip(
            "json-beside-a-strict-tool",
            text=ANSWER,
            tools=tools,
            request=response_format(),
            stream=False,
        )
        yield round_trip(
            "call-beside-a-response-format", unit("c"), request=response_format(), stream=False
        )
        if not context.format.one_call:
            yield from _parallel_calls(tools)
        yield round_trip(
            "stop-string-in-text",
            text="It is",
            wants=(Want(text="It is warm today."),),
            tools=tools,
            request={"stop": [" warm"]},
        )
        if not context.format.endings:
            request = {**REQUIRED, "stop_token_ids": [200]}
            yield round_trip(
                "stop-token-after-a-call", unit("c"), tools=tools, request=request, stop_token=200
            )

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        for observation in observations:
            case, result = observation.case, expectation.grade(observation, self.suite)
            if (
                case.id == PROSE_OR_JSON
                and observation.refusal
                and not expectation.failure(observation)
            ):
                # Once prose is refused, a call is as right as the JSON.
                result = expectation.result(observation, None)
            if case.stop_token and observation.refusal and not result.fault:
                fault = expectation.fault(
                    f"{self.suite}.{case.id}", "A stop token", "valid-refused"
                )
                result = expectation.result(observation, fault, str(observation.refusal))
            yield result
            if case.stop_token and context.deployment.model.echo:
                unseen = expectation.unjudged(observation, WHICH_STOP_TOKEN)
                yield dataclasses.replace(unseen, key=f"{unseen.key} ending")


class CutOff(Check):
    """A call that `max_tokens` or a stop string cuts off is never passed off as finished."""

    suite = "interactions"
    name = "cut-off"

    def cases(self, context: Context) -> Iterator[Case]:
        format, call = context.format, save("one two")
        markers = "|".join(map(re.escape, (*format.markers, *format.special)))
        # The model says single bytes here, so its tokens can be counted without its tokenizer.
        length = len(re.sub(markers, ".", format.spell(Want(calls=(call,)))).encode())
        limits = (
            range(1, length + 2)
            if context.full and context.rank < 3
            else range(2, length, length // 3)
        )
        fields: dict[str, Any] = {
            "tools": (strict(SAVE),),
            "server": context.server,
            "token_bytes": 1,
        }
        for choice in ("auto", "required"):
            for limit in limits:
                request = {"tool_choice": choice, "max_tokens": limit}
                yield round_trip(f"max-tokens/{choice}-{limit}", call, request=request, **fields)
        yield round_trip("stop-string-in-a-call", call, request={"stop": [" two"]}, **fields)

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        for observation in observations:
            miss, group = (
                None if observation.skipped else _cut_miss(observation),
                observation.case.group,
            )
            subject = (
                f"A call cut off by {'max_tokens' if group == 'max-tokens' else 'a stop string'}"
            )
            yield expectation.of_miss(observation, miss, f"{self.suite}.{group}", subject)


def _cut_miss(observation: Observation) -> Miss | None:
    reply, whole = observation.reply, observation.case.wants[0].calls[0]
    if failed := expectation.failure(observation):
        return failed
    intact = [call.parsed for call in reply.calls] == [whole.arguments]
    honest = "length" if "max_tokens" in observation.case.request else "stop"
    if reply.finish_reason == honest or (intact and reply.finish_reason == "tool_calls"):
        return None
    return Miss("finish-reason", f"Expected to finish with {honest}")


test_reasoning = Reasoning()
test_beside_tools = BesideTools()
test_cut_off = CutOff()
