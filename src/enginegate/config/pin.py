"""The release of an engine that a file pins."""

import re

from enginegate import adapters
from enginegate.adapters.base import Project
from enginegate.util.errors import UsageError

_VERSION = r"""["']?v?(\d+\.\d+(?:\.\d+)?(?:[a-z+][\w.+]*|\.[a-z][\w.+]*)?)(?![.*\d])"""
_NEXT_LINES = r".*\n(?:[ \t]+\w+:[ \t]*\S.*\n){0,3}?[ \t]+"
_PROJECTS = [adapter.project for adapter in adapters.ADAPTERS.values()]
_PREFIXES = "|".join(f"{each.package}[:-]" for each in _PROJECTS if each.prefix)
_BASELINE = rf"""^baseline:\s*(?:["']?(?:{_PREFIXES}))?{_VERSION}"""


def without_comments(text: str) -> str:
    return re.sub(r"(?m)(^|\s)#.*", r"\1", text)


def _package_pins(package: str) -> tuple[str, ...]:
    return (
        rf"(?<![\w.-]){package}(?:\[[^\]]*\])?\s*===?\s*{_VERSION}",  # requirements, pyproject.toml
        rf"^{package} = (?:{{.*version = )?{_VERSION}",  # Poetry
        rf"""name = "{package}"\s+version = {_VERSION}""",  # uv.lock, poetry.lock
    )


def _pins(package: str, image: str) -> tuple[str, ...]:
    return (
        *_package_pins(package),
        rf"{image}:{_VERSION}",  # a Dockerfile, Compose or Kubernetes
        rf"{image}(?![:\w-]){_NEXT_LINES}tag:\s*{_VERSION}",  # Helm values
        rf"\btag:\s*{_VERSION}{_NEXT_LINES}repository:.*{image}",
        rf"{package}_VERSION[\"']?\s*[:=]\s*{_VERSION}",
        _BASELINE,  # a matrix
    )


def _floating(image: str) -> str:
    """Return a regex for an image with no release in its tag, such as `:latest`.

    Such an image is unpinned even if the file also sets a version variable.
    """
    return (
        rf"""{image}(?::(?!v?\d+\.\d|[$"'{{])[\w.-]+|@sha256:\w+)"""
        rf"""|(?:(?<=FROM )|(?<=image: )){image}(?![:\w-])(?!{_NEXT_LINES}tag:)"""
    )


def pinned(text: str, name: str, project: Project = adapters.DEFAULT.project) -> str:
    """Return the release that a file's text pins. `name` is the file's name in errors."""
    code, image = without_comments(text), rf"{project.image}[\w-]*"
    found = {
        match[1]: code.count("\n", 0, match.start(1)) + 1
        for pin in _pins(project.package, image)
        for match in re.finditer(pin, code, re.IGNORECASE | re.MULTILINE)
    }
    if baseline := re.search(_BASELINE, code, re.MULTILINE):
        return baseline[1]  # a matrix names other releases too
    if floating := re.search(_floating(image), code):
        line = code.count("\n", 0, floating.start()) + 1
        raise UsageError(
            f"{name}:{line}: pins no release of {project.title}, since {floating[0]} can change. "
            f"Use a tag such as {project.image}:v0.31.0."
        )
    if not found:
        raise UsageError(
            f"{name}: pins no release of {project.title}. Give the file that has "
            f"{project.package}==X, {project.image}:vX or {project.package.upper()}_VERSION=X."
        )
    if len(found) > 1:
        listed = " and ".join(f"{version} (line {line})" for version, line in found.items())
        raise UsageError(f"{name}: pins {listed}. Give a file that pins one release.")
    return next(iter(found))


def pinned_engine(text: str, name: str) -> str:
    """Return the pinned release of any engine, as an ENGINE. The default engine comes first."""
    code = without_comments(text)

    def is_named(project: Project) -> bool:
        package = project.package
        if baseline := re.search(_BASELINE, code, re.MULTILINE):
            return package in baseline[0]
        required = rf"""(?<![\w.-]){package}(\s*[\[=<>~!]|_VERSION|"\s+version|$)"""
        return bool(re.search(f"(?im){required}|{project.image}", code))

    project = next(filter(is_named, _PROJECTS), adapters.DEFAULT.project)
    return project.prefix + pinned(text, name, project)


def dependencies(text: str, project: Project = adapters.DEFAULT.project) -> list[str]:
    """Return a lock file's versions of the packages that shape the engine's behaviour."""
    code = without_comments(text)
    if re.search(_BASELINE, code, re.MULTILINE):
        return []  # a matrix's pins belong to single engines
    found = (
        (name, re.search(pin, code, re.IGNORECASE | re.MULTILINE))
        for name in project.locked
        for pin in _package_pins(name)
    )
    return [f"{name}=={match[1]}" for name, match in found if match]
