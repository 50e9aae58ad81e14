"""What a user may write for an engine, and the one build that it names."""

import re
from pathlib import Path
from typing import Literal

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version
from pydantic import BaseModel, ConfigDict

from enginegate.engines import index
from enginegate.errors import CouldNotRun, UsageError
from enginegate.files import digest_files
from enginegate.secrets import scrub

_RELEASE = re.compile(r"(?:vllm==|v)?(\d+\.\d+)(\.\d+)?((?:rc|\.post)\d+)?", re.IGNORECASE)


class Source(BaseModel):
    model_config = ConfigDict(frozen=True)

    kind: Literal["release", "wheel"]
    location: str
    """A release number, or an absolute path."""
    version: str
    content: str = ""
    """A digest of a local build. A published release never changes, and needs none."""


def resolve(written: str, folder: Path) -> Source:
    """Paths are relative to `folder`. Only `latest` needs the network."""
    written = written.strip()
    if written == "latest":
        if not index.releases():
            raise CouldNotRun(f"The index at {scrub(index.url())} has no supported vLLM release.")
        written = str(index.releases()[-1])
    if release := _RELEASE.fullmatch(written):
        version = _supported(Version(f"{release[1]}{release[2] or '.0'}{release[3] or ''}"))
        return Source(kind="release", location=version, version=version)
    if written.endswith(".whl"):
        return _wheel((folder / Path(written).expanduser()).resolve())
    raise UsageError(
        f"{scrub(written)!r} is not an engine. Give a vLLM release such as 0.31.0, `latest`, "
        "or the path of a vLLM wheel."
    )


def _supported(version: Version) -> str:
    if version < index.OLDEST:
        raise UsageError(
            f"vLLM {version} is older than {index.OLDEST}, the oldest release that enginegate "
            "can run."
        )
    return str(version)


def _wheel(path: Path) -> Source:
    if not path.is_file():
        raise UsageError(f"{path}: there is no such wheel.")
    try:
        name, version, _, _ = parse_wheel_filename(path.name)
    except InvalidWheelFilename:
        raise UsageError(
            f"{path}: a wheel must keep its full name, such as "
            "vllm-0.31.0-cp38-abi3-manylinux_2_28_x86_64.whl."
        ) from None
    if name != "vllm":
        raise UsageError(f"{path}: is a wheel of {name}, not of vllm.")
    # A fork's wheel may carry any version number, so its age is not judged by that.
    content = digest_files([path])
    return Source(kind="wheel", location=str(path), version=str(version), content=content)


def confirm_published(source: Source) -> None:
    """Raise the list of real releases if this is none of them."""
    known = index.releases() if source.kind == "release" else []
    if known and Version(source.version) not in known:
        raise UsageError(
            f"There is no vLLM release {source.version}. "
            f"The supported ones are: {', '.join(map(str, known))}."
        )
