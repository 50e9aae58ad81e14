"""How a user serves today: a `vllm serve` line, a Compose file or a Kubernetes manifest."""

import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from enginegate.errors import UsageError
from enginegate.inputs.document import syntax_error
from enginegate.inputs.model import as_text
from enginegate.inputs.text import read_text

_PROGRAM = re.compile(r"(.*/)?vllm|vllm\.entrypoints\.\S+")
_VARIABLE = re.compile(r"([A-Z_][A-Z0-9_]*)=(.*)", re.DOTALL)


@dataclass(frozen=True)
class Serving:
    args: list[str]
    env: dict[str, str]
    image: str | None = None


def read_serving(written: str) -> Serving:
    """From a file, or from the command line itself."""
    is_line = " " in written and not (len(written) < 250 and Path(written).exists())
    where, text = ("--from", written) if is_line else (written, read_text(Path(written)))
    if is_line or not re.search(r"(?m)^\s*\"?(services|kind)\"?\s*:", text):
        lines = text.replace("\\\n", " ").splitlines()
        exported = [line.removeprefix("export ") for line in lines if line.startswith("export ")]
        found = [
            _from_words(_split(" ".join([*exported, line]), where))
            for line in lines
            if "vllm" in line
        ]
    else:
        try:
            documents = list(YAML(typ="safe", pure=True).load_all(text))
        except YAMLError as error:
            raise UsageError(syntax_error(Path(written), text, error)) from None
        found = [_from_container(each, where) for each in _containers(documents, 0)]
    if not (servings := [each for each in found if each]):
        raise UsageError(
            f"{where}: holds no `vllm serve` command, and no vLLM image with arguments."
        )
    if len(servings) > 1:
        raise UsageError(
            f"{where}: holds {len(servings)} vLLM servers. Give a file or a line with one."
        )
    return servings[0]


def _split(line: str, where: str) -> list[str]:
    try:
        return shlex.split(line, comments=True)
    except ValueError as error:
        raise UsageError(f"{where}: cannot split the command: {error}.") from None


def _from_words(words: list[str], image: str | None = None) -> Serving | None:
    named = [n for n, word in enumerate(words) if _PROGRAM.fullmatch(word)]
    start = next((n for n in named if "serve" in words[n:][:2] or "entrypoints" in words[n]), None)
    if start is None and image is None:  # `docker run ... IMAGE ARGUMENTS`
        start = next(
            (n for n, word in enumerate(words) if re.search(r"vllm-openai\S*$", word)), None
        )
        image = words[start] if start is not None and "run" in words[:start] else None
        if image is None:
            return None
    elif start is None and (not (words and "vllm" in str(image)) or 0 in named):
        return None
    before, args = (words[:start], words[start + 1 :]) if start is not None else ([], words)
    end = next((n for n, word in enumerate(args) if re.match(r"[|&;]|\d?>", word)), len(args))
    env = {found[1]: found[2] for found in map(_VARIABLE.fullmatch, before) if found}
    return Serving([word for word in args[:end] if word != "serve"], env, image)


def _containers(node: Any, depth: int) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict) and isinstance(node.get("image"), str):
        yield node
    elif isinstance(node, dict | list) and depth < 12:
        for child in node.values() if isinstance(node, dict) else node:
            yield from _containers(child, depth + 1)


def _from_container(container: dict[str, Any], where: str) -> Serving | None:
    words: list[str] = []
    for part in filter(None, (container.get(key) for key in ("entrypoint", "command", "args"))):
        words += _split(part, where) if isinstance(part, str) else [str(as_text(w)) for w in part]
    if "-c" in words[:2] and len(words) > 2:  # a shell, and its script
        words = _split(words[-1].replace("\\\n", " "), where)
    found = _from_words(words, container["image"])
    listed = container.get("environment") or container.get("env") or {}
    if isinstance(listed, list):
        pairs = (
            e.partition("=")[::2] if isinstance(e, str) else (e.get("name"), e.get("value"))
            for e in listed
        )
        listed = dict(pairs)
    env = {str(name): str(as_text(value)) for name, value in listed.items() if value is not None}
    return found and Serving(found.args, env | found.env, found.image)
