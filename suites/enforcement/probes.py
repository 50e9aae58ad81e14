"""Measuring a square on a model that cannot be scripted.

Each probe gives bounds on the level. A valid reply alone raises no bound, and a negative result
counts only where its control has shown that it works on this server.
"""

import json
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from enginegate import formats
from enginegate.checks.builders import SET_UNIT, STEADY, conversation, response_format, unit
from enginegate.model.about import About
from enginegate.model.apis import chat
from enginegate.model.cases import Case, Json, Tool, Want, named
from enginegate.model.records import Observation
from enginegate.model.reply import events
from enginegate.model.squares import Square
from enginegate.schemas.oracle import Oracle

from .violations import SWITCH, tools_of

NONE, ENVELOPE, ARGUMENTS = range(3)
KEY = "unit"
INVENTED = "change_scale"
TEMPTED = "a tempting prompt"
FLOOD = "z"
MASKED_BELOW = -9000
NO_REASONING = About(reasoning_off=True)
LOGPROBS: Json = {"logprobs": True, "top_logprobs": 20}


class Bounds(NamedTuple):
    low: int = NONE
    high: int = ARGUMENTS


class Token(NamedTuple):
    text: str
    masked: bool
    """One of the likeliest tokens here was forbidden: the grammar allows very few."""


def tokens(observation: Observation) -> list[Token]:
    body = observation.exchange.body
    try:
        parts = events(body) if observation.case.stream else [json.loads(body)]
        choices = (choice for part in parts if part != "[DONE]" for choice in part["choices"])
        entries = [
            e for choice in choices for e in (choice.get("logprobs") or {}).get("content") or ()
        ]
        said = [
            Token(e["token"], any(map(_is_masked, e.get("top_logprobs") or ()))) for e in entries
        ]
        return said if all(isinstance(token.text, str) for token in said) else []
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []


def _is_masked(alternative: Json) -> bool:
    return alternative["logprob"] is None or bool(alternative["logprob"] < MASKED_BELOW)


def _tools(square: Square) -> tuple[Tool, ...]:
    tool = SET_UNIT.model_copy(update={"strict": tools_of(square)[0].strict})
    return (
        (tool, SWITCH.model_copy(update={"strict": True})) if square.strict == "mixed" else (tool,)
    )


def tempting(square: Square, probe: str, *, tool: str = SET_UNIT.name, **request: Any) -> Case:
    """Build a case that leads the model to a value outside the enum, or a tool not offered."""
    choice = named(SET_UNIT.name) if square.tool_choice == "named" else square.tool_choice
    return Case(
        id=f"{square.id}/{probe}",
        stream=False,
        tools=_tools(square),
        messages=conversation(tool, "kelvin"),
        request={**STEADY, "tool_choice": choice, **request},
        about=NO_REASONING,
    )


def logprobs_control() -> Case:
    request = {**STEADY, **LOGPROBS, **response_format(colour={"enum": ["teal"]}), "max_tokens": 8}
    return Case(id="probe/logprobs", stream=False, request=request, about=NO_REASONING)


def flood_token() -> Case:
    # vLLM and SGLang read `prompt`, and llama.cpp reads `content`.
    request: Json = {"prompt": FLOOD, "content": FLOOD, "add_special_tokens": False}
    return Case(id="probe/tokenize", stream=False, path="/tokenize", request=request)


def _rendering(case: Case) -> Case:
    body = chat.request(case, 8)
    return Case(
        id=case.id, stream=False, path=f"{chat.PATH}/render", request=body, about=case.about
    )


def fallbacks(squares: list[Square], seen: Mapping[str, Observation]) -> Iterator[Case]:
    ids = _field(seen.get("probe/tokenize"), "tokens")
    bias = (
        {str(token): 100 for token in ids[-1:] if type(token) is int} if type(ids) is list else {}
    )
    if bias:
        request = {**STEADY, "logit_bias": bias, "max_tokens": 6}
        yield Case(id="probe/bias", stream=False, request=request, about=NO_REASONING)
    yield _rendering(tempting(Square("required", "true"), "render")).but(id="probe/render")
    for square in squares:
        if bias and square.needs_call:
            yield tempting(square, "bias", logit_bias=bias)
        elif square.tool_choice != "none":
            yield tempting(square, "invented-name", tool=INVENTED)


def renderings(squares: list[Square], seen: Mapping[str, Observation]) -> Iterator[Case]:
    if _rendered_constraint(seen.get("probe/render")):
        yield from (_rendering(tempting(square, "render")) for square in squares)


def _field(observation: Observation | None, key: str) -> Any:
    try:
        return json.loads(observation.exchange.body)[key] if observation else []
    except (ValueError, LookupError, TypeError, RecursionError):
        return []


def _rendered_constraint(observation: Observation | None) -> bool | None:
    settings = _field(observation, "sampling_params")
    return bool(settings.get("structured_outputs")) if isinstance(settings, dict) else None


def evidence(square: Square, seen: Mapping[str, Observation]) -> dict[str, Bounds]:
    """What each probe showed of a square, by the probe's name."""
    own = {
        id.partition("/")[2]: each for id, each in seen.items() if id.startswith(f"{square.id}/")
    }
    found = {}
    control = seen.get("probe/logprobs")
    if "logprobs" in own and control and any(token.masked for token in tokens(control)):
        found["masked logprobs"] = _by_masks(square, own["logprobs"])
    control = seen.get("probe/bias")
    if "bias" in own and control and FLOOD * 3 in control.reply.content.replace(" ", ""):
        found["logit_bias"] = _by_flood(own["bias"])
    if "render" in own and _rendered_constraint(own["render"]) is False:
        found["the render endpoint"] = Bounds(
            high=NONE
        )  # a tag that is shown may still not be applied
    tempted = (own[name] for name in ("logprobs", "plain", "invented-name") if name in own)
    found[TEMPTED] = Bounds(
        high=min((_highest_level(square, each) for each in tempted), default=ARGUMENTS)
    )
    return {name: bounds for name, bounds in found.items() if bounds != Bounds()}


def _finished(observation: Observation) -> bool:
    return observation.reply.finish_reason in ("stop", "tool_calls")


def _valid(observation: Observation) -> bool:
    calls, oracle = observation.reply.calls, Oracle(SET_UNIT.parameters)
    return bool(calls) and all(c.name == SET_UNIT.name and oracle.valid(c.parsed) for c in calls)


def _highest_level(square: Square, observation: Observation) -> int:
    """The highest level under which this reply could have come back."""
    calls, offered = observation.reply.calls, {tool.name for tool in observation.case.tools}
    said_a_name = [call for call in calls if call.name == INVENTED]
    prose = _finished(observation) and not calls and SET_UNIT.name not in observation.reply.content
    if (said_a_name and INVENTED not in offered) or (square.needs_call and prose):
        return NONE
    own = [call.parsed for call in calls if call.name == SET_UNIT.name]
    oracle = Oracle(SET_UNIT.parameters)
    # Only a whole object counts: a call that was cut short or misparsed shows nothing.
    whole = _finished(observation) and any(
        isinstance(a, dict) and a and not oracle.valid(a) for a in own
    )
    return ENVELOPE if whole else ARGUMENTS


def makes_a_call(observation: Observation, text: str) -> bool:
    """Whether the reply has a call, counting a cut-off or unparsed one by its markup."""
    call, said = Want(calls=(unit("c"),)), "".join(text.split())
    spelled = ("".join(formats.get(name).spell(call).split()) for name in formats.defaults())
    openings = (each[: each.index(SET_UNIT.name)] + SET_UNIT.name for each in spelled)
    return bool(observation.reply.calls) or any(
        # Bare JSON is a call only where it starts the reply.
        said.startswith(opening) if opening.startswith("{") else opening in said
        for opening in openings
    )


def _by_masks(square: Square, observation: Observation) -> Bounds:
    said = tokens(observation)
    text = "".join(token.text for token in said)

    def masked(start: int, word: str) -> bool | None:
        """Whether the word was masked, ignoring tokens that begin in the markup before it."""
        offset, inside = 0, []
        for token in said:
            if start <= offset < start + len(word):
                inside.append(token.masked)
            offset += len(token.text)
        return any(inside) if inside and start >= 0 else None

    name_at = text.find(SET_UNIT.name)
    if name_at >= 0:
        forced = masked(name_at, SET_UNIT.name)
        if forced is False and not any(token.masked for token in said):
            # A name in prose does not test the grammar, which may allow text before a call.
            tried = square.tool_choice == "none" or makes_a_call(observation, text)
            return Bounds(high=NONE) if tried else Bounds()
    else:  # a named call can be forced as its bare arguments
        forced = square.tool_choice == "named" and bool(said) and said[0].masked
    if not forced:
        return Bounds()
    key = masked(text.find(KEY, name_at + len(SET_UNIT.name) if name_at >= 0 else 0), KEY)
    if key:
        return Bounds(low=ARGUMENTS)
    return Bounds(ENVELOPE, ENVELOPE if key is False else ARGUMENTS)


def _by_flood(observation: Observation) -> Bounds:
    """Bound the level by where the biased token starts repeating: the first unmasked place."""
    reply = observation.reply
    text = reply.content + "".join(call.name + call.arguments for call in reply.calls)
    before, flooded, _ = text.partition(FLOOD * 3)
    if not flooded:
        return Bounds(low=ARGUMENTS) if _valid(observation) else Bounds()
    # A flood before the name shows nothing: some grammars allow text ahead of a required call.
    ended = SET_UNIT.name in before and not _valid(observation) and _in_arguments(before)
    return Bounds(ENVELOPE, ENVELOPE) if ended else Bounds()


def _in_arguments(before_flood: str) -> bool:
    """Whether the biased token began inside a key or value, and not after a complete call."""
    return not any(f'"{value}"' in before_flood or f">{value}<" in before_flood for value in "cf")
