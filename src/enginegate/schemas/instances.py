"""Generating instances of a schema: valid ones, and invalid ones that differ by one change.

The functions here only propose values. The oracle (`jsonschema`) decides which are valid, so a bad
proposal is dropped and never becomes a finding.
"""

import contextlib
import itertools
import math
import random
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from rstr.xeger import Xeger

from enginegate.schemas.oracle import Oracle, Undecidable

DEEPEST = 6
LONGEST = 2000
MOST_INVALID = 200
MOST_STEPS = 5000
"""The step budget for building one instance. If it runs out, a shallower one is tried."""
AWKWARD_TEXT = ' a "b"\n'
NOTHING: Any = object()

FORMATTED = {
    "date": "2026-01-31",
    "date-time": "2026-01-31T12:00:00Z",
    "time": "12:00:00Z",
    "duration": "P1D",
    "email": "a@example.com",
    "hostname": "example.com",
    "uri": "https://example.com/a",
    "ipv4": "192.0.2.1",
    "ipv6": "2001:db8::1",
    "uuid": "123e4567-e89b-12d3-a456-426614174000",
}
ONE_OF_EACH_TYPE: tuple[Any, ...] = ("text", 7, 1.5, True, None, [], {})


@dataclass(frozen=True)
class Instance:
    name: str
    arguments: Any
    breaks: str | None = None
    """The schema keyword that the instance violates. None if it is valid."""


class _TooLarge(Exception):
    pass


class Deriver:
    def __init__(self, schema: dict[str, Any]) -> None:
        self.root = schema
        self.oracle = Oracle(schema, remember=True)
        self._flattened: dict[tuple[int, int], tuple[Any, dict[str, Any]]] = {}
        self._deepest, self._steps_left = 2 * DEEPEST, MOST_STEPS
        self._entered: list[Any] = []
        """The `$ref`s that were followed to reach the value being built."""

    def instances(self) -> list[Instance]:
        """Return valid instances, fullest first, then invalid mutations of the first one."""
        valid: list[Instance] = []
        for style in ("full", "least", "awkward"):
            value = self._whole(style)
            if isinstance(value, dict) and all(value != each.arguments for each in valid):
                valid.append(Instance(style, value))
        if not valid:
            return []
        return [*valid, *itertools.islice(self._invalid(valid[0].arguments), MOST_INVALID)]

    def _whole(self, style: str) -> Any:
        while self._deepest:
            self._steps_left, self._entered = MOST_STEPS, []
            try:
                return self._value(self.root, style, 0)
            except _TooLarge:
                self._deepest //= 2
        raise Undecidable("its instances are too large")

    def _invalid(self, base: Any) -> Iterator[Instance]:
        seen: set[str] = set()
        for place, mutant in itertools.islice(self._mutants(self.root, base, "", 0), MOST_STEPS):
            if errors := self.oracle.errors(mutant) if isinstance(mutant, dict) else []:
                keywords = sorted({str(error.validator or "false") for error in errors})
                keyword = "type" if "type" in keywords else keywords[0]
                if (name := f"{keyword} {place}".strip()) not in seen:
                    seen.add(name)
                    yield Instance(name, mutant, keyword)

    def _flat(self, schema: Any, depth: int = 0) -> dict[str, Any]:
        """Merge `$ref` and `allOf` into one schema, accurately enough to propose values."""
        if not isinstance(schema, dict) or depth > DEEPEST:
            return {}
        if (id(schema), depth) not in self._flattened:
            flat = {key: value for key, value in schema.items() if key not in ("$ref", "allOf")}
            for part in (self._target(schema.get("$ref")), *schema.get("allOf", ())):
                flat = _merged(flat, self._flat(part, depth + 1))
            self._flattened[id(schema), depth] = schema, flat
        return self._flattened[id(schema), depth][1]

    def _target(self, reference: Any) -> Any:
        target: Any = self.root if str(reference).startswith("#") else None
        with contextlib.suppress(LookupError, TypeError, ValueError):
            for step in unquote(str(reference)).split("/")[1:]:
                key = step.replace("~1", "/").replace("~0", "~")
                target = target[int(key) if isinstance(target, list) else key]
            return target
        return None

    def _value(self, schema: Any, style: str, depth: int) -> Any:
        outer = self._entered
        try:
            proposals = self._entering(schema, {}, style, depth)
            return next((each for each in proposals if self.oracle.valid(each, schema)), NOTHING)
        finally:
            self._entered = outer

    def _entering(self, part: Any, rest: dict[str, Any], style: str, depth: int) -> Iterator[Any]:
        """Yield proposals for a subschema. Recursion nests only once, to limit the size."""
        self._steps_left -= 1
        if self._steps_left < 0:
            raise _TooLarge
        outer = self._entered
        reference = part.get("$ref") if isinstance(part, dict) else None
        if depth <= self._deepest and outer.count(reference) < 2:
            self._entered = [*outer, reference] if reference else outer
            yield from self._proposals(_merged(rest, self._flat(part)), style, depth)
            self._entered = outer

    def _proposals(self, schema: dict[str, Any], style: str, depth: int) -> Iterator[Any]:
        if "const" in schema:
            yield schema["const"]
        yield from schema.get("enum", [])[:: -1 if style == "awkward" else 1]
        for choice in ("anyOf", "oneOf"):
            rest = {key: value for key, value in schema.items() if key != choice}
            for branch in schema.get(choice, ()):
                yield from self._entering(branch, rest, style, depth + 1)
        for kind in _types(schema, depth):
            if kind == "object":
                yield from self._objects(schema, style, depth)
            elif kind == "array":
                yield from self._arrays(schema, style, depth)
            elif kind == "string":
                yield from _strings(schema, style)
            elif kind in ("integer", "number"):
                yield from _numbers(schema, kind, style)
            else:
                yield style != "awkward" if kind == "boolean" else None
        yield from schema.get("examples", ())

    def _objects(self, schema: dict[str, Any], style: str, depth: int) -> Iterator[Any]:
        properties, required = schema.get("properties", {}), schema.get("required", [])
        every = list(dict.fromkeys([*properties, *required]))
        least = [key for key in every if key in required]
        others = schema.get("additionalProperties", {})
        if not every and others is not False:
            every = [f"key{n}" for n in range(max(min(int(schema.get("minProperties", 1)), 50), 1))]
            every = every if depth or "minProperties" in schema else []
        for keys in (least, every) if style == "least" or depth >= 3 else (every, least):
            values = {
                key: self._value(properties.get(key, others), style, depth + 1) for key in keys
            }
            yield {key: value for key, value in values.items() if value is not NOTHING}

    def _arrays(self, schema: dict[str, Any], style: str, depth: int) -> Iterator[Any]:
        items = schema.get("items", {})
        fixed = items if isinstance(items, list) else schema.get("prefixItems", [])
        least = min(int(schema.get("minItems", 0)), LONGEST)
        values = [self._value(each, style, depth + 1) for each in fixed]
        wanted = least if style == "least" or depth >= DEEPEST else max(least, 1)
        if wanted > len(values) and not isinstance(items, list):
            before = self._steps_left
            values += [self._value(items, style, depth + 1)] * (wanted - len(values))
            self._steps_left -= (before - self._steps_left) * (wanted - 1)  # for the copies
            if self._steps_left < 0:
                raise _TooLarge
        if all(value is not NOTHING for value in values):
            yield values
            yield [_vary(value, n) for n, value in enumerate(values)]
        yield []

    def _mutants(
        self, schema: Any, value: Any, place: str, depth: int
    ) -> Iterator[tuple[str, Any]]:
        schema = self._flat(schema)
        yield from ((place, other) for other in (*_near_misses(schema, value), *ONE_OF_EACH_TYPE))
        if depth > DEEPEST:
            return
        if isinstance(value, dict):
            yield place, {**value, "unlisted": 1}
            for key, item in value.items():
                below = f"{place}.{key}".lstrip(".")
                yield below, {name: each for name, each in value.items() if name != key}
                part = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
                for where, other in self._mutants(part, item, below, depth + 1):
                    yield where, {**value, key: other}
        elif isinstance(value, list) and value:
            for where, other in self._mutants(
                schema.get("items"), value[-1], f"{place}[]", depth + 1
            ):
                yield where, [*value[:-1], other]


def _merged(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    merged = second | first
    if "properties" in first and "properties" in second:
        merged["properties"] = first["properties"] | second["properties"]
    if "required" in first and "required" in second:
        merged["required"] = list(dict.fromkeys([*first["required"], *second["required"]]))
    return merged


def _types(schema: dict[str, Any], depth: int) -> list[str]:
    declared = schema.get("type")
    if declared:
        return [declared] if isinstance(declared, str) else list(declared)
    if "properties" in schema or depth == 0:
        return ["object"]
    return ["array"] if "items" in schema else ["string", "integer"]


def _strings(schema: dict[str, Any], style: str) -> Iterator[str]:
    if schema.get("format") in FORMATTED:
        yield FORMATTED[schema["format"]]
    elif style == "awkward" and "format" not in schema:
        yield AWKWARD_TEXT
    least = min(int(schema.get("minLength", 0)), LONGEST)
    if "pattern" in schema and not re.search(r"\d{4,}\}", schema["pattern"]):
        spelling = Xeger(random.Random(0))
        with contextlib.suppress(re.error, KeyError, IndexError, ValueError):
            # Short repeats: `*` and `+` would otherwise give up to 100 of everything.
            short = re.sub(r"(?<=[\])\w.])([*+])(?![^\[]*\])", r"{1,3}", schema["pattern"])
            spelled = [spelling.xeger(short) for _ in range(20)]
            yield from sorted(spelled, key=lambda text: not (text.isprintable() and text.isascii()))
    yield "text".ljust(least, "s")[: int(schema.get("maxLength", LONGEST))]


def _numbers(schema: dict[str, Any], kind: str, style: str) -> Iterator[float]:
    bounds = _bounds(schema)
    if style == "awkward":
        yield from (*bounds, -2.5) if kind == "number" else (*bounds, -2)
    step = schema.get("multipleOf", 1)
    yield from (3, step)
    for bound in bounds:
        with contextlib.suppress(ArithmeticError, ValueError):  # a bound near the largest float
            yield from (math.floor(bound / step) * step + n * step for n in (1, 0, -1))
    if len(bounds) > 1:
        with contextlib.suppress(OverflowError):
            yield (bounds[0] + bounds[-1]) / 2


def _bounds(schema: dict[str, Any]) -> list[float]:
    keys = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum")
    return [schema[key] for key in keys if type(schema.get(key)) in (int, float)]


def _vary(value: Any, step: int) -> Any:
    if isinstance(value, str):
        return value + "s" * step
    return value + step if type(value) in (int, float) else value


def _near_misses(schema: dict[str, Any], value: Any) -> Iterator[Any]:
    if isinstance(value, str):
        yield from ("unlisted", "!", value[: max(int(schema.get("minLength", 1)) - 1, 0)])
        if (most := int(schema.get("maxLength", LONGEST))) < LONGEST:
            yield value.ljust(most + 1, value[-1:] or "s")
    elif type(value) in (int, float):
        yield from (value + 1, *(bound + step for bound in _bounds(schema) for step in (0, -1, 1)))
    elif isinstance(value, list) and value:
        yield from (value[:-1], [*value, value[-1]])
        if (most := int(schema.get("maxItems", LONGEST))) < LONGEST:
            yield [value[-1]] * (most + 1)
            yield [_vary(value[-1], n) for n in range(most + 1)]
