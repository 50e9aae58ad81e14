"""The requests that are timed, and the figures that follow from their differences."""

import functools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from enginegate.checks.builders import SAVE, closed_object, save, strict
from enginegate.model.cases import Call, Case, Json, Server, Tool, Want

ROUNDS = 11
# Tools, and properties in each.
SIZES = {"1 tool": (1, 4), "32 tools": (32, 4), "1 tool of 128 keys": (1, 128)}
LENGTHS = (128, 1024)
USAGE: Json = {"include_usage": True}


class Probe(NamedTuple):
    name: str
    case: Callable[[int], Case]
    """Builds the case for a given round number."""
    per_token: bool = False


def _first_token(server: Server, size: str, grammar: str, round: int) -> Case:
    count, keys = SIZES[size]
    # A unique description keeps every request out of the prefix cache.
    note = f"{round:03} {grammar:<6}"
    prefix = f"k{round + 1 if grammar == 'cold' else 0:03}"
    schema = closed_object(**{f"{prefix}_{n}": {"type": "string"} for n in range(keys)})
    tools = [
        Tool(name=f"tool_{n}", description=note, parameters=schema, strict=True)
        for n in range(count)
    ]
    call = Call(name=tools[0].name, arguments={})
    request: Json = {"tool_choice": "none" if grammar == "no" else "required", "max_tokens": 1}
    said = (Want(calls=(call,)),)
    return Case(
        id="first-token",
        server=server,
        tools=tuple(tools),
        request=request,
        wants=said,
        stream=False,
    )


def _argument(server: Server, length: int, choice: str, stream: bool, round: int) -> Case:
    return Case(
        id="argument",
        server=server,
        tools=(strict(SAVE),),
        request={"tool_choice": choice} | ({"stream_options": USAGE} if stream else {}),
        wants=(Want(calls=(save("abcdefg " * (length // 8 - 1) + "abcdefgh"),)),),
        token_bytes=1,
        stream=stream,
    )


def probes(server: Server) -> Iterator[Probe]:
    for size in SIZES:
        for grammar in ("no", "cached", "cold"):
            case = functools.partial(_first_token, server, size, grammar)
            yield Probe(f"first token, {size}, {grammar} grammar", case)
    short = functools.partial(_argument, server, LENGTHS[0])
    yield Probe("each token, no grammar", functools.partial(short, "none", False), per_token=True)
    for length in LENGTHS:
        for stream in (False, True):
            case = functools.partial(_argument, server, length, "required", stream)
            name = f"each token, {length}-byte argument" + ", streamed" * stream
            yield Probe(name, case, per_token=True)


class Cost(NamedTuple):
    """A figure that is the difference between the times of two probes."""

    name: str
    paid_by: str
    not_paid_by: str
    of_grammar: bool = True
    """If true, it is valid only when `paid_by` had a grammar and `not_paid_by` had none."""


def costs() -> Iterator[Cost]:
    for size in SIZES:
        for grammar in ("cold", "cached"):
            pair = (f"first token, {size}, {each} grammar" for each in (grammar, "no"))
            yield Cost(f"grammar, {size}, {grammar}", next(pair), next(pair))
    yield Cost(
        "mask, each token", f"each token, {LENGTHS[0]}-byte argument", "each token, no grammar"
    )
    for length in LENGTHS:
        whole = f"each token, {length}-byte argument"
        yield Cost(
            f"streaming, each token of {length}", f"{whole}, streamed", whole, of_grammar=False
        )
