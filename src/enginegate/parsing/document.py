"""A YAML or JSON file, read so that every error can name its line and column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML, MappingNode, Node, SequenceNode
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.error import YAMLError

from enginegate.parsing.config_model import WrittenFloat
from enginegate.parsing.text import read_text
from enginegate.util.errors import UsageError, suggest

MOST_VALUES = 2_000_000
DEEPEST = 100
MOST_ERRORS = 10

M = TypeVar("M", bound=BaseModel)
Place = Sequence[str | int]


class _Constructor(SafeConstructor):
    def construct_object(self, node: Any, deep: bool = False) -> Any:
        try:
            return super().construct_object(node, deep)
        except (ValueError, LookupError, TypeError, AttributeError):
            kind = str(node.tag).rpartition(":")[2]
            problem = f"this cannot be read as `{kind}`"
            raise ConstructorError(None, None, problem, node.start_mark) from None

    def written_float(self, node: Any) -> WrittenFloat:
        number = WrittenFloat(self.construct_yaml_float(node))
        number.text = node.value
        return number


_Constructor.add_constructor("tag:yaml.org,2002:float", _Constructor.written_float)
# A date in a tool's arguments is a string, as it is in JSON.
_Constructor.add_constructor("tag:yaml.org,2002:timestamp", _Constructor.construct_yaml_str)


@dataclass(frozen=True)
class Document:
    path: Path
    data: Any
    root: Node
    prefix: tuple[str | int, ...] = ()

    @classmethod
    def read(cls, path: Path) -> "Document":
        documents = cls.read_all(path)
        if not documents:
            raise UsageError(f"{path}:1:1: the file is empty.")
        if len(documents) > 1:
            raise documents[1].error((), "a second document starts here. Remove the `---` above.")
        return documents[0]

    @classmethod
    def read_all(cls, path: Path) -> list["Document"]:
        """Read every document of a file, where `---` separates documents."""
        return cls.parse_all(read_text(path), path)

    @classmethod
    def parse_all(cls, text: str, path: Path) -> list["Document"]:
        yaml = YAML(typ="safe", pure=True)
        yaml.Constructor = _Constructor
        try:
            roots = list(yaml.compose_all(text))
            for root in roots:
                _measure(path, root, 0, {})
            return [cls(path, yaml.constructor.construct_document(root), root) for root in roots]
        except RecursionError:
            raise UsageError(f"{path}: is nested more than {DEEPEST} levels deep.") from None
        except YAMLError as error:
            raise UsageError(syntax_error(path, text, error)) from None

    def validate(self, model: type[M], data: Any = None) -> M:
        try:
            return model.model_validate(self.data if data is None else data)
        except ValidationError as invalid:
            lines = [self._explain(error) for error in invalid.errors()[:MOST_ERRORS]]
            raise UsageError("\n".join(dict.fromkeys(lines))) from None

    def below(self, *place: str | int) -> "Document":
        """Return this document with error locations taken as relative to `place`."""
        return Document(self.path, self.data, self.root, (*self.prefix, *place))

    def error(self, place: Place, message: str) -> UsageError:
        return UsageError(f"{self.locate(place)}: {message}")

    def _explain(self, error: ErrorDetails) -> str:
        context = error.get("ctx", {})
        place = (*error["loc"], *context.get("at", ()))
        name = next((part for part in reversed(place) if isinstance(part, str)), "the file")
        match error["type"]:
            case "wrong":
                message = error["msg"]
            case "missing":
                message = f"the key {name!r} is missing here. Add it."
            case "literal_error":
                valid = re.findall(r"'([^']*)'", context["expected"])
                message = f"{name} cannot be {error['input']!r}. {suggest(error['input'], valid)}"
            case "model_type" | "dict_type":
                message = f"{name} must be a mapping of `key: value` lines."
            case "tuple_type" | "list_type":
                message = f"{name} must be a list."
            case _:
                message = f"{name}: {error['msg']}."
        return f"{self.locate(place)}: {message}"

    def locate(self, place: Place) -> str:
        node, mark = self.root, self.root.start_mark
        for part in (*self.prefix, *place):
            if isinstance(node, SequenceNode) and isinstance(part, int) and part < len(node.value):
                node = node.value[part]
                mark = node.start_mark
            elif isinstance(node, MappingNode):
                for key, value in reversed(node.value):
                    if key.value == str(part):
                        node, mark = value, key.start_mark
                        break
        return f"{self.path}:{mark.line + 1}:{mark.column + 1}"


def _measure(path: Path, node: Node, depth: int, known: dict[int, int]) -> int:
    """Count the values a node has with aliases expanded, and reject too many or too deep."""
    if id(node) not in known:
        where = f"{path}:{node.start_mark.line + 1}:{node.start_mark.column + 1}"
        if depth > DEEPEST:
            raise UsageError(f"{where}: is nested more than {DEEPEST} levels deep, or in itself.")
        children = node.value if isinstance(node, SequenceNode) else []
        if isinstance(node, MappingNode):
            children = [part for pair in node.value for part in pair]
        known[id(node)] = 1 + sum(_measure(path, child, depth + 1, known) for child in children)
        if known[id(node)] > MOST_VALUES:
            raise UsageError(f"{where}: expands to over {MOST_VALUES:,} values. Use fewer aliases.")
    return known[id(node)]


def syntax_error(path: Path, text: str, error: YAMLError) -> str:
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        line = text.count("\n", 0, getattr(error, "position", 0)) + 1
        return f"{path}:{line}: holds a control character, which YAML forbids. Remove it."
    # The rest of this message would quote both values, and either may be a secret.
    problem = str(getattr(error, "problem", "")).split(" with value ")[0]
    cure = "Check the indentation, quotes and brackets here."
    if "\\t" in problem:
        cure = "Indent with spaces, not tabs."
    elif "cannot be read as" in problem:
        cure = "Correct the value, or put it in quotes with no tag."
    elif "duplicate" in problem:
        cure = "Keep one of the two."
    return f"{path}:{mark.line + 1}:{mark.column + 1}: not valid YAML: {problem}. {cure}"
