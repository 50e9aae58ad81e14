"""What must hold of any model's replies, so that it can be checked on a live server."""

import dataclasses
from collections.abc import Iterator, Sequence

from enginegate import formats
from enginegate.checks import Check, Context, expectation
from enginegate.checks.builders import SET_UNIT, STEADY, conversation, strict
from enginegate.checks.expectation import Miss
from enginegate.model.cases import Case, Expect
from enginegate.model.records import Observation
from enginegate.model.reply import ToolCall
from enginegate.model.results import Difference, Fault, Result
from enginegate.schemas.oracle import Oracle

from ..enforcement import probes

PROMPT = Fault("formats.prompt", "The same request gives the model another prompt")
WITH_TOKENS = "any-call/tokens"
FEW_TOKENS = 9
FITS = f"The model's whole call fits in {FEW_TOKENS} tokens, so nothing was cut short."
NO_CALL = "The model made no whole call, so there was none to check."


class AnyModel(Check):
    """Streaming parity, markup in content, ids, truncation, and the length of the prompt."""

    suite = "formats"
    name = "any-model"
    scripted = False

    def is_control(self, case: Case) -> bool:
        return case.id == WITH_TOKENS

    def cases(self, context: Context) -> Iterator[Case]:
        request = {**STEADY, "tool_choice": "required"}
        call = Case(
            id="any-call",
            server=context.server,
            tools=(strict(SET_UNIT),),
            messages=conversation(SET_UNIT.name, "c"),
            request=request,
            about=probes.NO_REASONING,
        )
        yield call
        yield call.but(
            id="any-cut-short",
            request=request | {"max_tokens": FEW_TOKENS},
            expect=Expect(finish_reason="length"),
        )
        short = {"stream": False, "request": {**STEADY, "max_tokens": 1}}
        yield call.but(id="prompt-length/history", **short)
        yield call.but(id="prompt-length/tools", messages=call.messages[:1], **short)
        yield call.but(id="prompt-length/plain", messages=call.messages[:1], tools=(), **short)

    def follow_up(self, observations: Sequence[Observation]) -> Iterator[Case]:
        """Retry with logprobs if streaming changed the call: only equal tokens prove a fault."""
        pair = [each for each in observations if each.case.id == "any-call"]
        if pair and _calls(pair[0]) != _calls(pair[1]):
            request = pair[0].case.request | {"logprobs": True}
            yield pair[0].case.but(id=WITH_TOKENS, stream=None, request=request)

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        pair = [each for each in observations if each.case.id == "any-call"]
        again = [each for each in observations if each.case.id == WITH_TOKENS]
        fits = any(map(_whole_call_fits, observations))
        for observation in observations:
            subject = observation.case.group.removeprefix("any-")
            if observation in again:
                continue
            if subject == "cut-short" and fits and not expectation.failure(observation):
                yield expectation.unjudged(observation, FITS)
            elif expectation.failure(observation) or subject == "cut-short":
                yield expectation.grade(observation, f"formats.{subject}", f"A reply ({subject})")
            else:
                yield (
                    _call(observation, pair, again)
                    if subject == "call"
                    else _prompt_length(observation)
                )

    def compare(self, before: Result, after: Result) -> Difference | None:
        if before.value and after.value and before.value != after.value:
            told = dataclasses.replace(
                after, detail=f"It was {before.value}, and is {after.value}."
            )
            return Difference("regressed", PROMPT, before, told)
        return super().compare(before, after)


def _prompt_length(observation: Observation) -> Result:
    count = observation.reply.usage.get("prompt_tokens")
    if not (count and isinstance(count, int)):
        return expectation.unjudged(observation, "The server does not count prompt tokens.")
    return dataclasses.replace(expectation.result(observation, None), value=f"{count} tokens")


def _whole_call_fits(observation: Observation) -> bool:
    reply, count = observation.reply, observation.reply.usage.get("completion_tokens")
    short = observation.case.id == "any-cut-short" and isinstance(count, int) and count < FEW_TOKENS
    return short and bool(_calls(observation)) and not any(map(_wrong_call, reply.calls))


def _wrong_call(call: ToolCall) -> Miss | None:
    """Return what is wrong with a call, given that `SET_UNIT` is strict and the only tool."""
    if call.name != SET_UNIT.name or not isinstance(call.parsed, dict):
        return Miss("value-altered", f"Expected a call of {SET_UNIT.name}, with a JSON object")
    valid = Oracle(SET_UNIT.parameters).valid(call.parsed)
    return None if valid else Miss("invalid-admitted", "The arguments break the tool's schema")


def _calls(observation: Observation) -> list[tuple[str, object]] | None:
    """Return the calls, or None for a cut-off reply, since parsers differ on half a call."""
    reply = observation.reply
    return None if reply.finish_reason == "length" else [(c.name, c.parsed) for c in reply.calls]


def _call(
    observation: Observation, pair: Sequence[Observation], again: Sequence[Observation]
) -> Result:
    reply = observation.reply
    whole = reply.finish_reason != "length"
    unparsed = whole and not reply.calls and probes.makes_a_call(observation, reply.content)
    if not (unparsed or any(map(_calls, pair))):
        return expectation.unjudged(observation, NO_CALL)
    markers = {marker for name in formats.defaults() for marker in formats.get(name).markers}
    ids = [call.id for call in reply.calls]
    miss = next((Miss(*flaw) for flaw in reply.flaws.items()), None)
    if unparsed:
        miss = Miss("call-lost", "The call is left in the content")
    elif whole and (wrong := next(filter(None, map(_wrong_call, reply.calls)), None)):
        miss = wrong
    elif whole and (
        leaked := sorted(m for m in markers if "think" not in m and m in reply.content)
    ):
        miss = Miss("content-altered", f"The content holds {leaked[0]}")
    elif not all(ids) or len(set(ids)) < len(ids):
        miss = Miss("call-id", f"The calls have the ids {ids}")
    elif observation.case.stream and again:
        said = [[token.text for token in probes.tokens(each)] for each in again]
        if not said[0] or said[0] != said[1] or _calls(again[0]) == _calls(again[1]):
            return expectation.unjudged(
                observation, "The model said something else when streaming."
            )
        miss = Miss("value-altered", f"The same tokens gave {again[0].reply} and {again[1].reply}")
    return expectation.of_miss(observation, miss, "formats.call", "A reply (call)")


test_any_model = AnyModel()
