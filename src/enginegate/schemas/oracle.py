"""Validation with `jsonschema`, bounded so that it never fetches a `$ref` or hangs."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import jsonschema
import regex
from jsonschema.exceptions import ValidationError
from referencing import Registry
from referencing.exceptions import Unresolvable

PATTERN_SECONDS = 0.5
MOST_VISITS = 200
"""How often one `$ref` may validate one value. More suggests exponential work."""
ON_KEYS = ("patternProperties", "additionalProperties", "unevaluatedProperties")
REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
# Other formats need optional packages, and a verdict must not depend on what is installed.
FORMATS = jsonschema.FormatChecker(["date", "email", "ipv4", "ipv6", "uuid"])


class Undecidable(Exception):
    """Validity could not be determined. The message says why."""


@dataclass
class _Evaluation:
    valid: dict[tuple[int, int], tuple[Any, Any]]
    """(subschema, value) pairs known to be valid, by `id`. Storing them prevents id reuse."""
    visits: Counter[tuple[int, int]] = field(default_factory=Counter)


_evaluation: ContextVar[_Evaluation] = ContextVar("evaluation")


def _once(part: Any, instance: Any, check: Callable[[], Iterable[Any]]) -> Iterator[Any]:
    """Run `check` unless it already passed, as it may have in another `anyOf` branch."""
    valid, key = _evaluation.get().valid, (id(part), id(instance))
    if key not in valid:
        errors = list(check())
        if not errors:
            valid[key] = part, instance
        yield from errors


def _reference(usual: Callable[..., Any]) -> Callable[..., Any]:
    def bounded(validator: Any, target: Any, instance: Any, schema: Any) -> Any:
        def check() -> Any:
            visits, key = _evaluation.get().visits, (id(target), id(instance))
            visits[key] += 1
            # Equal numbers or strings may be one object, at many places.
            if visits[key] > MOST_VISITS * (1 if isinstance(instance, dict | list) else 100):
                raise Undecidable("its references take too long to follow")
            return usual(validator, target, instance, schema)

        return _once(target, instance, check)

    return bounded


def _properties(validator: Any, parts: Any, instance: Any, schema: Any) -> Iterator[Any]:
    valid = _evaluation.get().valid
    for key, part in parts.items() if isinstance(instance, dict) else ():
        if key in instance and (id(part), id(instance[key])) not in valid:
            check = functools.partial(validator.descend, instance[key], part, key, key)
            yield from _once(part, instance[key], check)


def _matches(pattern: str, text: str) -> bool:
    return regex.search(pattern, text, timeout=PATTERN_SECONDS) is not None


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(instance, str) and not _matches(pattern, instance):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _bounded_keys(keyword: str, usual: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a keyword so that `patternProperties` regexes run with a timeout.

    jsonschema has no timeout, so each pattern is replaced by the literal keys that match it.
    """

    def bounded(validator: Any, value: Any, instance: Any, schema: Any) -> Any:
        if isinstance(instance, dict) and (patterns := schema.get("patternProperties")):
            literal = {}
            for number, (pattern, part) in enumerate(patterns.items()):
                if keys := [re.escape(key) for key in instance if _matches(pattern, key)]:
                    literal[rf"(?#{number})\A(?:{'|'.join(keys)})\Z"] = part
            schema = schema | {"patternProperties": literal}
        return usual(validator, schema[keyword], instance, schema)

    return bounded


@functools.cache
def _bounded(dialect: Any) -> Any:
    keywords = {
        k: _bounded_keys(k, dialect.VALIDATORS[k]) for k in ON_KEYS if k in dialect.VALIDATORS
    }
    keywords |= {
        k: _reference(dialect.VALIDATORS[k]) for k in REFERENCES if k in dialect.VALIDATORS
    }
    if dialect is not jsonschema.Draft3Validator:  # whose `properties` also does `required`
        keywords["properties"] = _properties
    return jsonschema.validators.extend(dialect, {"pattern": _pattern, **keywords})  # type: ignore[no-untyped-call]


def _dialect(schema: Any) -> Any:
    usual = jsonschema.Draft202012Validator
    named = isinstance(schema, dict) and isinstance(schema.get("$schema"), str)
    try:
        return jsonschema.validators.validator_for(schema, default=usual) if named else usual
    except ValueError:  # `$schema` is no URL
        return usual


def schema_fault(schema: Any) -> str | None:
    """Return why `schema` is not a valid JSON Schema, or None if it is valid."""
    dialect = _dialect(schema)
    error = jsonschema.exceptions.best_match(dialect(dialect.META_SCHEMA).iter_errors(schema))
    return f"at {error.json_path}, {error.message}" if error else None


class Oracle:
    def __init__(self, schema: Any, *, formats: bool = True, remember: bool = False) -> None:
        """`remember` caches valid values across calls. Instances must then not be mutated."""
        bounded = _bounded(_dialect(schema))
        checker = FORMATS if formats else None
        if isinstance(schema, dict):
            # A `$ref` back to a root with `$schema` would switch to the unbounded validator.
            schema = {key: value for key, value in schema.items() if key != "$schema"}
        self._validator = bounded(schema, registry=Registry(), format_checker=checker)
        self._valid: dict[tuple[int, int], tuple[Any, Any]] | None = {} if remember else None

    def errors(self, instance: Any, part: Any = None) -> list[ValidationError]:
        """Validate against the schema, or its subschema `part`. `$ref`s resolve in the root."""
        validator = self._validator if part is None else self._validator.evolve(schema=part)
        _evaluation.set(_Evaluation({} if self._valid is None else self._valid))
        try:
            return list(validator.iter_errors(instance))
        except Unresolvable as error:
            raise Undecidable(f"its $ref {error.ref} leads outside the schema") from None
        except TimeoutError:
            raise Undecidable("one of its patterns takes too long to match") from None
        except (re.error, regex.error, RecursionError, ArithmeticError, ValueError) as error:
            raise Undecidable(f"it cannot be evaluated ({type(error).__name__})") from None

    def valid(self, instance: Any, part: Any = None) -> bool:
        return not self.errors(instance, part)
