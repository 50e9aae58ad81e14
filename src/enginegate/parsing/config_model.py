"""The base model for user-written configuration, and the shorthand forms that it accepts."""

import shlex
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator
from pydantic_core import PydanticCustomError

from enginegate.util.errors import suggest


def wrong(message: str, *at: str | int) -> PydanticCustomError:
    """Make a validation error. `at` is its path, relative to the value being validated."""
    return PydanticCustomError("wrong", "{message}", {"message": message, "at": at})


def must_be_one_of(word: str, valid: Iterable[str], noun: str, *at: str | int) -> str:
    choices = list(valid)
    if word not in choices:
        raise wrong(f"unknown {noun} {word!r}. {suggest(word, choices)}", *at)
    return word


class ConfigModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, dict) and not data.keys() <= cls.model_fields.keys():
            known = [field.alias or name for name, field in cls.model_fields.items()]
            for key in data:
                must_be_one_of(key, known, "key", key)
        return data


class WrittenFloat(float):
    """A float that keeps its source text, since the release `0.30` is not the number 0.3."""

    text: str


def as_text(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, WrittenFloat):
        return value.text
    return str(value) if isinstance(value, int | float) else value


def as_list(value: Any) -> Any:
    if value is None:
        return []
    return value if isinstance(value, list | tuple) else [value]


def split_flags(line: str) -> list[str]:
    try:
        return shlex.split(line.replace("\\\n", " "))
    except ValueError as error:
        raise wrong(f"cannot split these flags: {error}. Quote them as in a shell.") from None


def _as_flags(value: Any) -> Any:
    if isinstance(value, str):
        return split_flags(value)
    words: list[Any] = []
    for item in as_list(value):
        flag_and_value = isinstance(item, str) and item.startswith("--") and " " in item
        if flag_and_value and "=" not in item.split(" ")[0]:
            flag, rest = item.split(" ", 1)
            words += [flag, rest.strip()] if rest.lstrip()[:1] in "{[" else split_flags(item)
        else:
            words.append(as_text(item))
    return words


Text = Annotated[str, BeforeValidator(as_text, json_schema_input_type=str | float | bool)]
Names = Annotated[
    tuple[Text, ...], BeforeValidator(as_list, json_schema_input_type=Text | list[Text])
]
Flags = Annotated[
    tuple[str, ...], BeforeValidator(_as_flags, json_schema_input_type=str | list[Text])
]
