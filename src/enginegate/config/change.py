"""What a commit changes about a server: its release, its pins and its flags."""

from pathlib import Path
from typing import NamedTuple

from enginegate.config.deployment import NoServer, Serving, read_serving
from enginegate.config.deployment.serving import ReadFile
from enginegate.config.from_serving import engine_of
from enginegate.config.pin import dependencies, pinned
from enginegate.engines import git
from enginegate.parsing.text import read_text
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


def read_change(file: Path, since: str, engine: str | None) -> tuple[Revision, Revision, str]:
    """Return the file before and after the change, and a warning if its flags were not read."""

    def earlier(path: Path) -> str | None:
        try:
            return git.text_at(path, since).removeprefix("\ufeff")
        except UsageError:
            return None

    texts, warning = (git.text_at(file, since), read_text(file)), ""
    try:
        servings = [_serving(file, earlier), _serving(file, None)]
    except UsageError as error:
        if texts[0] != texts[1] and len({_pinned_or_none(text) for text in texts}) == 1:
            raise
        servings, warning = [None, None], f"Its flags were not read: {error}"
    names = (f"{file} at {since}", str(file))
    before, after = (
        Revision(engine or _engine(text, name, serving), dependencies(text), serving)
        for text, name, serving in zip(texts, names, servings, strict=True)
    )
    return before, after, warning


def _pinned_or_none(text: str) -> str | None:
    try:
        return pinned(text, "")
    except UsageError:
        return None


def _serving(file: Path, read: ReadFile | None) -> Serving | None:
    if file.suffix not in DEPLOYMENT_SUFFIXES or "ockerfile" in file.name:
        return None
    try:
        return read_serving(str(file), read=read)
    except NoServer:
        return None


def _engine(text: str, name: str, serving: Serving | None) -> str:
    """An image whose tag can move pins nothing, and `pinned` says so."""
    named = serving and engine_of(serving)
    fixed = (
        named
        and not named.endswith((":latest", ":nightly"))
        and ":" in named.removeprefix("docker:")
    )
    if named and not named.startswith("docker:"):
        return named
    return _pinned_or_none(text) or (named if named and fixed else pinned(text, name))
