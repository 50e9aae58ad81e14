"""What a container that serves a model is given of this machine: mounts, and where they are."""

import os
from collections.abc import Iterator
from pathlib import Path

from enginegate.engines.builds import Build
from enginegate.model.cell import Cell
from enginegate.util.files import cache

HUB, HOME = "/enginegate/hub", "/enginegate/home"


def with_link_targets(path: Path) -> Iterator[Path]:
    """Yield a file or folder, and where its links lead, as a hub snapshot's do into `blobs`."""
    yield path
    for link in filter(Path.is_symlink, path.rglob("*")):
        target = Path(os.path.normpath(link.parent / link.readlink()))
        if target.exists() and not target.is_relative_to(path):
            yield target


def volumes(cell: Cell, build: Build) -> list[str]:
    from huggingface_hub import constants

    writable = {build.cache / "home": HOME}
    if cell.evidence != "echo":
        writable[Path(constants.HF_HUB_CACHE).expanduser()] = HUB
    for folder in writable:
        folder.mkdir(parents=True, exist_ok=True)
    model = cell.model
    named = [
        Path(each) for each in (model.weights, model.chat_template, model.parser_plugin) if each
    ]
    read = [each for path in named if path.is_absolute() for each in with_link_targets(path)]
    read += [cache("models")] * (cell.evidence == "echo")
    return [
        *(f"{folder}:{inside}" for folder, inside in writable.items()),
        *(f"{path}:{path}:ro" for path in dict.fromkeys(read)),
        *cell.engine.mounts,
    ]
