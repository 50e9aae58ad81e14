"""A format as data: what a format file holds, and what a run stores."""

import dataclasses
import re
from collections.abc import Callable, Iterable
from operator import attrgetter
from string import Template
from typing import Any

from pydantic import TypeAdapter

from enginegate.formats.base import Format, Markup, Thinking, Turns
from enginegate.formats.notation import PYTHON_LITERALS, Notation
from enginegate.model.cases import Json
from enginegate.parsing.config_model import must_be_one_of, wrong

MARKER = re.compile(r"<[^<>\s=$]+>|\[/?[A-Z][A-Z_]+\]")
"""What looks like one token of a model's tokenizer."""
NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,79}")
PARTS: dict[str, type] = {
    "markup": Markup,
    "thinking": Thinking,
    "turns": Turns,
    "notation": Notation,
}
# For each text with placeholders: those that it must have, and those that it may have.
PLACEHOLDERS = {
    ("markup", "call"): ({"name", "arguments"}, {"index", "id"}),
    ("markup", "argument"): ({"key", "value"}, {"type"}),
    ("answer",): ({"text"}, set()),
    ("preamble",): ({"text"}, set()),
}
_FORMAT, THINKING = TypeAdapter(Format), TypeAdapter(Thinking)


def markers_in(*texts: str | None) -> tuple[str, ...]:
    return tuple(dict.fromkeys(found for text in texts for found in MARKER.findall(text or "")))


def _after(placeholder: str, text: str | None) -> str:
    return re.split(rf"\$\{{?{placeholder}\}}?", text or "")[-1].rstrip()


def completed(format: Format, *, find_markers: bool = True) -> Format:
    """Add the tokens that its markup shows, and its closers if it has none."""
    markup, turns, thinking = format.markup, format.turns, format.thinking
    special = _unique(format.special, markers_in(turns.opening, turns.closing))
    said = [markup.opening, markup.call, markup.separator, markup.closing, markup.notation.quote]
    said += [markup.argument or "", format.answer, format.preamble]
    said += [thinking.opening, thinking.closing] if thinking else []
    needed = (*format.endings, *(thinking.tokens if thinking else ()))
    markers = _unique(format.markers, markers_in(*said) * find_markers, needed)
    ends = _after("value", markup.argument), _after("arguments", markup.call), markup.closing
    return dataclasses.replace(
        format,
        markers=tuple(each for each in markers if each not in (*special, turns.stop)),
        special=tuple(each for each in special if each != turns.stop),
        closers=format.closers or tuple(each for each in ends if each and "$" not in each),
    )


def _unique(*groups: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each for group in groups for each in group))


def _plain(value: Any) -> Any:
    """Return a dataclass as a mapping, without the fields that have their defaults."""
    if not dataclasses.is_dataclass(value):
        return (
            list(value)
            if isinstance(value, tuple)
            else str(value)
            if isinstance(value, str)
            else value
        )
    pairs = ((each, getattr(value, each.name)) for each in dataclasses.fields(value))
    return {each.name: _plain(own) for each, own in pairs if own != _default(each)}


def _default(field: dataclasses.Field[Any]) -> Any:
    factory = field.default_factory
    return field.default if factory is dataclasses.MISSING else factory()


def dump(format: Format, code_of: str | None = None) -> Json:
    """`code_of` names the registered format whose Python class this one has."""
    return ({"code": code_of} if code_of else {}) | dict(_plain(format))


def _merged(base: Json, own: Json) -> Json:
    both = (
        key for key in PARTS if isinstance(base.get(key), dict) and isinstance(own.get(key), dict)
    )
    return base | own | {key: _merged(base[key], own[key]) for key in both}


def _check_keys(data: Json, kind: type, *place: str) -> None:
    known = [each.name for each in dataclasses.fields(kind)]
    for key, value in data.items():
        must_be_one_of(key, known if place else [*known, "extends", "code"], "key", *place, key)
        if key in PARTS and isinstance(value, dict):
            _check_keys(value, PARTS[key], *place, key)


def _check_texts(format: Format) -> None:
    if not NAME.fullmatch(format.name):
        raise wrong("a name has only letters, digits and `_.+-`.", "name")
    if not format.turns.stop:
        raise wrong("stop is empty. Give the token that ends a reply.", "turns", "stop")
    for place, (needed, optional) in PLACEHOLDERS.items():
        text = getattr(format.markup if len(place) > 1 else format, place[-1])
        template = Template(text or "")
        found = set(template.get_identifiers())
        if text is not None and not (template.is_valid() and needed <= found <= needed | optional):
            must, may = (", ".join(f"${each}" for each in sorted(s)) for s in (needed, optional))
            cure = f"It must have {must}" + f", and may have {may}" * bool(may)
            raise wrong(f"{place[-1]} has the wrong placeholders. {cure}. Write $ as $$.", *place)
    for place in (("markup", "literals"), ("markup", "notation", "literals")):
        for key in attrgetter(".".join(place))(format):
            must_be_one_of(key, PYTHON_LITERALS, "literal", *place, key)
    for key in ("names", "keys"):
        try:
            re.compile(getattr(format.markup, key) or "")
        except re.error as error:
            raise wrong(f"{key} is not a regular expression: {error}.", "markup", key) from None


def _check_closers(format: Format) -> None:
    markup = format.markup
    written = f"{markup.argument}{markup.call}{markup.closing}{format.answer}"
    for closer in (each for each in format.closers if each.strip() not in written):
        cure = "Correct closers and markers too, or leave both out."
        raise wrong(f"{closer!r} is not in the markup. {cure}", "closers")


def load(data: Any, registered: Callable[[str, str], Format]) -> Format:
    """Raise pydantic's errors. `registered` takes a format's name, and the key that has it."""
    if not isinstance(data, dict):
        raise wrong("a format is a mapping of `key: value` lines. `enginegate format` prints one.")
    _check_keys(data, Format)
    kind, own = Format, {k: v for k, v in data.items() if k not in ("extends", "code")}
    if "extends" in data:
        base = registered(data["extends"], "extends")
        inherited = _plain(base) | {"parser": base.tool_parser}
        if "markup" in own and type(base) is Format:
            inherited |= {"closers": (), "markers": ()}
        kind, own = type(base), _merged(inherited, own)
    if "code" in data:
        kind = type(base := registered(data["code"], "code"))
    format = _FORMAT.validate_python({"markers": (), "special": ()} | own)
    _check_texts(format)
    if kind is Format:
        _check_closers(format)
    for key in kind.fixed_keys:
        if attrgetter(key)(format) != attrgetter(key)(base):
            cure = "Derive the format from the chat template, which gives one that is only data."
            raise wrong(f"the code of {base.name} does not read this key. {cure}", *key.split("."))
    if format.thinking and "markers" not in data:
        written = (data.get("thinking") or {}).get
        new = markers_in(written("opening"), written("closing"))
        format = dataclasses.replace(format, markers=_unique(format.markers, new))
    format = kind(**{each.name: getattr(format, each.name) for each in dataclasses.fields(format)})
    find_markers = "markers" not in data and bool(data.keys() & {"markup", "answer", "preamble"})
    return completed(format, find_markers=find_markers) if kind is Format else format
