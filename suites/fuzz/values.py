"""A schema and values for it, built together so that keywords nest in one another."""

import json
import re
from dataclasses import dataclass, replace
from typing import Any

from enginegate.checks import fixture
from enginegate.formats import Format
from enginegate.formats.notation import json_type
from enginegate.model.cases import Json

from .choices import Chooser, Role

NONE: Any = object()
DEEPEST = 3
LONGEST = 600
TYPES = ("integer", "number", "boolean", "null", "array", "object")
KEYS = ("city", "count", "note", "mode", "path")
WRAPPERS = (
    *("nullable", "anyOf-null", "anyOf-string", "anyOf-integer", "oneOf", "allOf"),
    *("ref", "untyped", "default"),
)


def parts() -> Any:
    return fixture("fuzz.yaml")


@dataclass(frozen=True)
class Sample:
    schema: Json
    valid: Any
    second: Any
    """Another valid value if there is one, for a second item or a second call."""
    wrong: Any = NONE
    """A value that is meant to break one keyword."""
    ambiguous: bool = False
    """The schema also allows a string, which untyped markup writes alike."""
    unusual: bool = False
    """The value is valid, but a grammar may rightly leave it out, as with keys out of order."""


def markers(format: Format) -> list[str]:
    own = (*format.markers, *format.closers)
    thinking = (format.thinking.opening, format.thinking.closing) if format.thinking else ()
    return list(
        dict.fromkeys(line for each in (*own, *thinking) for line in each.split("\n") if line)
    )


def holds_markup(text: str, format: Format) -> bool:
    return any(each in text for each in markers(format)) or holds_control_tokens(text, format)


def holds_control_tokens(text: str, format: Format) -> bool:
    """Whether text holds what no parser can pass on, even inside a string."""
    tokens = (*format.special, *format.endings, format.turns.stop, format.markup.notation.quote)
    return any(each and each in text for each in tokens)


def text(choose: Chooser, path: str, format: Format, plain: str) -> str:
    """Return text of any kind. The last part of `path` names it in a finding."""
    kinds, own = parts()["strings"], markers(format)
    kind = choose.pick(path, [*kinds, *["marker", "half-marker"] * bool(own)], 0.5)
    if kind in kinds:
        found = str(choose.one_of(f"{path}.which", kinds[kind]))
        plain = (found * 40)[:LONGEST] if kind == "long" else found
    elif kind:
        marker = choose.one_of(f"{path}.which", own)
        marker = marker if kind == "marker" else marker[: len(marker) // 2]
        plain = choose.one_of(f"{path}.where", ("see {} here", "see {}", "{} here")).format(marker)
    word = choose.word(f"{path}-word")
    if word.isdecimal() and int(word) < LONGEST:  # perhaps a limit on a length
        return plain.ljust(int(word) + 1, "s")
    places = ("{0}{1}{0}", "{1}", "{0}{1}", "{1}{0}")
    return choose.one_of(f"{path}-word.where", places).format(plain, word) if word else plain


class SchemaMaker:
    """Makes the parameters of one tool, or one response format."""

    def __init__(self, choose: Chooser, format: Format) -> None:
        self.choose, self.format = choose, format
        self._definitions: Json = {}
        self._place = "$defs"

    def root(self, path: str) -> Sample:
        found = self._object(path, 0, "arg")
        if self._definitions:
            return replace(found, schema=found.schema | {self._place: self._definitions})
        return found

    def _defined(self, schema: Json) -> Json:
        """Return a reference to a schema. Equal schemas share one definition."""
        if self.choose.flag("older-definitions", 0.2):
            self._place = "definitions"
        known = (name for name, own in self._definitions.items() if repr(own) == repr(schema))
        self._definitions[name := next(known, f"Type{len(self._definitions)}")] = schema
        return {"$ref": f"#/{self._place}/{name}"}

    def _value(self, path: str, depth: int) -> Sample:
        choose = self.choose
        choose.values.append(path)
        kinds = TYPES if depth < DEEPEST else TYPES[:4]
        kind = choose.pick(f"{path}.type", kinds, 0.6, Role.SETTING)
        if kind == "object":
            found = self._object(path, depth, "key")
        elif kind == "array":
            found = self._array(path, depth)
        else:
            found = self._scalar(path, kind or "string")
        if choose.flag(f"{path}.wrong-type", 0.02):
            found = replace(found, wrong=["x"] if kind != "array" else 7)
        for number, chance in enumerate((0.22, 0.06)):
            if wrapper := choose.pick(f"{path}.schema{number}", WRAPPERS, chance):
                found = self._wrapped(found, wrapper)
                if "null" in wrapper and choose.flag(f"{path}.null-given", 0.4):
                    # Untyped markup writes null as it writes the string "null".
                    found = replace(found, valid=None, second=found.valid, ambiguous=True)
        return found

    def _scalar(self, path: str, kind: str) -> Sample:
        choose, valid = self.choose, None
        listed = parts()["keywords"].get(kind, {})
        keyword = choose.pick(f"{path}.keyword", ["enum", "const", *listed], 0.3)
        if keyword in listed:
            schema, valid, wrong = choose.one_of(f"{path}.keyword.which", listed[keyword])
            found = Sample({"type": kind} | schema, valid, valid, wrong)
        else:
            valid, second, wrong = self._plain(path, kind)
            fixed = {"enum": [second, valid][valid == second :], "const": valid}
            schema = {"type": kind} | ({keyword: fixed[keyword]} if keyword else {})
            second = valid if keyword == "const" else second
            # A grammar has one spelling of a listed number, and 2.0 is also 2.
            unusual = bool(keyword) and type(valid) is float
            found = Sample(schema, valid, second, wrong, unusual=unusual)
        broken = keyword and choose.flag(f"{path}.wrong-value", 0.35)
        return found if broken else replace(found, wrong=NONE)

    def _plain(self, path: str, kind: str) -> tuple[Any, Any, Any]:
        """Return a value, a second one, and one that an `enum` of the two would not allow."""
        choose = self.choose
        if kind == "string":
            return text(choose, f"{path}.string", self.format, "Oslo"), "Rome", "unlisted"
        if kind == "boolean":
            valid = not choose.flag(f"{path}.false", 0.5)
            return valid, valid, not valid
        if kind == "null":
            return None, None, 0
        kinds, number = parts()[f"{kind}s"], 3 if kind == "integer" else 2.5
        if own := choose.pick(f"{path}.{kind}", kinds, 0.55):
            number = choose.one_of(f"{path}.{kind}.which", kinds[own])
        elif re.fullmatch(r"-?\d{1,18}", word := choose.word(f"{path}.word")):
            number = int(word) + choose.one_of(f"{path}.word.plus", (0, 1))
        return number, 12, 99

    def _array(self, path: str, depth: int) -> Sample:
        choose, item = self.choose, self._value(f"{path}.item", depth + 1)
        size = choose.pick(f"{path}.items", ("none", "two", "many"), 0.6)
        count = {"none": 0, "": 1, "two": 2, "many": 6}[size]
        valid = [item.second if n % 2 else item.valid for n in range(count)]
        schema: Json = {"type": "array", "items": item.schema}
        wrong = NONE if item.wrong is NONE else [*valid[:-1], item.wrong]
        keyword = choose.pick(f"{path}.keyword", ("minItems", "maxItems", "prefixItems"), 0.25)
        if keyword == "prefixItems":
            schema["prefixItems"] = [{"type": "integer"}]
            valid, wrong = [1, *valid], wrong if wrong is NONE else [1, *wrong]
        elif keyword:
            schema[keyword] = count
        if keyword and choose.flag(f"{path}.wrong-value", 0.2):
            wrong = {"minItems": valid[:-1], "maxItems": [*valid, item.valid]}.get(keyword, ["x"])
        return Sample(schema, valid, valid, wrong, self._nests(item), item.unusual)

    def _nests(self, *inner: Sample) -> bool:
        """Whether an inner value is ambiguous. Most formats write all that is nested as JSON."""
        return bool(self.format.markup.item) and any(each.ambiguous for each in inner)

    def _properties(self, path: str, depth: int, noun: str) -> dict[str, tuple[str, Sample]]:
        choose, found = self.choose, {}
        if choose.flag(f"{path}.no-{noun}s", 0.07):
            return {}
        chances = (0.85, 0.4, 0.15, 0.05) if noun == "arg" else (0.85, 0.3)
        for key, slot in zip(
            KEYS, choose.slots(f"{path}.{noun}", chances, Role.DETAIL), strict=False
        ):
            if kind := choose.pick(f"{slot}.key-name", parts()["keys"], 0.15):
                key = choose.one_of(f"{slot}.key-name.which", parts()["keys"][kind])
            elif (word := choose.word(f"{slot}.key-word")).isidentifier():
                key = word
            found[key] = slot, self._value(slot, depth + 1)
        return found or {KEYS[0]: ("", Sample({"type": "string"}, "Oslo", "Rome"))}

    def _object(self, path: str, depth: int, noun: str) -> Sample:
        choose, properties = self.choose, self._properties(path, depth, noun)
        optional = {
            key: choose.pick(f"{slot}.optional", ("given", "left-out"), 0.2) if slot else ""
            for key, (slot, _) in properties.items()
        }
        given = {key: own for key, (_, own) in properties.items() if optional[key] != "left-out"}
        schema: Json = {
            "type": "object",
            "properties": {key: own.schema for key, (_, own) in properties.items()},
            "required": [key for key in properties if not optional[key]],
            "additionalProperties": False,
        }
        valid = {key: own.valid for key, own in given.items()}
        second = {key: own.second for key, own in given.items()}
        broken = (valid | {k: own.wrong} for k, own in given.items() if own.wrong is not NONE)
        wrong = next(broken, NONE)
        inner = list(given.values())
        ambiguous = self._nests(*inner) if depth else any(each.ambiguous for each in inner)
        unusual = any(each.unusual for each in inner)
        shapes = ("open", "unlisted-key", "map", "reordered", "free-form", "recursive")
        shape = choose.pick(f"{path}.object", shapes, 0.2)
        if shape in ("open", "unlisted-key"):
            del schema["additionalProperties"]
        if shape in ("unlisted-key", "map"):
            valid = valid | {"extra": "more"}
            schema |= {"additionalProperties": {"type": "string"}} if shape == "map" else {}
        elif shape == "reordered":
            valid = dict(reversed(valid.items()))
        elif shape == "recursive":
            node: Json = {"type": "object", "additionalProperties": False}
            link = self._defined(node)
            node["properties"] = {"next": link}
            schema["properties"]["next"], valid = link, valid | {"next": {"next": {}}}
            ambiguous |= bool(self.format.markup.item)
        elif shape == "free-form":
            schema, ambiguous = {"type": "object"}, not depth or bool(self.format.markup.item)
        unusual |= shape in ("unlisted-key", "reordered", "free-form")
        if mistake := choose.pick(f"{path}.wrong-keys", ("missing", "extra"), 0.04):
            wrong = dict(list(valid.items())[:-1]) if mistake == "missing" else valid | {"zz": 1}
        return Sample(schema, valid, second, wrong, ambiguous, unusual)

    def _wrapped(self, inner: Sample, wrapper: str) -> Sample:
        schema, ambiguous = inner.schema, inner.ambiguous
        is_text = isinstance(inner.valid, str)
        if wrapper == "nullable" and isinstance(schema.get("type"), str):
            schema = schema | {"type": list(dict.fromkeys([schema["type"], "null"]))}
            if None not in schema.get("enum", [None]):
                schema["enum"] = [*schema["enum"], None]
        elif wrapper.startswith("anyOf"):
            branches = [schema, {"type": wrapper.removeprefix("anyOf-")}]
            schema = {"anyOf": branches if wrapper == "anyOf-null" else branches[::-1]}
            ambiguous |= wrapper == "anyOf-string" and not is_text
        elif wrapper == "oneOf" and not isinstance(inner.valid, bool):
            schema = {"oneOf": [schema, {"type": "boolean"}]}
        elif wrapper == "allOf":
            schema = {"allOf": [schema]}
        elif wrapper == "ref":
            schema = self._defined(schema)
        elif wrapper == "untyped":
            kept: Json = {key: schema[key] for key in ("enum", "const") if key in schema}
            schema, ambiguous = kept, not kept and (not is_text or _reads_as_json(inner.valid))
            nested = json_type(inner.valid) in ("object", "array")
            return replace(inner, schema=schema, ambiguous=ambiguous, unusual=nested)
        elif wrapper == "default":
            schema = schema | {"title": "A", "description": "What to use.", "default": inner.second}
        is_union = wrapper in ("nullable", "oneOf") or wrapper.startswith("anyOf")
        ambiguous |= is_union and is_text and _reads_as_json(inner.valid)
        return replace(inner, schema=schema, ambiguous=ambiguous)


def _reads_as_json(value: str) -> bool:
    """Whether a parser that tries JSON or Python first could take a string for something else."""
    try:
        json.loads(value.lower().replace("none", "null").replace("'", '"').strip() or "null")
    except ValueError:
        return bool(re.fullmatch(r"[\d\s_+.-]+", value))
    return True
