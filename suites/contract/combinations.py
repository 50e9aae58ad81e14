"""Requests that are built and not listed: features in pairs, and turns in every order."""

import functools
import json
from collections.abc import Callable, Iterator

from enginegate.checks import fixture
from enginegate.model.cases import Json

from ..interactions.covering_array import covering_array

Entries = Iterator[tuple[str, dict[str, Json]]]
"""Names, each with its fields by API, as `fixtures/contract.yaml` has them."""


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
            # Last, so that rows are dense, and hold many triples too.
            factors[factor] = [*options, ("", {})]
    rows = []
    for row in covering_array(factors, strength):
        fields = {key: value for _, own in row.values() for key, value in own.items()}
        if not fields.get("$stream"):
            fields.pop("stream_options", None)
        if "$reasoning" not in fields:
            fields.pop("thinking_token_budget", None)
        if "n" in fields:
            fields.pop("temperature", None)  # several choices cannot be greedy
            if "echo" in fields:
                fields.pop("logprobs", None)  # vLLM echoes them for whichever choice is first
        if api == "messages" and "$effort" in fields:
            fields["output_config"] = fields.get("output_config", {}) | {
                "effort": fields["$effort"]
            }
        rows.append(("+".join(filter(None, (name for name, _ in row.values()))), fields))
    return tuple(row for row in rows if row[0])


def of_turns() -> Entries:
    """Yield, for each kind of turn, a conversation in which every kind follows it."""
    for api, kinds in fixture("contract-parts.yaml")["turns"].items():
        for name, first in kinds.items():
            turns = []
            for number, second in enumerate(kinds.values()):
                for letter, turn in (("u", kinds["user"]), ("a", first), ("b", second)):
                    turns.append(json.loads(json.dumps(turn).replace("$N", f"{letter}{number}")))
            field = "input" if api == "responses" else "messages"
            yield f"turn-order/{name}", {api: {field: [*turns, {"role": "user", "content": "Hi"}]}}


def of_keywords() -> Entries:
    """Yield each keyword that needs another backend, and one of them at each place in a schema."""
    parts = fixture("contract-parts.yaml")
    first = json.dumps(next(iter(parts["keywords"].values())))
    placed = {
        name: json.loads(json.dumps(schema).replace('"$KEYWORD"', first))
        for name, schema in parts["places"].items()
    }
    for name, schema in (parts["keywords"] | placed).items():
        yield f"backend/{name}", {"chat": {"structured_outputs": {"json": schema}, "max_tokens": 1}}


def of_sizes() -> Entries:
    """Yield large requests, in case an engine gets a new limit."""
    ids, words = list(range(7, 307)), [f"w{number}" for number in range(300)]
    turns = [{"role": role, "content": "Hi"} for role in ("user", "assistant") * 150][:-1]
    lists = {
        "logit_bias": dict.fromkeys(map(str, ids), 1),
        "allowed_token_ids": ids,
        "stop_token_ids": ids[:20],
        "bad_words": words[:60],
    }
    yield "long-lists", {"chat completions": lists | {"max_tokens": 1}}
    yield "many-choices", {"chat": {"structured_outputs": {"choice": ["6", *words]}}}
    yield "many-turns", {"chat messages": {"messages": turns}, "responses": {"input": turns}}
    yield "long-prompt", {"chat completions": {"$repeat": 3000}}
    wide = {"type": "object", "properties": {word: {"type": "null"} for word in words[:110]}}
    yield "wide-schema", {"chat": {"structured_outputs": {"json": wide}, "$says": "{}"}}


BUILT: dict[str, Callable[[], Entries]] = {
    "conversations": of_turns,
    "backends": of_keywords,
    "limits": of_sizes,
}
"""What is added to each group of the fixture."""
