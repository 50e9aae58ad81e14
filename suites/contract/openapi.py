"""The routes and request fields in an engine's OpenAPI document."""

import json
from collections.abc import Iterator
from typing import Any

from enginegate.model.cases import Json

from .probes import API_NAMES, PATHS

PATH = "/openapi.json"
SAMPLES: Json = {"boolean": [True, False], "integer": [2], "number": [0.5], "string": ["x"]}
MOST_CHOICES = 2
TYPES = {*SAMPLES, "array", "object", "null"}


def read(body: str) -> Json:
    """Return the document, or an empty one if `body` is something else."""
    try:
        document = json.loads(body)
        return document if all(isinstance(r, dict) for r in document["paths"].values()) else {}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}


def routes(document: Json) -> Iterator[str]:
    for path, methods in document.get("paths", {}).items():
        yield from (f"{method.upper()} {path}" for method in methods)


def _resolved(document: Json, schema: Json) -> Json:
    name = schema.get("$ref", "").rpartition("/")[2]
    return dict(document.get("components", {}).get("schemas", {}).get(name, schema))


def request_fields(document: Json) -> Iterator[tuple[str, str, Json]]:
    """Yield the API, name and schema of each request field."""
    for api in API_NAMES:
        try:
            body = document["paths"][PATHS[api]]["post"]["requestBody"]["content"]
            fields = _resolved(document, body["application/json"]["schema"])["properties"].items()
        except (LookupError, TypeError, AttributeError):
            continue
        yield from ((api, name, schema) for name, schema in fields if isinstance(schema, dict))


def accepted(document: Json, schema: Json) -> list[str]:
    """List the types that a field takes, or for an enum its values."""
    options = (_resolved(document, each) for each in schema.get("anyOf") or [schema])
    words = (word for each in options for word in each.get("enum") or [each.get("type", "any")])
    return sorted(set(map(str, words)))


def samples(document: Json, schema: Json) -> list[Any]:
    """Make up values for a field. There are none for an object, whose keys mean nothing to us."""
    for option in schema.get("anyOf") or [schema]:
        option = _resolved(document, option)
        kind = option.get("type")
        if choices := option.get("enum"):
            return list(choices[:MOST_CHOICES])
        if kind == "array":
            return [[item] for item in samples(document, option.get("items", {}))[:1]]
        if kind in ("integer", "number"):
            value = max(SAMPLES[kind][0], option.get("minimum", 0))
            value = min(value, option.get("maximum", value))
            return [int(value) if kind == "integer" else value]
        if kind in SAMPLES:
            return list(SAMPLES[kind])
    return []
