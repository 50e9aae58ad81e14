"""The package index: which one the user has set, and which vLLM releases it has."""

import base64
import configparser
import contextlib
import functools
import json
import os
import re
import urllib.request
from pathlib import Path
from urllib.parse import unquote, urlsplit

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from enginegate.errors import CouldNotRun
from enginegate.secrets import scrub

PYPI = "https://pypi.org/simple"
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"
OLDEST = Version("0.23.0")


def pip_setting(name: str) -> str | None:
    if value := os.environ.get("PIP_" + name.upper().replace("-", "_")):
        return value
    home = Path.home()
    files = [Path("/etc/pip.conf"), home / ".pip/pip.conf", home / ".config/pip/pip.conf"]
    config = configparser.RawConfigParser()
    with contextlib.suppress(configparser.Error, UnicodeDecodeError):
        config.read([*files, os.environ.get("PIP_CONFIG_FILE", "")])
    return config.get("install", name, fallback=None) or config.get("global", name, fallback=None)


def url() -> str:
    chosen = os.environ.get("UV_DEFAULT_INDEX") or os.environ.get("UV_INDEX_URL")
    return (chosen or pip_setting("index-url") or PYPI).rstrip("/")


def find_links() -> list[str]:
    if chosen := os.environ.get("UV_FIND_LINKS"):
        return chosen.split(",")
    places = (pip_setting("find-links") or "").split()
    # pip passes over a folder that is missing; uv stops.
    return [place for place in places if "://" in place or Path(place).is_dir()]


def uv_settings() -> dict[str, str]:
    """uv does not read pip's settings, and a user behind a mirror has usually set only those."""
    settings = {
        "UV_DEFAULT_INDEX": url() if url() != PYPI else None,
        "UV_EXTRA_INDEX_URL": pip_setting("extra-index-url"),
        "UV_FIND_LINKS": ",".join(find_links()),
        "SSL_CERT_FILE": pip_setting("cert"),
        "UV_HTTP_TIMEOUT": "180",
    }
    return {name: value for name, value in settings.items() if value and name not in os.environ}


def _fetch(address: str, timeout: float) -> str:
    parts = urlsplit(address)
    headers = {"Accept": "application/vnd.pypi.simple.v1+json, text/html;q=0.1"}
    if parts.username:
        login = unquote(f"{parts.username}:{parts.password or ''}").encode()
        headers["Authorization"] = "Basic " + base64.b64encode(login).decode()
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    with urllib.request.urlopen(urllib.request.Request(bare, None, headers), None, timeout) as page:
        return str(page.read().decode())


def torch_cpu_index_answers() -> bool:
    try:
        return url() == PYPI and bool(_fetch(f"{TORCH_CPU_INDEX}/torch/", timeout=4))
    except OSError:
        return False


@functools.cache
def releases() -> list[Version]:
    """The supported releases that have a wheel, oldest first."""
    try:
        page = _fetch(f"{url()}/vllm/", timeout=30)
    except (OSError, ValueError) as error:
        raise CouldNotRun(
            scrub(f"Cannot list vLLM's releases at {url()}: {error}. ")
            + "Check the network, or set PIP_INDEX_URL to an index that you can reach."
        ) from None
    versions = set()
    for filename in _wheel_names(page):
        with contextlib.suppress(InvalidWheelFilename):
            versions.add(parse_wheel_filename(filename)[1])
    return sorted(v for v in versions if v >= OLDEST and not v.is_prerelease and not v.local)


def _wheel_names(page: str) -> list[str]:
    try:
        return [file["filename"] for file in json.loads(page)["files"] if not file.get("yanked")]
    except (ValueError, KeyError, TypeError):
        links = re.findall(r"<a\b([^>]*)>\s*([^<\s]+)", page)
        return [name for attributes, name in links if "data-yanked" not in attributes]
