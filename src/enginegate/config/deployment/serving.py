"""One server's settings, and what is needed while a deployment is being read."""

import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath

from enginegate.model.cell import DEFAULT_RECIPE
from enginegate.model.origin import FlagStyle, VariableStyle
from enginegate.parsing.unknown import Unknowns

ReadFile = Callable[[Path], str | None]
"""Returns a file's text, or None if there is no such file."""


@dataclass(frozen=True)
class Files:
    """The files that a command can name: this machine's, or those mounted in its container."""

    folder: Path
    read: ReadFile
    mounts: Mapping[str, Path | str] | None = None
    """For a container: each path inside it, with a path on this machine or a file's text."""
    current: str = ""
    """The working directory, if a script has changed it."""
    written: frozenset[str] = frozenset()
    """Files that a script writes, whose text is known only when it runs."""

    def mounting(self, mounts: Mapping[str, Path | str]) -> "Files":
        folder = self.folder / self.current if self.mounts is None else self.folder
        return Files(folder, self.read, mounts)

    def after(self, cd: str, written: frozenset[str]) -> "Files":
        moved = {posixpath.normpath(posixpath.join(self.current, name)) for name in written}
        current = posixpath.join(self.current, cd)
        return replace(self, current=current, written=self.written | moved)

    def text(self, name: str) -> str | None:
        if (name := posixpath.normpath(posixpath.join(self.current, name))) in self.written:
            return None
        if self.mounts is None:
            return self.read(self.folder / name)
        path = PurePosixPath(name)
        for inside in sorted(self.mounts, key=len, reverse=True):
            if isinstance(mounted := self.mounts[inside], str):
                if path == PurePosixPath(inside):
                    return mounted
            elif path.is_relative_to(inside):
                return self.read(self.folder / mounted / path.relative_to(inside))
        return None


@dataclass(frozen=True)
class Surroundings:
    """What surrounds a command."""

    files: Files
    unknowns: Unknowns
    where: str
    name: str = ""
    image: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    flag_style: FlagStyle = "line"
    variable_style: VariableStyle = "shell"
    notes: tuple[str, ...] = ()
    depth: int = 0

    def noting(self, *notes: str) -> "Surroundings":
        return replace(self, notes=(*self.notes, *notes))


@dataclass(frozen=True)
class Launch:
    """A command that starts a server. Its words may still hold unknown values."""

    args: list[str]
    around: Surroundings
    certain: bool = True
    """False if only the image's name suggests that this is a server."""
    recipe: str = DEFAULT_RECIPE


@dataclass(frozen=True)
class Serving:
    args: list[str]
    env: dict[str, str]
    image: str | None = None
    where: str = "--from"
    flag_style: FlagStyle = "line"
    variable_style: VariableStyle = "shell"
    template: str | None = None
    """The text of its chat template, if the deployment holds that."""
    unknown_values: tuple[str, ...] = ()
    """The flags and variables whose values the deployment does not give."""
    optional_flags: tuple[str, ...] = ()
    flag_places: dict[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    recipe: str = DEFAULT_RECIPE
