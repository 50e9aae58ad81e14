"""Finding the server in a command, behind any shell, wrapper or `docker run`."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from enginegate import adapters
from enginegate.config.deployment import dotenv_file
from enginegate.config.deployment.serving import Launch, Surroundings
from enginegate.model import flags
from enginegate.parsing.shell import DEEPEST, Script
from enginegate.parsing.shell_words import ShellScope

_SHELL = re.compile(r"(.*/)?(ba|da|z|a)?sh")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_ONLY_MENTION = re.compile(r"echo|printf|pkill|pgrep|grep|which|pip3?|chmod|cat|cp")
# Every other option of `docker run` takes a value.
_DOCKER_SWITCH = re.compile(
    r"-[ditPq]+|--(rm|init|detach|interactive|tty|privileged|read-only|publish-all|quiet|replace"
    r"|no-healthcheck|oom-kill-disable|sig-proxy)|-.+=.*|-[evp].+",
    re.DOTALL,
)


def in_script(text: str, around: Surroundings, arguments: Sequence[str] = ()) -> Iterator[Launch]:
    file, line, *_ = [*re.split(r":(?=\d+(?::\d+)?$)", around.where), "1"]
    scope = ShellScope(around.unknowns, file, int(line), arguments=list(arguments))
    if around.files.mounts is None:  # on this machine, a script can use the caller's variables
        scope.variables = {name: [value] for name, value in os.environ.items()}
    unread = []

    def sourced(name: str) -> str | None:
        own = around.files.mounts is not None or not Path(name).is_absolute()
        activates = name.endswith("bin/activate")
        text = around.files.text(name) if own and not activates else None
        if text is None and not activates:
            unread.append(f"It sources {name}, which could not be read.")
        return text

    for command in Script(scope, around.env, sourced).run(text).commands:
        files = around.files.after(command.folder, command.written)
        inner = replace(around.noting(*unread), env=command.env, where=command.where, files=files)
        yield from in_words(command.words, replace(inner, depth=around.depth + 1))


def in_words(words: Sequence[str], around: Surroundings) -> Iterator[Launch]:
    """Skip wrappers such as `exec env A=1 nohup`, up to the first program that is known."""
    if not words or around.depth > DEEPEST or _ONLY_MENTION.fullmatch(words[0]):
        return
    for number, word in enumerate(words):
        rest = list(words[number + 1 :])
        if assigned := _ASSIGNMENT.fullmatch(word):
            around = replace(around, env={**around.env, assigned[1]: assigned[2]})
        elif launch := _of_an_engine(word, rest, around):
            yield launch
            return
        elif _SHELL.fullmatch(word):
            yield from _in_shell(rest, around)
            return
        elif word.endswith(".sh") and (text := around.files.text(word)) is not None:
            yield from in_script(text, replace(around, where=word), rest)
            return
        elif Path(word).name in ("docker", "podman", "nerdctl") and "run" in rest[:2]:
            yield from _in_docker_run(rest[rest.index("run") + 1 :], around)
            return


def _of_an_engine(word: str, rest: list[str], around: Surroundings) -> Launch | None:
    for recipe, adapter in adapters.ADAPTERS.items():
        has_subcommand = rest[:1] == [adapter.command_line.subcommand]
        is_module = word.startswith(f"{adapter.project.package}.")
        if adapter.command_line.program.fullmatch(word) and (is_module or has_subcommand):
            return Launch(rest[has_subcommand:], around, recipe=recipe)
    return None


def _in_shell(words: list[str], around: Surroundings) -> Iterator[Launch]:
    inline = False
    while words and re.fullmatch(r"[-+][\w-]*", words[0]):
        inline |= bool(re.fullmatch(r"-[a-z]*c[a-z]*", words[0]))
        words = words[2 if re.fullmatch(r"[-+][a-z]*o", words[0]) else 1 :]
    if words and inline:  # the word after the script is its `$0`
        own = replace(around, flag_style=around.flag_style if words[2:] else "line")
        yield from in_script(words[0], own, words[2:])
    elif words and (text := around.files.text(words[0])) is not None:
        yield from in_script(text, replace(around, where=words[0], flag_style="line"), words[1:])


def in_container(
    entrypoint: Sequence[str], args: Sequence[str], around: Surroundings
) -> Iterator[Launch]:
    """With no entry point of its own, a container gives its arguments to that of its image."""
    if found := list(in_words([*entrypoint, *args], around)):
        yield from found
        return
    image = around.image or ""
    adapter = adapters.guessed(args, image)
    recipe, project = adapter.launch.name, adapter.project
    has_parser = flags.value(args, str(adapter.launch.parser_flag)) is not None
    own = list(args[list(args[:1]) == [adapter.command_line.subcommand] :])
    if entrypoint and has_parser:
        note = f"{entrypoint[-1]} could not be read. It is taken to pass its arguments on."
        yield Launch(own, around.noting(note), recipe=recipe)
    elif own and not entrypoint and not _SHELL.fullmatch(own[0]):
        # The default engine's image alone has the server as its entry point.
        named = adapter is adapters.DEFAULT and project.package in image
        official = named and project.image.rpartition("/")[2] in image
        if has_parser or named:
            yield Launch(own, around, certain=has_parser or official, recipe=recipe)


def _in_docker_run(words: list[str], around: Surroundings) -> Iterator[Launch]:
    env: dict[str, str] = {}
    mounts: dict[str, Path | str] = {}
    entrypoint = []
    while words and words[0].startswith("-"):
        taken = 1 if _DOCKER_SWITCH.fullmatch(words[0]) else 2
        option = re.fullmatch(r"(--[\w-]+|-\w)[= ]?(.*)", " ".join(words[:taken]), re.DOTALL)
        name, value = option.groups() if option else ("", "")
        words = words[taken:]
        if name in ("-e", "--env"):
            key, equals, given = value.partition("=")
            if equals or key in around.env or key in os.environ:
                env[key] = given if equals else {**os.environ, **around.env}[key]
        elif name == "--env-file":
            if (text := around.files.text(value)) is None:
                around = around.noting(f"Its variables in {value} could not be read.")
            env = dotenv_file.values(text or "", value) | env
        elif name in ("-v", "--volume") and ":" in value:
            mounts[value.split(":")[1]] = Path(value.split(":")[0])
        elif name == "--entrypoint":
            entrypoint = [value] * bool(value)
    if words:
        inside = replace(around, image=words[0], env=env, files=around.files.mounting(mounts))
        yield from in_container(entrypoint, words[1:], inside)
