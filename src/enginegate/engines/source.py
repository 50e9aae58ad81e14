"""Resolving the ENGINE that a user writes (a release, path, image or URL) to its source."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from enginegate import adapters
from enginegate.adapters.base import Project
from enginegate.engines import index
from enginegate.model.source import Source, release
from enginegate.util.errors import CouldNotRun, UsageError
from enginegate.util.files import digest_files, user_path
from enginegate.util.secrets import scrub

_EXAMPLES = " or ".join(f"{a.project.prefix}{a.project.oldest}" for a in adapters.ADAPTERS.values())


def recipe_of(written: str, folder: Path) -> str | None:
    """Return the recipe of the engine that an ENGINE names or holds, if that shows."""
    written = written.strip()
    path = user_path(folder, re.sub(r"^git\+file://(.*?)(@[^@]*)?$", r"\1", written))
    for recipe, adapter in adapters.ADAPTERS.items():
        project, package = adapter.project, adapter.project.package
        named = (
            rf"{package}(:|==).*|docker:(.*/)?{project.image}([:@].*)?|(.*/)?{package}-.*\.whl"
            rf"|(git\+|\w+://).*/{package}(\.git)?(@.*)?"
        )
        places = (Path(project.root, package), Path("lib/*/site-packages", package))
        files = (file for each in places for file in path.glob(f"{each}/__init__.py"))
        if re.fullmatch(named, written, re.IGNORECASE) or any(files):
            return recipe
    return None


def project_of(written: str, folder: Path) -> Project:
    return adapters.ADAPTERS.get(recipe_of(written, folder) or "", adapters.DEFAULT).project


def resolve(written: str, folder: Path, project: Project = adapters.DEFAULT.project) -> Source:
    """Parse an ENGINE. Paths are relative to `folder`, and only `latest` needs the network."""
    package = project.package
    written = re.sub(rf"(?i)^{package}:", "", written.strip())
    if written == "latest":
        if not (known := index.releases(project)):
            raise CouldNotRun(
                f"The index at {scrub(index.url())} has no supported {project.title} release."
            )
        return release(known[-1], project.prefix)
    number = rf"(?:{package}==|v)?(\d+\.\d+)(\.\d+)?((?:rc|\.post)\d+)?"
    if found := re.fullmatch(number, written, re.IGNORECASE):
        version = Version(f"{found[1]}{found[2] or '.0'}{found[3] or ''}")
        return release(_supported(version, project), project.prefix)
    if re.fullmatch(r"docker:\w\S*", written):
        return Source(kind="docker", location=written)
    if written.startswith("git+") or re.match(r"(https?|ssh)://\S+\.git(@\S+)?$", written):
        return Source(kind="git", location="git+" + written.removeprefix("git+"))
    if re.match(r"https?://", written):
        return _url(written)
    path = user_path(folder, written).resolve()
    if written.endswith(".whl"):
        return _wheel(path, package)
    if (path / "pyvenv.cfg").is_file() or (path / "conda-meta").is_dir():
        return Source(kind="venv", location=str(path))
    if (path / project.root / package / "__init__.py").is_file():
        return Source(kind="checkout", location=str(path))
    if written and path.is_dir():
        raise UsageError(f"{path}: holds neither {package}/__init__.py nor a virtual environment.")
    raise UsageError(
        f"{scrub(written)!r} is not an engine. Give a release such as {_EXAMPLES}, "
        "`latest`, the path of a wheel, checkout or virtual environment, git+URL@REF, "
        "docker:IMAGE, or the http:// URL of a server."
    )


def _supported(version: Version, project: Project) -> Version:
    if version < project.oldest:
        raise UsageError(
            f"{project.title} {version} is older than {project.oldest}, the oldest release that "
            "enginegate can run."
        )
    return version


def _url(written: str) -> Source:
    try:
        parts = urlsplit(written)
        _ = parts.port
    except ValueError as error:
        raise UsageError(f"{scrub(written)}: is not a URL: {error}.") from None
    if parts.username or parts.query or not parts.hostname:
        raise UsageError(
            "A server's URL is a host, a port and a path. Put its key in ENGINEGATE_API_KEY."
        )
    path = re.sub(r"(/v1/models|(/v1)?/chat/completions|/v1)$", "", parts.path.rstrip("/"))
    return Source(kind="url", location=f"{parts.scheme}://{parts.netloc}{path}")


def _wheel(path: Path, package: str) -> Source:
    if not path.is_file():
        raise UsageError(f"{path}: there is no such wheel.")
    try:
        name, version, _, _ = parse_wheel_filename(path.name)
    except InvalidWheelFilename:
        raise UsageError(
            f"{path}: a wheel must keep its full name, such as "
            f"{package}-0.31.0-cp38-abi3-manylinux_2_28_x86_64.whl."
        ) from None
    if name != package:
        raise UsageError(f"{path}: is a wheel of {name}, not of {package}.")
    # A fork's wheel may carry any version number, so its age is not judged by that.
    content = digest_files([path])
    return Source(kind="wheel", location=str(path), version=str(version), content=content)


def confirm_published(source: Source, project: Project = adapters.DEFAULT.project) -> None:
    """Raise an error that lists the supported releases if this release is not on the index."""
    known = index.releases(project) if source.kind == "release" else []
    if known and Version(source.version) not in known:
        raise UsageError(
            f"There is no {project.title} release {source.version}. "
            f"The supported ones are: {', '.join(map(str, known))}."
        )
