"""Inferring the markup of calls from replies whose calls are known.

Names, keys and values become placeholders, and the text that repeats around them is the markup.
Each guess is kept only if it spells every reply exactly.
"""

import dataclasses
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from enginegate.formats.base import IDENTIFIER, Gap, Markup, call_id
from enginegate.formats.data import MARKER, markers_in
from enginegate.formats.notation import PYTHON_LITERALS, Notation
from enginegate.model.cases import Call

_PIECE = re.compile(rf"\$\$|\$\{{\w+\}}|{MARKER.pattern}|</?|\w+|.", re.DOTALL)
_LITERALS: tuple[dict[str, str], ...] = (
    {},
    PYTHON_LITERALS,
    {"null": "None"},
    {"true": "True", "false": "False"},
)
_TYPE_NAMES = {each: each for each in ("string", "number", "boolean", "null", "array", "object")}
# The word that a string's type may be written as, with the words for all types.
_TYPES: tuple[tuple[str, dict[str, str]], ...] = (
    ("", {}),
    ("true", {}),
    ("string", _TYPE_NAMES | {"integer": "integer"}),
    ("string", _TYPE_NAMES | {"integer": "number"}),
)


class ExampleReply(NamedTuple):
    text: str
    calls: Sequence[Call]


class _Repeat(NamedTuple):
    before: str
    unit: str
    separator: str
    after: str


def pieces(text: str) -> list[str]:
    return _PIECE.findall(text)


def _marked(text: str, placeholder: str, *words: str) -> str:
    for word in words:
        whole = rf"(?<![A-Za-z0-9])(?<!\$\{{){re.escape(word.replace('$', '$$'))}(?![A-Za-z0-9])"
        text = re.sub(whole, f"${{{placeholder}}}", text)
    return text


def _joined(parts: Sequence[str]) -> str:
    return re.sub(r"\$\$|\$\{(\w+)\}(?!\w)", lambda m: f"${m[1]}" if m[1] else m[0], "".join(parts))


def _repeats(text: str, anchor: str) -> Iterator[_Repeat]:
    """Yield the ways to see a unit twice in a row, once around each anchor. Longest first."""
    parts = pieces(text)
    places = [at for at, part in enumerate(parts) if part == anchor]
    if len(places) < 2:
        return
    first, second = places[:2]

    def matching(step: int) -> int:
        pairs = zip(parts[first::step], parts[second::step], strict=False)
        return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs)) - 1

    sizes = itertools.product(range(matching(-1) + 1), range(matching(1) + 1))
    for head, tail in sorted(sizes, key=lambda size: (-sum(size), -size[1])):
        start, end, again = first - head, first + tail + 1, second - head
        around = parts[:start], parts[end:again], parts[second + tail + 1 :]
        if end <= again and not any(part.startswith("${") for part in around[1]):
            before, separator, after = ("".join(each).replace("$$", "$") for each in around)
            yield _Repeat(before, _joined(parts[start:end]), separator, after)


def _notations(text: str, *, indented: bool) -> Iterator[Notation]:
    quotes: list[dict[str, Any]] = [{"escapes": each} for each in ("json", "ascii", "python")]
    quotes += [{"escapes": "none", "quote": m} for m in markers_in(text) if text.count(m) > 1]
    layouts: list[dict[str, Any]] = [{}, {"comma": ",", "colon": ":"}]
    layouts += [{"indent": i, "depth": d} for i in (2, 4) * indented for d in range(3)]
    for layout, bare, quoting, literals in itertools.product(
        layouts, (False, True), quotes, _LITERALS
    ):
        yield Notation(literals=literals, bare_keys=bare, **layout, **quoting)


def _argument_tags(text: str, call: Call) -> Iterator[Markup]:
    """Yield guesses at the markup around each key and value."""
    arguments = call.arguments if isinstance(call.arguments, dict) else {}
    strings = {key: value for key, value in arguments.items() if isinstance(value, str)}
    keys, values = list(strings)[:2], list(strings.values())[:2]
    marked = _marked(_marked(text.replace("$", "$$"), "value", *values), "key", *keys)
    quoted = re.sub(r"""(["'])(\$\{value\})\1""", r"\2", marked)
    for own in dict.fromkeys([quoted, marked]):
        for repeat, (word, types) in itertools.product(_repeats(own, "${value}"), _TYPES):
            raw, unit = own is marked or quoted == marked, repeat.unit
            # Unquoted text needs a tag after it, or no parser could tell where it ends.
            has_an_end = not raw or "<" in unit.rpartition("$value")[2] + repeat.separator
            if "key" in unit and word in unit and has_an_end:
                yield Markup(
                    call="",
                    argument=re.sub(rf"\b{word}\b(?!=)", "$type", unit) if word else unit,
                    argument_separator=repeat.separator,
                    raw_strings=raw,
                    types=types,
                    keys=None if raw or markers_in(unit) else IDENTIFIER,
                )


def _with_values(markup: Markup, text: str) -> Iterator[Markup]:
    """Yield a guess with each way to write values."""
    if markup.argument is None:
        yield from (
            dataclasses.replace(markup, notation=n) for n in _notations(text, indented=True)
        )
        return
    for item, cdata, notation, literals in itertools.product(
        (None, "item"), (False, True), _notations("", indented=False), _LITERALS
    ):
        yield dataclasses.replace(
            markup, notation=notation, literals=literals, cdata=cdata, item=item
        )


def _around_calls(markup: Markup, example: ExampleReply) -> Iterator[Markup]:
    """Complete a guess at the arguments with what surrounds them."""
    rest, text = example.text, ""
    for call in example.calls:
        before, found, rest = rest.partition(markup.spell_arguments(call.arguments) or "\0")
        if not found:
            return
        text += before.replace("$", "$$") + "${arguments}"
    text = _marked(text + rest.replace("$", "$$"), "name", *(call.name for call in example.calls))
    text = _marked(text, "id", *map(call_id, range(len(example.calls))))
    if len(example.calls) == 1:
        yield dataclasses.replace(markup, call=_joined([text]))
        return
    for first in (0, 1, None):
        own = text if first is None else _marked(text, "index", str(first), str(first + 1))
        for repeat in itertools.islice(_repeats(own, "${arguments}"), 1):
            is_gap = not repeat.separator.strip()
            yield dataclasses.replace(
                markup,
                opening=repeat.before,
                call=repeat.unit,
                closing=repeat.after,
                between=Gap(repeat.separator * is_gap),
                separator="" if is_gap else repeat.separator,
                first_index=first or 0,
                names=markup.keys,
            )


def spells(markup: Markup, example: ExampleReply) -> bool:
    return "".join(markup.spell_calls(example.calls)) == example.text


def infer(examples: Sequence[ExampleReply]) -> Markup | None:
    """The first example gives the structure, and the others settle how values are written."""
    first = examples[0]
    for guess in (Markup(call=""), *_argument_tags(first.text, first.calls[0])):
        for markup in _with_values(guess, first.text):
            if all(markup.spell_arguments(e.calls[0].arguments) in e.text for e in examples):
                for whole in _around_calls(markup, first):
                    if "name" in whole.call and all(spells(whole, each) for each in examples):
                        return whole
                if guess.argument and not any(
                    spells(w, first) for w in _around_calls(markup, first)
                ):
                    break
    return None
