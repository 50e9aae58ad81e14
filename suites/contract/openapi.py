"""The routes and request fields in an engine's OpenAPI document."""

import itertools
import json
from collections.abc import Iterator
from typing import Any

from enginegate.model.cases import Json
from enginegate.parsing.config_model import as_list

from .probes import API_NAMES, PATHS
from .table import Facts

SAMPLES: Json = {"boolean": [True, False], "integer": [2], "number": [0.5], "string": ["x"]}
MOST_CHOICES = 2
BOUNDS = (
    "minimum",
    "exclusiveMinimum",
    "minLength",
    "minItems",
    "maximum",
    "exclusiveMaximum",
    "maxLength",
    "maxItems",
)
TYPES = {*SAMPLES, "array", "object", "null"}


def read(body: str) -> Json:
    """Return the document, or an empty one if `body` is something else."""
    try:
        document = json.loads(body)
        return document if all(isinstance(r, dict) for r in document["paths"].values()) else {}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}


def _object(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _resolved(document: Json, schema: Any) -> Json:
    schemas = _object(_object(document.get("components")).get("schemas"))
    return _object(schemas.get(str(_object(schema).get("$ref", "")).rpartition("/")[2], schema))


def _options(document: Json, schema: Any) -> Iterator[Json]:
    """Yield the alternatives of a schema, each with a single type."""
    for option in as_list(_object(schema).get("anyOf") or [schema]):
        option = _resolved(document, option)
        yield from (option | {"type": str(kind)} for kind in as_list(option.get("type") or "any"))


def request_fields(document: Json) -> Iterator[tuple[str, str, Json]]:
    """Yield the API, name and schema of each request field."""
    for api in API_NAMES:
        body = document
        for key in ("paths", PATHS[api], "post", "requestBody", "content", "application/json"):
            body = _object(body.get(key))
        fields = _object(_resolved(document, body.get("schema")).get("properties"))
        yield from ((api, name, _object(schema)) for name, schema in fields.items())


def facts(document: Json) -> Facts:
    paths = document.get("paths", {}).items()
    found = {f"route {method.upper()} {path}": "listed" for path, own in paths for method in own}
    for api, field, schema in request_fields(document):
        options = list(_options(document, schema))
        words = (word for each in options for word in as_list(each.get("enum") or each["type"]))
        found[f"field {api} {field}"] = " or ".join(sorted(set(map(str, words))))
        if isinstance(default := schema.get("default"), bool):
            found[f"default {api} {field}"] = json.dumps(default)
        for option, bound in itertools.product(options, BOUNDS):
            if type(option.get(bound)) in (int, float):
                found[f"bound {api} {field} {bound}"] = f"{option[bound]:.10g}"
    return found


def samples(document: Json, schema: Any, *, nested: bool = False) -> list[Any]:
    """Make up values for a field. There are none for an object, whose keys mean nothing to us."""
    for option in _options(document, schema):
        kind = option["type"]
        if choices := option.get("enum"):
            return list(as_list(choices)[:MOST_CHOICES])
        if kind == "array" and not nested:
            return [[item] for item in samples(document, option.get("items"), nested=True)[:1]]
        if kind in ("integer", "number"):
            value = max(SAMPLES[kind][0], option.get("minimum", 0))
            value = min(value, option.get("maximum", value))
            return [int(value) if kind == "integer" else value]
        if kind in SAMPLES:
            return list(SAMPLES[kind])
    return []
