"""`jsonschema` says what is valid. It never fetches a `$ref`, and no `pattern` can hang it."""

import functools
import re
from collections.abc import Callable, Iterator
from typing import Any

import jsonschema
import regex
from jsonschema.exceptions import ValidationError
from referencing import Registry
from referencing.exceptions import Unresolvable

PATTERN_SECONDS = 0.5
ON_KEYS = ("patternProperties", "additionalProperties", "unevaluatedProperties")
# Other formats need optional packages, and a verdict must not depend on what is installed.
FORMATS = jsonschema.FormatChecker(["date", "email", "ipv4", "ipv6", "uuid"])


class Undecidable(Exception):
    """The oracle cannot say. The message says why."""


def _matches(pattern: str, text: str) -> bool:
    return regex.search(pattern, text, timeout=PATTERN_SECONDS) is not None


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(instance, str) and not _matches(pattern, instance):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _on_own_keys(keyword: str, usual: Callable[..., Any]) -> Callable[..., Any]:
    """jsonschema matches keys with no bound. It is given, for each pattern, the keys that match."""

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
        k: _on_own_keys(k, dialect.VALIDATORS[k]) for k in ON_KEYS if k in dialect.VALIDATORS
    }
    return jsonschema.validators.extend(dialect, {"pattern": _pattern, **keywords})  # type: ignore[no-untyped-call]


def _dialect(schema: Any) -> Any:
    return jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)


def schema_fault(schema: Any) -> str | None:
    """Why this is not a JSON Schema."""
    dialect = _dialect(schema)
    error = jsonschema.exceptions.best_match(dialect(dialect.META_SCHEMA).iter_errors(schema))
    return f"at {error.json_path}, {error.message}" if error else None


class Oracle:
    def __init__(self, schema: Any, *, formats: bool = True) -> None:
        bounded = _bounded(_dialect(schema))
        checker = FORMATS if formats else None
        self._validator = bounded(schema, registry=Registry(), format_checker=checker)

    def errors(self, instance: Any, part: Any = None) -> list[ValidationError]:
        """Against the schema, or against a part of it whose references lead into the whole."""
        validator = self._validator if part is None else self._validator.evolve(schema=part)
        try:
            return list(validator.iter_errors(instance))
        except Unresolvable as error:
            raise Undecidable(f"its $ref {error.ref} leads outside the schema") from None
        except TimeoutError:
            raise Undecidable("one of its patterns takes too long to match") from None
        except (re.error, regex.error, RecursionError, OverflowError, ValueError) as error:
            raise Undecidable(f"it cannot be evaluated ({type(error).__name__})") from None

    def valid(self, instance: Any, part: Any = None) -> bool:
        return not self.errors(instance, part)
