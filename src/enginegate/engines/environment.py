"""One virtual environment for each engine, built by uv and cached by content."""

import contextlib
import platform
import re
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from enginegate import progress
from enginegate.engines import index, tools
from enginegate.engines.source import Source, confirm_published
from enginegate.errors import CouldNotRun
from enginegate.files import build_once, cache, digest, in_use

# No kernel is ever loaded, so one torch serves every release, and uv shares its files.
TORCH = "torch==2.13.0"
GPU_ONLY = re.compile(
    r"torch(vision|audio|codec)?$|triton|flashinfer|tilelang|nvidia-|nvtx|pynvvideocodec"
    r"|fastsafetensors|instanttensor|quack|tokenspeed|humming|xformers"
)
REPORTED = ("vllm", "xgrammar", "transformers", "torch")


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
        """Of every package, since unpinned ones such as xgrammar change results."""
        return {name: each.version for name, each in sorted(self.installed().items())}


def ensure(source: Source, pins: Sequence[str] = ()) -> Environment:
    if sys.platform != "linux":
        raise CouldNotRun("vLLM's wheels run only on Linux. Use a Linux machine, VM or container.")
    python = (Path(sys.executable).resolve(), platform.python_version(), platform.machine())
    key = digest(source.version, source.content, sorted(pins), python, TORCH, GPU_ONLY.pattern)
    with in_use():
        folder = build_once(
            cache("engines", f"{source.version}-{key}"),
            lambda folder: _build(Environment(folder), source, pins),
            on_wait=lambda: progress.say(f"waiting for another run to build {source.version}"),
        )
    return Environment(folder)


def _build(environment: Environment, source: Source, pins: Sequence[str]) -> None:
    name = f"vLLM {source.version}"

    def install(*arguments: str | Path, doing: str) -> None:
        tools.uv("pip", "install", "--python", environment.python, *arguments, doing=doing)

    with progress.step(doing := f"fetching {name}"):
        tools.uv("venv", "--python", sys.executable, environment.folder / "venv", doing=doing)
        wanted = f"vllm=={source.version}" if source.kind == "release" else source.location
        try:
            install("--no-deps", "--only-binary", "vllm", wanted, doing=doing)
        except CouldNotRun:
            confirm_published(source)
            raise

    with progress.step(doing := f"installing what {name} needs (several GB the first time)"):
        torch = next((pin for pin in pins if Requirement(pin).name == "torch"), TORCH)
        if torch == TORCH:
            for where in _cpu_torch_places():
                with contextlib.suppress(CouldNotRun):
                    install("--no-deps", *where, f"{TORCH}+cpu", doing=doing)
                    break
        needed = [*without_gpu(environment.installed()["vllm"].requires or ()), torch, *pins]
        (environment.folder / "requirements.txt").write_text("\n".join(needed))
        (environment.folder / "pins.txt").write_text("\n".join(pins))
        # As overrides, the user's pins win over the release's own.
        overrides = ["--overrides", (environment.folder / "pins.txt").as_uri()] if pins else []
        install("-r", environment.folder / "requirements.txt", *overrides, doing=doing)


def _cpu_torch_places() -> Iterable[list[str]]:
    """PyPI's torch works without a GPU, but brings 3 GB of CUDA libraries with it."""
    if index.find_links():
        yield ["--no-index"]
    if index.torch_cpu_index_answers():
        yield ["--default-index", index.TORCH_CPU_INDEX]


def without_gpu(requirements: Iterable[str]) -> list[str]:
    parsed = map(Requirement, requirements)
    return [
        str(each)
        for each in parsed
        if not GPU_ONLY.match(canonicalize_name(each.name))
        and (each.marker is None or each.marker.evaluate({"extra": ""}))
    ]
