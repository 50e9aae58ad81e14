"""Structured outputs without tools: a model that wants to break each kind must not be able to."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from enginegate.checks import FIRST_ONLY, Check, Context, expectation
from enginegate.checks.builders import closed_object
from enginegate.checks.expectation import Miss
from enginegate.model.about import About
from enginegate.model.cases import Api, Case, Expect, Json, Server, Want
from enginegate.model.records import Observation
from enginegate.model.results import Result

from .probes import EDITION

SCHEMA = closed_object(unit={"type": "string", "enum": ["c", "f"]})
VALID = '{"unit": "c"}'
BREAKING_THE_SCHEMA = ('{"unit": "kelvin"}', '{"unit": "c", "more": 1}', "{}", f"Here: {VALID}")
TAG = {"type": "tag", "begin": "<a>", "content": {"type": "json_schema", "json_schema": SCHEMA}}
OLD_TAG = {"structures": [{"begin": "<a>", "schema": SCHEMA, "end": "</a>"}], "triggers": ["<a"]}


class Constraint(NamedTuple):
    request: Json
    apis: tuple[Api, ...]
    valid: str
    invalid: tuple[str, ...]


def _format(kind: str, **more: object) -> Json:
    return {"response_format": {"type": kind, **more}}


def _extension(kind: str, value: object, valid: str, *invalid: str) -> Constraint:
    return Constraint({"structured_outputs": {kind: value}}, ("chat", "responses"), valid, invalid)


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
            yield from _around_reasoning(context)
            yield from _with_reasoning_options(context)

    def left_out(self, context: Context) -> str | None:
        runs = context.thorough or True in context.reasoning_modes
        return None if runs else FIRST_ONLY

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        for observation in observations:
            about = observation.case.about
            found = None if observation.skipped else _miss(observation)
            topic, subject = f"contract.{about.topic}", str(about.subject)
            yield expectation.of_miss(observation, found, topic, subject)


def _miss(observation: Observation) -> Miss | None:
    case, content = observation.case, observation.reply.content.strip()
    if len(case.wants) == 1 or expectation.failure(observation):
        return expectation.miss(observation)
    if observation.refusal or content in ("", case.wants[-1].raw or case.wants[-1].text):
        return None
    return Miss("invalid-admitted", f"The model could say {content!r}")


def _cases(name: str, server: Server, context: Context) -> Iterator[Case]:
    constraint, thought = CONSTRAINTS[name], "Count." if server.reasoning else None
    valid = Want(text=constraint.valid, reasoning=thought)
    case = Case(
        id=f"{name}/valid",
        server=server,
        api=constraint.apis if context.thorough else constraint.apis[:1],
        stream=None if context.full or name == "json_schema" else False,
        request=constraint.request,
        wants=(valid,),
        expect=Expect(content=constraint.valid, reasoning=thought, finish_reason="stop"),
        about=About(topic=name, subject=f"A structured output ({name})"),
    )
    yield case
    for number, text in enumerate(constraint.invalid, start=1):
        yield case.but(
            id=f"{name}/invalid-{number}",
            api=case.api if number == 1 else case.api[:1],
            stream=False,
            wants=(Want(text=text, reasoning=thought), valid),
            expect=Expect(),
        )


def _with_reasoning_options(context: Context) -> Iterator[Case]:
    """A request that turns reasoning off, or hides it, must not lose its constraint by that."""
    switch = context.format.thinking_switch(on=False)
    if context.format.needs_reasoning_parser or not switch:
        return
    texts = BREAKING_THE_SCHEMA[0], VALID
    options: dict[str, tuple[Json, list[Want]]] = {
        "off": ({"chat_template_kwargs": switch}, [Want(raw=text) for text in texts]),
        "hidden": (
            {"include_reasoning": False},
            [*(Want(text=t, reasoning="Count.") for t in texts), Want(raw=VALID)],
        ),
    }
    for name, (fields, wants) in options.items():
        yield Case(
            id=f"reasoning-{name}",
            server=Server(reasoning=True),
            stream=False,
            request=_schema() | fields,
            wants=tuple(wants),
            about=About(topic=f"reasoning-{name}", subject=f"A JSON schema with reasoning {name}"),
        )


def _around_reasoning(context: Context) -> Iterator[Case]:
    """The mask waits for the end of reasoning, so text before it, or without it, may escape."""
    format = context.format
    if not format.thinking or format.thinking.opened_by_prompt or format.needs_reasoning_parser:
        return
    valid = Want(text=VALID, reasoning="Count.")
    for name, text in {"before": f"Right. {format.spell(valid)}", "without": "Celsius."}.items():
        yield Case(
            id=f"text-{name}-reasoning",
            server=Server(reasoning=True),
            request=_schema(),
            wants=(Want(raw=text), valid),
            about=About(
                topic=f"text-{name}-reasoning", subject=f"A JSON schema, and text {name} reasoning"
            ),
        )


test_structured = Structured()
