"""`jsonschema` says what is valid. It never fetches a `$ref`, and no `pattern` can hang it."""

import re
from collections.abc import Iterator
from typing import Any

import jsonschema
import regex
from jsonschema.exceptions import ValidationError
from referencing import Registry
from referencing.exceptions import Unresolvable

PATTERN_SECONDS = 0.5
# Other formats need optional packages, and a verdict must not depend on what is installed.
FORMATS = jsonschema.FormatChecker(["date", "email", "ipv4", "ipv6", "uuid"])


class Undecidable(Exception):
    """The oracle cannot say. The message says why."""


def _matches(pattern: str, text: str) -> bool:
    return regex.search(pattern, text, timeout=PATTERN_SECONDS) is not None


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(instance, str) and not _matches(pattern, instance):
        yield ValidationError(f"{instance!r} does not match {pattern!r}")


def _dialect(schema: Any) -> Any:
    return jsonschema.validators.validator_for(schema, default=jsonschema.Draft202012Validator)


def schema_fault(schema: Any) -> str | None:
    """Why this is not a JSON Schema."""
    dialect = _dialect(schema)
    error = jsonschema.exceptions.best_match(dialect(dialect.META_SCHEMA).iter_errors(schema))
    return f"at {error.json_path}, {error.message}" if error else None


class Oracle:
    def __init__(self, schema: Any, *, formats: bool = True) -> None:
        bounded = jsonschema.validators.extend(_dialect(schema), {"pattern": _pattern})  # type: ignore[no-untyped-call]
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
