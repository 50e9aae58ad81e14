"""What a commit changes about a server: its release, its pins and its flags."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from enginegate.config.deployment import NoServer, Serving, read_serving, split_name
from enginegate.config.from_serving import engine_of
from enginegate.config.pin import dependencies, pinned_engine, without_comments
from enginegate.engines import git
from enginegate.model.cell import DEFAULT_RECIPE
from enginegate.parsing.text import text_if_present
from enginegate.util.errors import UsageError

DEPLOYMENT_SUFFIXES = ("", ".yaml", ".yml", ".json", ".sh", ".bash")


class Revision(NamedTuple):
    engine: str
    pins: list[str]
    serving: Serving | None

    @property
    def settings(self) -> object:
        own = self.serving
        return self.engine, self.pins, own and (own.args, own.env, own.template)


@dataclass
class _FileAt:
    """A file at a commit, or on disk if `commit` is None."""

    file: Path
    commit: str | None
    serving: Serving | None = None
    error: UsageError | None = None
    beside: dict[Path, str] = field(default_factory=dict)
    """The other files that it names."""
    comparable: bool = True
    """False if one of those is not text, so that a change to it cannot be ruled out."""

    def __post_init__(self) -> None:
        self.name = f"{self.file} at {self.commit}" if self.commit else str(self.file)
        if (text := self._read(self.file)) is None:
            cure = (
                "git does not have it. Name the commit before the change with --since. "
                "In a workflow, check out with `fetch-depth: 2`."
            )
            raise UsageError(f"{self.name}: {cure if self.commit else 'there is no such file.'}")
        self.text = text

    def read_server(self, written: str) -> None:
        try:
            self.serving = read_serving(written, read=self._read)
        except NoServer:
            pass
        except UsageError as error:
            self.error = error

    def _read(self, path: Path) -> str | None:
        try:
            text = git.text_at(path, self.commit) if self.commit else text_if_present(path)
        except UsageError:
            self.comparable = False
            raise
        if text is not None and path != self.file:
            self.beside[path] = text.strip()
        return text

    def engine(self, given: str | None) -> str:
        named = self.serving and engine_of(self.serving)
        if named and not named.startswith("docker:"):
            return named
        try:
            return pinned_engine(self.text, self.name)
        except UsageError:
            # An image whose tag can move pins nothing.
            is_fixed = re.fullmatch(r"docker:.+:(?!(latest|nightly)$)[\w.-]+", named or "")
            if found := given or (is_fixed and named):
                return found
            raise

    def without_release(self, engine: str) -> list[str]:
        """Return the file's words, but for its comments, its release and its image's digest."""
        code = without_comments(self.text).replace(re.sub(r"^[a-z]+:", "", engine), "")
        return re.sub(r"@sha256:\w+", "", code).split()


def read_change(written: Path, since: str, engine: str | None) -> tuple[Revision, Revision, str]:
    """Return the file before and after the change, and a warning if its flags were not read."""
    file = Path(split_name(str(written))[0])
    old, new = sides = _FileAt(file, since), _FileAt(file, None)
    if file.suffix in DEPLOYMENT_SUFFIXES and "ockerfile" not in file.name:
        for side in sides:
            side.read_server(str(written))
    error = new.error or old.error
    try:
        engines = [side.engine(engine) for side in sides]
    except UsageError as unpinned:
        raise error or unpinned from None
    images = [side.serving and engine_of(side.serving) for side in sides]
    if engines[0] == engines[1] and all(images) and images[0] != images[1]:
        engines = list(map(str, images))  # two builds of one release
    same = old.without_release(engines[0]) == new.without_release(engines[1])
    if error and not (same and old.beside == new.beside and old.comparable and new.comparable):
        raise error
    known = not error and any(side.serving for side in sides)
    recipe = next((side.serving.recipe for side in sides if side.serving), DEFAULT_RECIPE)
    before, after = (
        Revision(
            own,
            dependencies(side.text),
            (side.serving or Serving([], {}, where=side.name, recipe=recipe)) if known else None,
        )
        for own, side in zip(engines, sides, strict=True)
    )
    return before, after, f"Its flags were not read, and so not tested: {error}" if error else ""
