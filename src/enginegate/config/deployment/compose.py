"""The services of a Compose file."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from enginegate.config.deployment import commands, dotenv_file
from enginegate.config.deployment.kubernetes import inside
from enginegate.config.deployment.serving import Launch, Surroundings
from enginegate.parsing.config_model import as_list, as_text
from enginegate.parsing.document import Document


def launches(document: Document, around: Surroundings) -> Iterator[Launch]:
    text, name = around.files.text(".env") or "", str(around.files.folder / ".env")
    variables = dotenv_file.values(text, name, around.unknowns) | dict(os.environ)
    for name, service in document.data["services"].items():
        if isinstance(service, dict):
            own = replace(around, name=str(name), variable_style="compose")
            yield from _Service(document, str(name), own, variables).launches()


class _Service:
    def __init__(
        self, document: Document, name: str, around: Surroundings, variables: dict[str, str]
    ) -> None:
        self._whole, self._document = document.data, document.below("services", name)
        self._around, self._variables = around, variables
        self._keys = self._extended(name, [name])

    def _extended(self, name: str, seen: list[str]) -> dict[str, Any]:
        service = self._whole["services"][name]
        if not (parent := service.get("extends")):
            return dict(service)
        if isinstance(parent, dict) and "file" not in parent:
            parent = parent.get("service")
        if parent in seen or not isinstance(self._whole["services"].get(str(parent)), dict):
            cure = "Pipe in the output of `docker compose config`, with --from -."
            raise self._document.error(["extends"], f"this service is not in the file. {cure}")
        base = self._extended(parent, [*seen, parent])
        merged = {"environment": self._listed(base) | self._listed(service)}
        return dict(base | service | merged)

    def _expand(self, value: object, *place: str | int) -> str:
        where = self._document.locate(place)
        return dotenv_file.expand(
            str(as_text(value)), self._variables, where, self._around.unknowns
        )

    def _words(self, key: str) -> list[str]:
        part = self._keys.get(key) or []
        if isinstance(part, list):
            return [self._expand(word, key, number) for number, word in enumerate(part)]
        if not isinstance(part, str):
            raise self._document.error([key], f"{key} must be a command line, or a list of words.")
        try:
            return shlex.split(self._expand(part, key).replace("\\\n", " "))
        except ValueError as error:
            raise self._document.error([key], f"{error}. Check the quotes of {key}.") from None

    def _listed(self, service: dict[str, Any]) -> dict[str, Any]:
        listed = service.get("environment") or {}
        if isinstance(listed, list) and all(isinstance(each, str) for each in listed):
            return {n: v if equals else None for n, equals, v in (e.partition("=") for e in listed)}
        if not isinstance(listed, dict):
            message = "environment must be a list of variables, or a mapping."
            raise self._document.error(["environment"], message)
        return listed

    def _environment(self) -> dict[str, str]:
        env: dict[str, str] = {}
        for each in as_list(self._keys.get("env_file")):
            name = self._expand(each.get("path") if isinstance(each, dict) else each, "env_file")
            if (text := self._around.files.text(name)) is None:
                self._around = self._around.noting(f"Its variables in {name} could not be read.")
            env |= dotenv_file.values(text or "", name, self._around.unknowns)
        for name, value in self._listed(self._keys).items():
            if value is not None:
                env[str(name)] = self._expand(value, "environment", str(name))
            elif name in self._variables:
                env[name] = self._variables[name]
        return env

    def _mounts(self) -> Iterator[tuple[str, Path | str]]:
        for each in as_list(self._keys.get("volumes")):
            if isinstance(each, dict):
                each = f"{each.get('source')}:{each.get('target')}"
            outside, _, within = self._expand(each, "volumes").partition(":")
            yield within.partition(":")[0] or outside, Path(outside)
        for each in as_list(self._keys.get("configs")):
            each = each if isinstance(each, dict) else {"source": each}
            config = inside(self._whole, "configs", str(each.get("source")))
            config = config if isinstance(config, dict) else {}
            target = str(each.get("target") or f"/{each.get('source')}")
            if "content" in config:
                yield target, self._expand(config["content"], "configs")
            elif "file" in config:
                yield target, Path(self._expand(config["file"], "configs"))

    def launches(self) -> Iterator[Launch]:
        entrypoint, command, env = (
            self._words("entrypoint"),
            self._words("command"),
            self._environment(),
        )
        image = self._keys.get("image")
        own = replace(
            self._around,
            where=self._document.locate(["command" if command else "entrypoint"]),
            image=image and self._expand(image, "image"),
            env=env,
            files=self._around.files.mounting(dict(self._mounts())),
            flag_style="list" if isinstance(self._keys.get("command"), list) else "line",
        )
        return commands.in_container(entrypoint, command, own)
