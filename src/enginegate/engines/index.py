"""Which releases of an engine the user's package indexes have."""

import contextlib
import functools
import os
import re
import ssl
from pathlib import Path
from urllib.parse import urlsplit

import requests
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version
from pypi_simple import ACCEPT_JSON_PREFERRED, ProjectPage, UnsupportedRepoVersionError

from enginegate import adapters
from enginegate.adapters.base import Project
from enginegate.util import package_sources
from enginegate.util.errors import CouldNotRun
from enginegate.util.package_sources import PYPI, Index, uv_settings
from enginegate.util.secrets import scrub

TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def url() -> str:
    return package_sources.default_index().url


def _login(index: Index) -> tuple[str, str] | None:
    """Return a named index's login from uv's variables. `requests` reads the URL and netrc."""
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", index.name or "").upper()
    login = os.environ.get(f"{prefix}_USERNAME", ""), os.environ.get(f"{prefix}_PASSWORD", "")
    return login if any(login) else None


def _wheels(index: Index, project: str, timeout: float) -> list[str]:
    """List the project's files on the index, or none if it is not there. May raise OSError."""
    if not index.url.startswith(("http://", "https://")):
        page = Path(urlsplit(index.url).path, project, "index.html")
        return (
            _file_names(ProjectPage.from_html(project, page.read_bytes())) if page.exists() else []
        )
    trusted = re.split(r"\s+", uv_settings().get("UV_INSECURE_HOST", ""))
    host = urlsplit(index.url).netloc.rpartition("@")[2]
    certificates = package_sources.certificates() or ssl.get_default_verify_paths().cafile or True
    reply = requests.get(
        f"{index.url}/{project}/",
        headers={"Accept": ACCEPT_JSON_PREFERRED},
        auth=_login(index),
        verify=False if {host, host.partition(":")[0]} & set(trusted) else certificates,
        timeout=timeout,
    )
    if reply.status_code == 404:
        return []
    reply.raise_for_status()
    try:
        return _file_names(ProjectPage.from_response(reply, project))
    except UnsupportedRepoVersionError as error:
        raise OSError(error) from None


def torch_cpu_index_answers() -> bool:
    try:
        return url() == PYPI and bool(_wheels(Index(TORCH_CPU_INDEX), "torch", timeout=4))
    except OSError:
        return False


def releases(project: Project = adapters.DEFAULT.project) -> list[Version]:
    """The supported releases that have a wheel, oldest first."""
    return [each for each in _published(project.package, project.title) if each >= project.oldest]


@functools.cache
def _published(package: str, title: str) -> list[Version]:
    names, default = [], package_sources.default_index()
    for index in (default, *package_sources.extra_indexes()):
        try:
            names += _wheels(index, package, timeout=30)
        except (OSError, ValueError) as error:
            # PyTorch's index answers 403 for a project that it lacks.
            if index == default or not isinstance(error, requests.HTTPError):
                raise CouldNotRun(
                    scrub(f"Cannot list {title}'s releases at {index.url}: {error}. ")
                    + "Check the network, or set PIP_INDEX_URL to an index that you can reach."
                ) from None
    versions = set()
    for filename in names:
        with contextlib.suppress(InvalidWheelFilename):
            versions.add(parse_wheel_filename(filename)[1])
    return sorted(v for v in versions if not v.is_prerelease and not v.local)


def _file_names(page: ProjectPage) -> list[str]:
    return [each.filename for each in page.packages if not each.is_yanked]
