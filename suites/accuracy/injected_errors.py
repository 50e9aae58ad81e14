"""The scripted model's replies in the accuracy suite, with a set rate of invalid calls."""

import contextlib
import functools
import json
import random

from enginegate.model.cases import Call, Want
from enginegate.schemas.instances import Deriver, Instance
from enginegate.schemas.oracle import Undecidable, schema_fault

from .rows import Row

# The schema rules to break. Wrong types are left out, because some parsers repair them.
INJECTED = ("enum", "required")
# Multiples of this, and of the root of 2, spread evenly modulo 1. So even a few requests and
# repeats come close to the requested rate.
GOLDEN = (5**0.5 - 1) / 2
PROSE = Want(text="No tool is needed.")


@functools.lru_cache(maxsize=4096)
def _instances(schema: str) -> list[Instance]:
    loaded = json.loads(schema)
    with contextlib.suppress(Undecidable):
        if isinstance(loaded, dict) and not schema_fault(loaded):
            return Deriver(loaded).instances()
    return []


def wants(row: Row, percent: float) -> tuple[Want, ...]:
    """Return a row's wants, seeded by the request so that all engines get the same errors."""
    rng = random.Random(f"{row.key} {row.repeat}")
    inject_error = (row.number * GOLDEN + row.repeat * 2**0.5) % 1 * 100 < percent
    functions = row.functions if row.tool_choice != "none" else {}
    names = sorted(functions, key=lambda name: rng.random())
    if row.tool_choice == "named":
        names = [name for name in names if name == row.request["tool_choice"]["function"]["name"]]
    for name in names:
        if found := _instances(json.dumps(functions[name].get("parameters") or {})):
            right = Call(name=name, arguments=found[0].arguments)
            wrong = [Call(name=name, arguments=e.arguments) for e in found if e.breaks in INJECTED]
            wrong.append(Call(name=f"{name}Tool", arguments=right.arguments))
            calls = [rng.choice(wrong), right] if inject_error else [right]
            return tuple(Want(calls=(call,)) for call in calls)
    return (PROSE,)
