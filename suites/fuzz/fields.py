"""The fields of a request, other than those of its tools and its ending."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field

from enginegate.model.cases import Api, Json
from enginegate.model.request_shape import RequestShape

from . import values
from .choices import YES, Choices, Chooser

CHANCES = (0.45, 0.25, 0.1)


@dataclass
class Fields:
    request: Json = field(default_factory=dict)
    alter_the_reply: bool = False
    alter_the_grammar: bool = False
    set_an_effort: bool = False


@functools.cache
def for_api(section: str, api: str) -> Json:
    """Return the entries of a section of `fuzz.yaml` that this API has, by name."""
    return {
        name: own
        for name, entry in values.parts()[section].items()
        for apis, own in entry.items()
        if api in apis.split()
    }


def chosen(choose: Chooser, api: Api, *, stream: bool, rare: bool) -> Fields:
    found = Fields()
    usual = {k: v for k, v in for_api("fields", api).items() if stream or "stream_options" not in v}
    for number, chance in enumerate(CHANCES):
        if name := choose.pick(f"field{number}", usual, chance):
            found.request |= usual[name]
            found.alter_the_reply |= "alters" in values.parts()["fields"][name]
            found.set_an_effort |= name.endswith("effort")
    for kind, chance in (("rare-field0", 0.08), ("rare-field1", 0.02), ("mistake", 0.02)):
        options = for_api(kind.rstrip("01") + "s", api) if rare else {}
        if name := choose.pick(kind, options, chance):
            found.request |= options[name]
            found.alter_the_reply = found.alter_the_grammar = True
    return found


def like(shape: RequestShape) -> Choices:
    """Return the choices that make a request like those of a user's log."""
    api = shape.api if shape.api in ("responses", "messages") else "chat"
    return {
        "api": api,
        "stream": YES if shape.stream else "",
        "tool_choice": shape.tool_choice or "",
        **{
            f"field{n}": name
            for n, name in zip(range(len(CHANCES)), _sent(shape, api), strict=False)
        },
    }


def _sent(shape: RequestShape, api: str) -> Iterator[str]:
    """A shape keeps no values, so the first entry with the same keys stands in."""
    left = set(shape.fields or ())
    for name, own in for_api("fields", api).items():
        if own.keys() <= left:
            left -= own.keys()
            yield name
