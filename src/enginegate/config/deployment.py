"""Reading a user's server settings from a command line, Compose file or Kubernetes manifest."""

import itertools
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from enginegate import adapters
from enginegate.parsing import shell
from enginegate.parsing.config_model import as_text
from enginegate.parsing.document import Document
from enginegate.parsing.text import read_text
from enginegate.util.errors import UsageError

_SHELL = re.compile(r"(.*/)?(ba|da|z|a)?sh")
_PROJECT, _PROGRAM = adapters.DEFAULT.project, adapters.DEFAULT.launch.program
_VARIABLE = re.compile(r"([A-Z_][A-Z0-9_]*)=(.*)", re.DOTALL)


@dataclass(frozen=True)
class Serving:
    args: list[str]
    env: dict[str, str]
    image: str | None = None


def read_serving(written: str) -> Serving:
    """Read one server's settings. `written` is a file path or the command line itself."""
    is_line = " " in written and not (len(written) < 250 and Path(written).exists())
    where, text = ("--from", written) if is_line else (written, read_text(Path(written)))
    if is_line or not re.search(r"(?m)^\s*\"?(services|kind)\"?\s*:", text):
        found = list(_from_script(text, where, {}))
    else:
        found = [
            serving
            for document in Document.read_all(Path(written))
            for place, container in _containers(document.data, ())
            for serving in _from_container(container, document.below(*place))
        ]
    if not found:
        raise UsageError(
            f"{where}: holds no `{' '.join(_PROGRAM)}` command, "
            f"and no {_PROJECT.title} image with arguments."
        )
    if len(found) > 1:
        raise UsageError(
            f"{where}: holds {len(found)} {_PROJECT.title} servers. Give a file or a line with one."
        )
    return found[0]


def _assignments(words: list[str]) -> dict[str, str]:
    return {found[1]: found[2] for found in map(_VARIABLE.fullmatch, words) if found}


def _from_script(script: str, where: str, given: Mapping[str, str]) -> Iterator[Serving]:
    known, exported = dict(given), set()
    for command in shell.commands(script):
        if not re.search(rf"{_PROJECT.package}|^\s*(export\s|\w+=)", command):
            continue
        words = shell.split(shell.expand(command, known), where)
        if words[0] == "export" or all(map(_VARIABLE.fullmatch, words)):
            known |= _assignments(words)
            exported |= {word.partition("=")[0] for word in words if words[0] == "export"}
        elif (inner := _script_of(words)) is not None:
            yield from _from_script(inner, where, known)
        elif serving := _from_words(words):
            env = {name: value for name, value in known.items() if name in exported}
            yield Serving(serving.args, env | serving.env, serving.image)


def _script_of(words: list[str]) -> str | None:
    """Return the script passed to `sh -c`, `bash -lc` or the like, or None."""
    if words and _SHELL.fullmatch(words[0]):
        for option, following in itertools.pairwise(words):
            if re.fullmatch(r"-[a-z]*c[a-z]*", option):
                return following
    return None


def _from_words(words: list[str], image: str | None = None) -> Serving | None:
    program, subcommand = adapters.DEFAULT.command_line.program, _PROGRAM[-1]
    named = [n for n, word in enumerate(words) if program.fullmatch(word)]
    modules = [n for n in named if words[n].startswith(f"{_PROJECT.package}.")]
    start = next((n for n in named if subcommand in words[n:][:2] or n in modules), None)
    if start is None and image is None:  # `docker run ... IMAGE ARGUMENTS`
        official = re.compile(rf"{_PROJECT.image.rpartition('/')[2]}\S*$")
        start = next((n for n, word in enumerate(words) if official.search(word)), None)
        image = words[start] if start is not None and "run" in words[:start] else None
        if image is None:
            return None
    elif start is None and (not (words and _PROJECT.package in str(image)) or 0 in named):
        return None
    before, args = (words[:start], words[start + 1 :]) if start is not None else ([], words)
    return Serving([word for word in args if word != subcommand], _assignments(before), image)


def _containers(
    node: Any, place: tuple[str | int, ...]
) -> Iterator[tuple[tuple[str | int, ...], dict[str, Any]]]:
    if isinstance(node, dict) and isinstance(node.get("image"), str):
        yield place, node
    elif isinstance(node, dict | list) and len(place) < 12:
        for key, child in node.items() if isinstance(node, dict) else enumerate(node):
            # Compose runs nothing under `x-`: such a block is there to be merged into services.
            if not str(key).startswith("x-"):
                yield from _containers(child, (*place, key))


def _environment(container: dict[str, Any], document: Document) -> dict[str, str]:
    key = "environment" if "environment" in container else "env"
    listed = container.get(key) or {}
    if isinstance(listed, list) and all(isinstance(each, str | dict) for each in listed):
        listed = dict(
            e.partition("=")[::2] if isinstance(e, str) else (str(e.get("name")), e.get("value"))
            for e in listed
        )
    if not isinstance(listed, dict):
        raise document.error([key], f"{key} must be a list of variables, or a mapping.")
    return {str(name): str(as_text(value)) for name, value in listed.items() if value is not None}


def _dotenv(path: Path) -> dict[str, str]:
    lines = shell.commands(read_text(path)) if path.is_file() else []
    return _assignments([word for line in lines for word in shell.split(line, str(path))])


def _from_container(container: dict[str, Any], document: Document) -> Iterator[Serving]:
    where, image = str(document.path), container["image"]
    env = _environment(container, document)
    is_compose = document.prefix[:1] == ("services",)
    outer = _dotenv(document.path.parent / ".env") if is_compose else env

    def expand(text: object) -> str:
        # In Compose, `$$` leaves a variable to the container's shell.
        return "$".join(shell.expand(part, outer) for part in str(as_text(text)).split("$$"))

    words: list[str] = []
    for key in ("entrypoint", "command", "args"):
        part = container.get(key) or []
        if not isinstance(part, str | list):
            raise document.error([key], f"{key} must be a command line, or a list of words.")
        words += shell.split(expand(part), where) if isinstance(part, str) else map(expand, part)
    env, image = {name: expand(value) for name, value in env.items()}, expand(image)
    script = _script_of(words)
    found = [_from_words(words, image)] if script is None else _from_script(script, where, env)
    yield from (Serving(each.args, env | each.env, image) for each in found if each)
