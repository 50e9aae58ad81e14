"""How a format writes a value: as JSON, or in a notation close to it."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from enginegate.model.cases import VERBATIM

PYTHON_LITERALS = {"true": "True", "false": "False", "null": "None"}


def is_verbatim(value: Any) -> bool:
    return isinstance(value, dict) and list(value) == [VERBATIM]


@dataclass(frozen=True, kw_only=True)
class Notation:
    """The defaults give JSON as chat templates write it."""

    escapes: Literal["json", "ascii", "python", "none"] = "json"
    """How strings are quoted. `ascii` is JSON with `\\u` escapes, and `none` uses `quote`."""
    quote: str = ""
    literals: dict[str, str] = field(default_factory=dict)
    """Other words for `true`, `false` and `null`."""
    bare_keys: bool = False
    comma: str = ", "
    colon: str = ": "
    indent: int = 0
    """Spaces for each level, with each item on its own line. 0: all on one line."""
    depth: int = 0
    """The level of indentation at which the value starts."""

    def spell(self, value: Any, level: int = 0) -> str:
        """A `$verbatim` part is left as it is."""
        if is_verbatim(value):
            return str(value[VERBATIM])
        if isinstance(value, dict):
            pairs = [
                f"{key if self.bare_keys else self.spell(key)}{self.colon}"
                + self.spell(item, level + 1)
                for key, item in value.items()
            ]
            return "{" + self._joined(pairs, level) + "}"
        if isinstance(value, list):
            return "[" + self._joined([self.spell(item, level + 1) for item in value], level) + "]"
        if not isinstance(value, str):
            return self.literals.get(text := json.dumps(value), text)
        if self.escapes == "none":
            return self.quote + value + self.quote
        if self.escapes == "python":
            return repr(value)
        return json.dumps(value, ensure_ascii=self.escapes == "ascii")

    def _joined(self, items: list[str], level: int) -> str:
        if not (self.indent and items):
            return self.comma.join(items)
        outer = "\n" + " " * self.indent * (self.depth + level)
        inner = outer + " " * self.indent
        return inner + (self.comma.rstrip() + inner).join(items) + outer


JSON = Notation()


def spell_json(value: Any) -> str:
    return JSON.spell(value)


def json_type(value: Any) -> str:
    if is_verbatim(value):
        return "array"
    words = {str: "string", bool: "boolean", dict: "object", list: "array", type(None): "null"}
    return words.get(type(value), "integer" if isinstance(value, int) else "number")


def types_in(value: Any) -> set[str]:
    """Return the JSON types of all that an object or an array holds, at any depth."""
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return {kind for item in items for kind in (json_type(item), *types_in(item))}
