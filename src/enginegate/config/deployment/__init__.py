"""Reading a server's settings from the file or the command line that deploys it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from enginegate import adapters
from enginegate.config.deployment import commands, compose, kubernetes, settling
from enginegate.config.deployment.serving import Files, Launch, ReadFile, Serving, Surroundings
from enginegate.config.pin import without_comments
from enginegate.model import flags
from enginegate.model.cell import DEFAULT_RECIPE
from enginegate.parsing.document import Document
from enginegate.parsing.text import read_standard_input, read_text, text_if_present
from enginegate.parsing.unknown import Unknowns
from enginegate.util.errors import UsageError, suggest

__all__ = ["NoServer", "Serving", "is_command_line", "read_serving", "split_name"]

_ALL = tuple(adapters.ADAPTERS.values())
# What follows any comments starts a mapping, a list or a document.
_YAML = re.compile(
    r"""(\s*#.*\n)*\s*(---|%YAML|\{\s*["}]|\[\s*\{|- |["']?[\w./-]+["']?\s*:(\s|$))"""
)


class NoServer(UsageError):
    """The file deploys no server."""


def is_command_line(written: str, base: Path = Path()) -> bool:
    may_be_a_path = len(written) < 250
    return " " in written and not (may_be_a_path and (base / split_name(written, base)[0]).exists())


def split_name(written: str, base: Path = Path()) -> tuple[str, str]:
    """Split `FILE#NAME`."""
    file, _, name = written.rpartition("#")
    return (file, name) if file and not (base / written).exists() else (written, "")


def read_serving(written: str, base: Path = Path(), read: ReadFile | None = None) -> Serving:
    """`written` is a command line, `-`, or a path. `#NAME` after it picks one of several servers.

    `read` replaces the disk, to read the files of an earlier commit.
    """
    if is_command_line(written, base):
        wanted, path, text = "", base / "--from", written
    else:
        written, wanted = split_name(written, base)
        path = base / ("standard input" if written == "-" else written)
        text = read_standard_input() if written == "-" else (read or read_text)(path) or ""
    around = Surroundings(Files(path.parent, read or text_if_present), Unknowns(), str(path))
    try:
        serving = settling.settle(_only(list(_launches(text, path, around)), path, wanted))
    except RecursionError:
        raise UsageError(f"{path}: is nested too deeply. Give the part with the server.") from None
    return replace(serving, flag_places=dict(_flag_places(serving, text, path)))


def _flag_places(serving: Serving, text: str, path: Path) -> Iterator[tuple[str, str]]:
    """Yield each flag with its own line, if it is written at or below the server's command."""
    file, _, first = serving.where.rpartition(":")
    if file != str(path) or not first.isdigit():
        return
    lines = list(enumerate(without_comments(text).replace("_", "-").split("\n"), 1))
    for flag in map(flags.name, flags.grouped(serving.args)):
        written = re.compile(rf"(?<![\w-]){re.escape(flag)}(?![\w-])")
        found = (number for number, line in lines[int(first) - 1 :] if written.search(line))
        if flag.startswith("-") and (number := next(found, None)):
            yield flag, f"{file}:{number}"


def _launches(text: str, path: Path, around: Surroundings) -> Iterator[Launch]:
    if not (path.suffix in (".yaml", ".yml", ".json") or _YAML.match(text)):
        yield from commands.in_script(text, around)
        return
    if template := re.search(r"\{\{[^}]*\.(Values|Release)\.", text):
        line = text.count("\n", 0, template.start()) + 1
        raise UsageError(
            f"{path}:{line}: is a Helm template. Pipe in `helm template`, with --from -."
        )
    documents, resources = Document.parse_all(text, path), []
    for document in documents:
        data = document.data
        if isinstance(kubernetes.inside(data, "services"), dict):
            yield from compose.launches(document, around)
        elif charted := [each for adapter in _ALL for each in adapter.chart_containers(data)]:
            for each in charted:
                own = replace(
                    around,
                    name=str(each.container.get("name", "")),
                    env=kubernetes.texts(each.env),
                    files=around.files.mounting(kubernetes.texts(each.files)),
                )
                yield from kubernetes.of_container(
                    each.container, document.below(*each.place), {}, own
                )
        elif _is_config_file(data):
            args, own = list(settling.config_flags(document)), replace(around, flag_style="config")
            yield Launch(args, own, recipe=adapters.guessed(args).launch.name)
        else:
            resources.append(document)
    yield from kubernetes.launches(resources, around)


def _is_config_file(data: object) -> bool:
    if not isinstance(data, dict) or data.keys() & {"kind", "image", "command", "args", "engines"}:
        return False
    names = ["--" + str(key).replace("_", "-") for key in data if not isinstance(data[key], dict)]
    lines = (adapter.command_line for adapter in _ALL)
    return any(n in line.select_format or line.only_parsed(n) for line in lines for n in names)


def _only(found: list[Launch], path: Path, wanted: str) -> Launch:
    found = [each for each in found if each.certain] or found
    if not found:
        programs = " or ".join(f"`{a.project.package} {a.command_line.subcommand}`" for a in _ALL)
        raise NoServer(
            f"{path}: holds no {programs} command, and no engine's image with arguments. "
            "Give a manifest, a Compose file, a shell script, Helm values or a config file."
        )
    names = [each.around.name or each.around.where.rpartition(":")[2] for each in found]
    if wanted:
        named = zip(found, names, strict=True)
        if not (found := [e for e, name in named if wanted in (name, *name.split("/"))]):
            raise UsageError(f"{path}: has no server named {wanted}. {suggest(wanted, names)}")
    elif len({each.recipe for each in found}) > 1:
        note = f"It has two engines. For another server, add # and one of: {', '.join(names)}."
        usual = (each for each in found if each.recipe == DEFAULT_RECIPE)
        found = [replace(each, around=each.around.noting(note)) for each in usual]

    def settings(launch: Launch) -> str:
        around = launch.around
        return around.unknowns.as_written(repr((launch.args, around.env, around.image)))

    if len(set(map(settings, found))) > 1:
        project = adapters.ADAPTERS[found[0].recipe].project
        raise UsageError(
            f"{path}: holds {len(found)} {project.title} servers. Choose one by its name or line, "
            f"as in {path.name}#{names[0]}. It has: {', '.join(names)}."
        )
    return found[0]
