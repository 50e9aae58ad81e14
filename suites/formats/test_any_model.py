"""What must hold of any model's replies, so that it can be checked on a live server."""

import dataclasses
import json
from collections.abc import Iterator, Sequence

from enginegate import formats
from enginegate.building import SET_UNIT, strict
from enginegate.cases import Case, Expect
from enginegate.checks import Check, Context
from enginegate.grid import probes
from enginegate.judge import expectation
from enginegate.judge.expectation import Miss
from enginegate.judge.results import Difference, Fault, Result
from enginegate.runs.records import Observation

PROMPT = Fault("formats.prompt", "The same request gives the model another prompt")
NO_CALL = "The model made no whole call, so there was none to check."


class AnyModel(Check):
    """Streaming parity, markup in content, ids, truncation, and the length of the prompt."""

    suite = "formats"
    name = "any-model"
    scripted = False

    def cases(self, context: Context) -> Iterator[Case]:
        request = {**probes.STEADY, "tool_choice": "required", "logprobs": True}
        call = Case(
            id="any-call",
            server=context.server,
            tools=(strict(SET_UNIT),),
            messages=probes.conversation(SET_UNIT.name, "c"),
            request=request,
        )
        yield call
        yield call.but(
            id="any-cut-short",
            request=request | {"max_tokens": 9},
            expect=Expect(finish_reason="length"),
        )
        short = {"stream": False, "request": {**probes.STEADY, "max_tokens": 1}}
        yield call.but(id="prompt-length/history", **short)
        yield call.but(id="prompt-length/tools", messages=call.messages[:1], **short)
        yield call.but(id="prompt-length/plain", messages=call.messages[:1], tools=(), **short)

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        calls = [each for each in observations if each.case.id == "any-call"]
        for observation in observations:
            if observation.case.group == "prompt-length" and not expectation.failure(observation):
                yield _prompt_length(observation)
            elif observation in calls and not expectation.failure(observation):
                yield _call(observation, calls[0])
            else:
                subject = observation.case.group.removeprefix("any-")
                yield expectation.grade(observation, f"formats.{subject}", f"A reply ({subject})")

    def compare(self, before: Result, after: Result) -> Difference | None:
        if before.value and after.value and before.value != after.value:
            told = dataclasses.replace(
                after, detail=f"It was {before.value}, and is {after.value}."
            )
            return Difference("regressed", PROMPT, before, told)
        return super().compare(before, after)


def _prompt_length(observation: Observation) -> Result:
    count = (json.loads(observation.exchange.body).get("usage") or {}).get("prompt_tokens")
    if not count:
        return expectation.unjudged(observation, "The server does not count prompt tokens.")
    return dataclasses.replace(expectation.result(observation, None), value=f"{count} tokens")


def _call(observation: Observation, unstreamed: Observation) -> Result:
    reply, other = observation.reply, unstreamed.reply
    if not (reply.calls or other.calls):
        return expectation.unjudged(observation, NO_CALL)
    markers = {marker for name in formats.names() for marker in formats.get(name).markers}
    ids = [call.id for call in reply.calls]
    miss = next((Miss(*flaw) for flaw in reply.flaws.items()), None)
    whole = reply.finish_reason != "length"
    if whole and (leaked := sorted(m for m in markers if "think" not in m and m in reply.content)):
        miss = Miss("content-altered", f"The content holds {leaked[0]}")
    elif not all(ids) or len(set(ids)) < len(ids):
        miss = Miss("call-id", f"The calls have the ids {ids}")
    elif whole and [(c.name, c.parsed) for c in reply.calls] != [
        (c.name, c.parsed) for c in other.calls
    ]:
        # A real model need not say the same twice. Only the same tokens prove a fault.
        said = [[token.text for token in probes.tokens(each)] for each in (observation, unstreamed)]
        if not said[0] or said[0] != said[1]:
            return expectation.unjudged(
                observation, "The model said something else when streaming."
            )
        miss = Miss("value-altered", f"Unstreamed, the same tokens gave {other}")
    fault = expectation.fault("formats.call", "A reply (call)", miss.kind) if miss else None
    return expectation.result(observation, fault, miss.detail if miss else "")


test_any_model = AnyModel()
