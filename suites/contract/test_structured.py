"""Structured outputs without tools: a model that wants to break each kind must not be able to."""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from enginegate.checks import FIRST_ONLY, Check, Context, expectation
from enginegate.checks.builders import closed_object
from enginegate.checks.expectation import Miss
from enginegate.model.about import About
from enginegate.model.cases import Api, Case, Expect, Json, Server, Want
from enginegate.model.records import Observation
from enginegate.model.results import Feature, Result

from .probes import EDITION

SCHEMA = closed_object(unit={"type": "string", "enum": ["c", "f"]})
VALID = '{"unit": "c"}'
EXTENSION = "structured_outputs"
BREAKING_THE_SCHEMA = ('{"unit": "kelvin"}', '{"unit": "c", "more": 1}', "{}", f"Here: {VALID}")
TAG = {"type": "tag", "begin": "<a>", "content": {"type": "json_schema", "json_schema": SCHEMA}}
OLD_TAG = {"structures": [{"begin": "<a>", "schema": SCHEMA, "end": "</a>"}], "triggers": ["<a"]}


class Breaking(About):
    forbidden: str | None = None
    """What the model tries to say, and the constraint must stop."""


class Constraint(NamedTuple):
    request: Json
    apis: tuple[Api, ...]
    valid: str
    invalid: tuple[str, ...]


def _format(kind: str, **more: object) -> Json:
    return {"response_format": {"type": kind, **more}}


def _extension(kind: str, value: object, valid: str, *invalid: str) -> Constraint:
    return Constraint({EXTENSION: {kind: value}}, ("chat", "responses"), valid, invalid)


def _schema(**more: object) -> Json:
    return _format("json_schema", json_schema={"name": "reply", "schema": SCHEMA, **more})


TAGGED = (f"<a>{VALID}</a>", ('<a>{"unit": "kelvin"}</a>',))
CONSTRAINTS = {
    "json_schema": Constraint(_schema(), ("chat", "responses"), VALID, BREAKING_THE_SCHEMA),
    "json_schema-strict": Constraint(
        _schema(strict=True), ("chat", "responses"), VALID, BREAKING_THE_SCHEMA[:1]
    ),
    "json_object": Constraint(
        _format("json_object"), ("chat", "responses"), VALID, ("Celsius.", "7", f"{VALID} Done.")
    ),
    "structural_tag": Constraint(
        _format("structural_tag", format=TAG | {"end": "</a>"}), ("chat",), *TAGGED
    ),
    "structural_tag-triggers": Constraint(_format("structural_tag", **OLD_TAG), ("chat",), *TAGGED),
    "output_config": Constraint(
        {"output_config": {"format": {"type": "json_schema", "schema": SCHEMA}}},
        ("messages",),
        VALID,
        BREAKING_THE_SCHEMA[:1],
    ),
    "structured_outputs-json": _extension("json", SCHEMA, VALID, *BREAKING_THE_SCHEMA[:2]),
    "structured_outputs-json_object": _extension("json_object", True, VALID, "Celsius."),
    "structured_outputs-regex": _extension("regex", "[a-z]{3}-[0-9]", "abc-1", "abc-x", "abc-12"),
    "structured_outputs-choice": _extension(
        "choice", ["Yes", 'no "1.5"'], 'no "1.5"', "yes", "Yes, and", 'no "1x5"'
    ),
    "structured_outputs-grammar": _extension("grammar", 'root ::= "a" [0-9]+', "a12", "a1b"),
    "structured_outputs-structural_tag": _extension(
        "structural_tag", json.dumps({"type": "structural_tag", **OLD_TAG}), TAGGED[0], *TAGGED[1]
    ),
}


class Structured(Check):
    """Each kind of `response_format` and `structured_outputs`, with and without reasoning."""

    suite = "contract"
    name = "structured"
    edition = EDITION

    def cases(self, context: Context) -> Iterator[Case]:
        for reasoning in context.reasoning_modes:
            names = CONSTRAINTS if context.thorough else ["json_schema"] * reasoning
            for name in names:
                yield from _cases(name, Server(reasoning=reasoning), context)
        if True in context.reasoning_modes:
            yield from _beside_reasoning(context)

    def left_out(self, context: Context) -> str | None:
        runs = context.thorough or True in context.reasoning_modes
        return None if runs else FIRST_ONLY

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        for observation in observations:
            about = observation.case.about
            found = None if observation.skipped else _miss(observation)
            topic, subject = f"contract.{about.topic}", str(about.subject)
            result = expectation.of_miss(observation, found, topic, subject)
            if EXTENSION in observation.case.request and _never_had_extension(context):
                result = result.masked(f"The engine has no request field {EXTENSION}.")
            # Most cases are not also streamed, so that must not be named as a condition.
            yield dataclasses.replace(result, features=result.features - {Feature.NOT_STREAMING})


def _never_had_extension(context: Context) -> bool:
    """Its loss is a finding only for clients that come from an engine that has it."""
    fields = context.capabilities.get("request_fields")
    other = context.plan.counterpart(context.deployment)
    moves = other and other.engine.recipe != context.deployment.engine.recipe
    is_candidate = context.deployment.engine.label != context.plan.baseline
    return bool(fields and f"chat.{EXTENSION}" not in fields and not (moves and is_candidate))


def _miss(observation: Observation) -> Miss | None:
    forbidden = Breaking.of(observation.case.about).forbidden
    if forbidden is None or expectation.failure(observation):
        return expectation.miss(observation)
    reply = observation.reply
    if forbidden in reply.content:
        return Miss("invalid-admitted", f"The model could say {reply.content!r}")
    # A reply with no text would lack the forbidden one under any mask.
    if not (reply.content or reply.reasoning):
        return Miss("content-altered", "The reply has no text.")
    return None


def _saying(text: str, *, reasoning: bool) -> tuple[Want, ...]:
    """A constraint may forbid the markup around an answer, or the reasoning before it."""
    thought = "Count." if reasoning else None
    wants = Want(text=text, reasoning=thought), Want(raw=text, reasoning=thought)
    return (*wants, Want(raw=text)) if reasoning else wants[:1]


def _cases(name: str, server: Server, context: Context) -> Iterator[Case]:
    constraint, main = CONSTRAINTS[name], name == "json_schema"
    valid = _saying(constraint.valid, reasoning=server.reasoning)
    about = Breaking(topic=name, subject=f"A structured output ({name})")
    thought = valid[0].reasoning if main else None
    case = Case(
        id=f"{name}/valid",
        server=server,
        api=constraint.apis if context.thorough else constraint.apis[:1],
        stream=None if context.full or main else False,
        request=constraint.request,
        wants=valid,
        expect=Expect(content=constraint.valid, reasoning=thought, finish_reason="stop"),
        about=about,
    )
    every = context.full or main
    yield case if every else case.but(api=case.api[:1])
    for number, text in enumerate(constraint.invalid[: None if every else 1], start=1):
        yield case.but(
            id=f"{name}/invalid-{number}",
            api=case.api if number == 1 and (every or not server.reasoning) else case.api[:1],
            stream=False,
            wants=(*_saying(text, reasoning=server.reasoning), *valid),
            expect=Expect(),
            about=about.but(forbidden=text),
        )


def _beside_reasoning(context: Context) -> Iterator[Case]:
    """The mask waits for the end of reasoning, so text before it, or without it, may escape."""
    format, wrong = context.format, BREAKING_THE_SCHEMA[0]
    if not format.thinking or format.needs_reasoning_parser:
        return
    valid = _saying(VALID, reasoning=True)

    def case(name: str, forbidden: str, wants: tuple[Want, ...], **fields: Any) -> Case:
        subject = f"A JSON schema ({name.replace('-', ' ')})"
        about = Breaking(topic=name, subject=subject, forbidden=forbidden)
        server, request = Server(reasoning=True), _schema() | fields
        return Case(id=name, server=server, stream=False, request=request, wants=wants, about=about)

    hidden = (*_saying(wrong, reasoning=True), *valid)
    yield case("reasoning-hidden", wrong, hidden, include_reasoning=False)
    if switch := format.thinking_switch(on=False):
        plain = Want(raw=wrong), Want(raw=VALID)
        yield case("reasoning-off", wrong, plain, chat_template_kwargs=switch)
    if not format.thinking.opened_by_prompt:
        preceded = Want(raw=f"Right. {format.spell(valid[0])}")
        yield case("text-before-reasoning", "Right.", (preceded, *valid))
        yield case("text-without-reasoning", "Celsius.", (Want(raw="Celsius."), *valid))


test_structured = Structured()
