"""One virtual environment for each engine, built by uv and cached by content."""

import contextlib
import platform
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from enginegate import adapters
from enginegate.adapters.base import Project
from enginegate.engines import index
from enginegate.engines.source import confirm_published
from enginegate.model.source import Source
from enginegate.util import package_sources, process, progress
from enginegate.util.errors import CouldNotRun
from enginegate.util.files import build_once, cache, in_use
from enginegate.util.hashing import digest

# Raise this when environments that were built before can no longer be trusted.
BUILD_METHOD = 2


@dataclass(frozen=True)
class Environment:
    folder: Path

    @property
    def python(self) -> Path:
        return self.folder / "venv" / "bin" / "python"

    @property
    def site_packages(self) -> Path:
        return next(self.folder.glob("venv/lib/python*/site-packages"))

    def installed(self) -> dict[str, Distribution]:
        found = distributions(path=[str(self.site_packages)])
        return {canonicalize_name(each.name): each for each in found}

    def versions(self) -> dict[str, str]:
        """Return every package's version, since unpinned ones such as xgrammar affect results."""
        return {name: each.version for name, each in sorted(self.installed().items())}


def ensure(
    source: Source,
    pins: Sequence[str] = (),
    needs: Sequence[str] = (),
    project: Project = adapters.DEFAULT.project,
) -> Environment:
    """Return the engine's cached environment, building it if needed.

    `pins` fix versions. `needs` are a fork's requirements, which override its release's.
    """
    if sys.platform != "linux":
        raise CouldNotRun(
            f"{project.title}'s wheels run only on Linux. Use a Linux machine, VM or container."
        )
    python = (Path(sys.executable).resolve(), platform.python_version(), platform.machine())
    recipe = (
        BUILD_METHOD,
        python,
        project.torch,
        project.gpu_only.pattern,
        *project.built_for_torch,
        *project.undeclared,
    )
    key = digest(source.version, source.content, sorted(pins), recipe, *needs)
    with in_use():
        folder = build_once(
            cache("engines", f"{source.version}-{key}"),
            lambda folder: _build(Environment(folder), source, pins, needs, project),
            on_wait=lambda: progress.say(f"waiting for another run to build {source.version}"),
            vital=("venv/bin/python", f"venv/lib/*/site-packages/{project.package}/__init__.py"),
        )
    return Environment(folder)


def _build(
    environment: Environment,
    source: Source,
    pins: Sequence[str],
    needs: Sequence[str],
    project: Project,
) -> None:
    name, package = f"{project.title} {source.version}", project.package

    def install(*arguments: str | Path, doing: str) -> None:
        process.uv("pip", "install", "--python", environment.python, *arguments, doing=doing)

    with progress.step(doing := f"fetching {name}"):
        venv = environment.folder / "venv"
        process.uv("venv", "--no-project", "--python", sys.executable, venv, doing=doing)
        # `==` would also take a local build, such as 0.31.0+fork, and prefer it.
        wanted = f"{package}==={source.version}" if source.kind == "release" else source.location
        try:
            install("--no-deps", "--only-binary", package, wanted, doing=doing)
        except CouldNotRun:
            confirm_published(source, project)
            raise

    with progress.step(doing := f"installing what {name} needs (several GB the first time)"):
        of_torch = (project.torch, *project.built_for_torch)
        for where in _cpu_torch_places():
            with contextlib.suppress(CouldNotRun):
                install("--no-deps", *where, *(f"{each}+cpu" for each in of_torch), doing=doing)
                break
        required = without_gpu(environment.installed()[package].requires or (), project)
        optional = [line for line in required if package_of(line) in project.optional]
        needed = [line for line in required if line not in optional]
        needed += [*of_torch, *project.undeclared, *needs]
        # As overrides these win over the release's own, and a pin alone installs nothing new.
        fixed = {
            package_of(line): line
            for line in without_gpu([*needs, *pins], project)
            if package_of(line) != package
        }
        (environment.folder / "requirements.txt").write_text("\n".join(needed))
        (environment.folder / "pins.txt").write_text("\n".join(fixed.values()))
        overrides = ["--overrides", (environment.folder / "pins.txt").as_uri()] if fixed else []
        install("-r", environment.folder / "requirements.txt", *overrides, doing=doing)
        for line in optional:
            with contextlib.suppress(CouldNotRun):
                install(line, *overrides, doing=doing)
    confirm_installed(environment.site_packages, source.version, project)


def confirm_installed(
    folder: Path, version: str, project: Project = adapters.DEFAULT.project
) -> None:
    """Raise unless the folder holds exactly this version of the engine. Call before caching."""
    found = [each.version for each in distributions(name=project.package, path=[str(folder)])]
    if [Version(each) for each in found] != [Version(version)]:
        raise CouldNotRun(
            f"Asked for {project.title} {version}, and {' and '.join(found) or 'none'} was "
            "installed. Check your package index, and that no pin or requirement brings another "
            f"{project.title} with it."
        )


def package_of(requirement: str) -> str:
    return canonicalize_name(Requirement(requirement).name)


def unmet(requirements: Iterable[str], versions: Mapping[str, str]) -> list[str]:
    def met(line: str) -> bool:
        installed = versions.get(package_of(line))
        return installed is not None and Requirement(line).specifier.contains(installed, True)

    return [line for line in requirements if not met(line)]


def _cpu_torch_places() -> Iterable[list[str]]:
    """Yield uv options for finding a CPU-only torch, since PyPI's brings 3 GB of CUDA."""
    if package_sources.find_links():
        yield ["--no-index"]
    if index.torch_cpu_index_answers():
        yield ["--default-index", index.TORCH_CPU_INDEX]


def without_gpu(
    requirements: Iterable[str], project: Project = adapters.DEFAULT.project
) -> list[str]:
    parsed = map(Requirement, requirements)
    return [
        str(each)
        for each in parsed
        if not project.gpu_only.match(canonicalize_name(each.name))
        and (each.marker is None or each.marker.evaluate({"extra": ""}))
    ]
