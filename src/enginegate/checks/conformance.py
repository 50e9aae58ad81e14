"""Checks that a schema's grammar lets valid calls through intact and refuses invalid ones.

Each valid instance is sent over HTTP, since the parser matters too. The invalid ones are attached
to the first request as a sweep, which the engine's own xgrammar checks in process. Each distinct
keyword that the sweep finds unenforced is then confirmed over HTTP.
"""

import contextlib
import dataclasses
import itertools
import json
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ConfigDict, Field

from enginegate.checks import expectation
from enginegate.formats import Format
from enginegate.formats.base import spell_json
from enginegate.model.about import About
from enginegate.model.cases import Call, Case, Expect, Tool, Want
from enginegate.model.records import Observation
from enginegate.model.results import Fault, Result
from enginegate.schemas.instances import Instance
from enginegate.schemas.oracle import Oracle, Undecidable

CONDITIONAL = frozenset({"then", "else", "unevaluatedProperties"})
WORDS = {
    "invalid-admitted": "ignored",
    "valid-refused": "valid refused",
    "request-rejected": "rejected",
    "value-altered": "altered",
    "call-lost": "call lost",
}


class InstanceAbout(About):
    swept: list[list[str]] = []
    """For each want of the sweep: the instance's name, and the keyword that it breaks."""
    other_readings: list[Any] = Field(default=[], alias="or")
    """Valid arguments that the format spells in the same way."""

    model_config = ConfigDict(validate_by_name=True)


@dataclass(frozen=True)
class InstanceOutcome:
    name: str
    kind: str
    """`intact`, `enforced`, `unjudged`, or a kind of fault."""
    observation: Observation
    breaks: str | None = None
    detail: str = ""

    @property
    def key(self) -> str:
        case = self.observation.case
        variant = case.server.label if self.breaks else case.variant
        return f"{case.group}/{self.name} {variant}".rstrip()

    @property
    def fault(self) -> str | None:
        return None if self.kind in ("intact", "enforced", "unjudged") else self.kind

    def result(self, fault: Fault | None) -> Result:
        result = expectation.result(self.observation, fault, self.detail)
        status = "unjudged" if self.kind == "unjudged" else result.status
        result = dataclasses.replace(result, key=self.key, status=status)
        if self.breaks:  # only one variant is tried, so no feature can be blamed
            return dataclasses.replace(result, features=frozenset(), comparable_features=False)
        return result

    @property
    def word(self) -> str:
        return WORDS.get(self.kind, self.kind.replace("-", " "))


def readings(arguments: Any, format: Format, keys: Container[str] | None = None) -> Iterator[Any]:
    """Yield other arguments with the same spelling, since markup writes `7` and `"7"` alike."""
    if format.json_arguments or not isinstance(arguments, dict):
        return
    for key, value in arguments.items():
        if keys is not None and key not in keys:
            continue
        others = [value.strip()] if isinstance(value, str) else [spell_json(value)]
        if isinstance(value, str):
            with contextlib.suppress(ValueError):
                others.append(json.loads(value))
        yield from ({**arguments, key: other} for other in others if other != value)


def _keys_that_could_fix(arguments: Any, oracle: Oracle) -> set[str] | None:
    """Return the keys whose value could be changed to make `arguments` valid. None means any."""
    for error in oracle.errors(arguments):
        if not CONDITIONAL.intersection(error.absolute_schema_path):
            if error.absolute_path:
                return {str(error.absolute_path[0])}
            if error.validator in ("required", "additionalProperties"):
                return set()
    return None


def cases(
    group: str, tools: Sequence[Tool], instances: Iterable[Instance], format: Format, **fields: Any
) -> Iterator[Case]:
    """Yield cases for `tools[0]`, skipping instances the format cannot spell unambiguously."""
    tool, about = tools[0], fields.pop("about", About())
    oracle = Oracle(tool.parameters or {}, remember=True)
    valid, invalid = [], []
    for instance in instances:
        with contextlib.suppress(Undecidable):
            keys = _keys_that_could_fix(instance.arguments, oracle)
            others = list(filter(oracle.valid, readings(instance.arguments, format, keys)))
            if instance.breaks is None and format.can_spell(instance.arguments):
                valid.append((instance, [] if format.typed_arguments else others))
            elif instance.breaks and not others:
                invalid.append(instance)

    def want(instance: Instance) -> Want:
        return Want(calls=(Call(name=tool.name, arguments=instance.arguments),))

    sweep = tuple(map(want, invalid))
    swept = [[instance.name, str(instance.breaks)] for instance in invalid]
    for instance, others in valid:
        yield Case(
            id=f"{group}/{instance.name}",
            tools=tuple(tools),
            wants=(want(instance),),
            expect=Expect(calls=want(instance).calls),
            about=InstanceAbout.of(about).but(
                swept=swept, other_readings=[o for o in others if not _trims(instance, o)]
            ),
            sweep=sweep,
            **fields,
        )
        sweep, swept = (), []


def _trims(instance: Instance, other: Any) -> bool:
    """Whether `other` strips whitespace from a string, which is never a valid reading."""
    pairs = zip(instance.arguments.values(), other.values(), strict=True)
    return any(isinstance(a, str) and isinstance(b, str) and a != b for a, b in pairs)


def confirmations(observations: Sequence[Observation]) -> Iterator[Case]:
    """Yield HTTP follow-ups: one per unenforced keyword, or every instance if a sweep failed."""
    confirmed: set[Any] = set()
    for observation in observations:
        case, trace = observation.case, observation.trace
        if not case.sweep or case.stream or trace is None or observation.refusal:
            continue
        for index, (name, breaks) in enumerate(InstanceAbout.of(case.about).swept):
            distinct = _distinct(observation, breaks)
            if trace.sweep is None or (trace.sweep[index] and distinct not in confirmed):
                confirmed.add(distinct)
                about = InstanceAbout.of(case.about).but(swept=[], confirms=name)
                wants = (case.sweep[index], *case.wants)
                yield case.but(id=f"{case.group}/{name}", wants=wants, sweep=(), about=about)


def _distinct(observation: Observation, breaks: str) -> tuple[Any, ...]:
    case = observation.case
    return breaks, case.about.topic, case.tools[0].strict, case.tool_choice


def outcomes(observations: Sequence[Observation]) -> dict[str, list[InstanceOutcome]]:
    """Return the outcome of every valid and invalid instance, by case group."""
    direct = {each.case.key: each for each in observations if each.case.about.confirms}
    found: dict[str, list[InstanceOutcome]] = defaultdict(list)
    witnesses: dict[Any, Observation] = {}
    for observation in observations:
        case = observation.case
        if case.key in direct:
            continue
        found[case.group].append(_valid(observation))
        swept = [] if case.stream else InstanceAbout.of(case.about).swept
        for index, (name, breaks) in enumerate(swept):
            shown = direct.get(case.but(id=f"{case.group}/{name}").key)
            if shown:
                witnesses.setdefault(_distinct(observation, breaks), shown)
            witness = witnesses.get(_distinct(observation, breaks))
            outcome = _invalid(observation, index, shown, witness)
            found[case.group].append(dataclasses.replace(outcome, name=name, breaks=breaks))
    return found


def _valid(observation: Observation) -> InstanceOutcome:
    case, calls = observation.case, observation.reply.calls
    name = case.id.partition("/")[2]
    if observation.skipped:
        return InstanceOutcome(name, "unjudged", observation, detail=observation.skipped)
    miss = expectation.miss(observation)
    if observation.refusal and not expectation.server_fault(observation):
        return InstanceOutcome(name, "valid-refused", observation, detail=str(observation.refusal))
    ambiguous = itertools.product(calls[:1], InstanceAbout.of(case.about).other_readings)
    misread = any(expectation.same(call.parsed, other) for call, other in ambiguous)
    if miss is None or (misread and miss.kind == "value-altered"):
        return InstanceOutcome(name, "intact", observation)
    return InstanceOutcome(name, miss.kind, observation, detail=miss.detail)


def _invalid(
    base: Observation, index: int, shown: Observation | None, witness: Observation | None
) -> InstanceOutcome:
    def unjudged(reason: str) -> InstanceOutcome:
        return InstanceOutcome("", "unjudged", base, detail=reason)

    if base.trace is None or base.refusal:
        return unjudged("The schema's valid instance did not pass, so a refusal proves nothing.")
    arguments = spell_json(base.case.sweep[index].calls[0].arguments)
    admitted = InstanceOutcome(
        "", "invalid-admitted", shown or base, detail=f"The mask admits {arguments}"
    )
    if base.trace.sweep is None:
        if shown is None or shown.trace is None:
            return unjudged("The request that carried the invalid instance failed.")
        return InstanceOutcome("", "enforced", shown) if shown.refusal else admitted
    if not base.trace.sweep[index]:
        return InstanceOutcome("", "enforced", base)
    if witness is None or witness.refusal or witness.trace is None:
        return unjudged("xgrammar admitted an instance in process, and HTTP did not confirm it.")
    return admitted
