"""The scripted model's replies in the accuracy suite, with a set rate of invalid calls."""

import contextlib
import functools
import json
import random

from enginegate.model.cases import Call, Want
from enginegate.schemas.instances import Deriver, Instance
from enginegate.schemas.oracle import Undecidable, schema_fault

from .rows import Row

# Not a wrong type, which some parsers repair.
INJECTED = ("enum", "required")
# Multiples of this spread evenly modulo 1, so that even a few requests meet the error rate.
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
    chance = random.Random(f"{row.key} {row.repeat}")
    errs = (row.number * GOLDEN + row.repeat * 2**0.5) % 1 * 100 < percent
    functions = row.functions if row.tool_choice != "none" else {}
    names = sorted(functions, key=lambda name: chance.random())
    if row.tool_choice == "named":
        names = [name for name in names if name == row.request["tool_choice"]["function"]["name"]]
    for name in names:
        if found := _instances(json.dumps(functions[name].get("parameters") or {})):
            right = Call(name=name, arguments=found[0].arguments)
            wrong = [Call(name=name, arguments=e.arguments) for e in found if e.breaks in INJECTED]
            wrong.append(Call(name=f"{name}Tool", arguments=right.arguments))
            return tuple(Want(calls=(call,)) for call in [chance.choice(wrong)] * errs + [right])
    return (PROSE,)
