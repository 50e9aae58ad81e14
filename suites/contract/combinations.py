"""Requests that are built and not listed: features in pairs, and turns in every order."""

import functools
import json
from collections.abc import Iterator

from enginegate.checks import fixture
from enginegate.model.cases import Json

from ..interactions.covering_array import covering_array


@functools.cache
def of_features(api: str, strength: int) -> tuple[tuple[str, Json], ...]:
    """Return names and fields in which every pair, or triple, of an API's features meets."""
    factors: dict[str, list[tuple[str, Json]]] = {}
    for factor, values in fixture("contract-parts.yaml")["features"].items():
        options = [
            (name, fields)
            for name, by_api in values.items()
            for apis, fields in by_api.items()
            if apis == "all" or api in apis.split()
        ]
        if options:
            factors[factor] = [("", {}), *options]
    rows = []
    for row in covering_array(factors, strength):
        fields = {key: value for _, own in row.values() for key, value in own.items()}
        if not fields.get("$stream"):
            fields.pop("stream_options", None)
        rows.append(("+".join(filter(None, (name for name, _ in row.values()))), fields))
    return tuple(row for row in rows if row[0])


def of_turns() -> Iterator[tuple[str, dict[str, Json]]]:
    """Yield, for each kind of turn, a conversation in which every kind follows it."""
    for api, kinds in fixture("contract-parts.yaml")["turns"].items():
        for name, first in kinds.items():
            turns = []
            for number, second in enumerate(kinds.values()):
                for letter, turn in (("u", kinds["user"]), ("a", first), ("b", second)):
                    turns.append(json.loads(json.dumps(turn).replace("$N", f"{letter}{number}")))
            field = "input" if api == "responses" else "messages"
            yield f"turn-order/{name}", {api: {field: [*turns, {"role": "user", "content": "Hi"}]}}
