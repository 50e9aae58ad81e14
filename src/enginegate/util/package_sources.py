"""The package indexes, credentials and network settings that the user set for uv or pip.

The user's other uv settings are ignored: an override or a constraint would install a different
engine, which would then be cached under the name of the requested one.
"""

import configparser
import contextlib
import os
import re
import sys
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from enginegate.util.errors import UsageError

PYPI = "https://pypi.org/simple"
# uv's variables for sources, logins, the network and its own cache.
_KEPT = re.compile(
    r"UV_(INDEX_\w+_(USERNAME|PASSWORD)|INDEX_STRATEGY|KEYRING_PROVIDER|CREDENTIALS_DIR"
    r"|INSECURE_HOST|NATIVE_TLS|SYSTEM_CERTS|OFFLINE|HTTP_\w+|CONCURRENT_\w+|\w+_ENDPOINT_URL"
    r"|CACHE_DIR|NO_CACHE|LINK_MODE|LOCK_TIMEOUT)"
)
_KEPT_IN_FILES = {
    "index-strategy": "UV_INDEX_STRATEGY",
    "keyring-provider": "UV_KEYRING_PROVIDER",
    "allow-insecure-host": "UV_INSECURE_HOST",
    "native-tls": "UV_NATIVE_TLS",
    "system-certs": "UV_SYSTEM_CERTS",
    "offline": "UV_OFFLINE",
    "link-mode": "UV_LINK_MODE",
}


@dataclass(frozen=True)
class Index:
    url: str
    name: str | None = None
    """uv looks up the index's credentials by this name."""

    @staticmethod
    def parse(written: str) -> "Index":
        named = re.fullmatch(r"([\w.-]+)=(.+)", written)
        return Index(named[2].rstrip("/"), named[1]) if named else Index(written.rstrip("/"))

    def __str__(self) -> str:
        return f"{self.name}={self.url}" if self.name else self.url


def _config_folders() -> tuple[Path, list[Path]]:
    """Return the user's XDG config folder and the system-wide ones."""
    user = os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config"
    system = (os.environ.get("XDG_CONFIG_DIRS") or "/etc/xdg").split(os.pathsep)
    return Path(user), [Path(each) for each in system]


def pip_setting(name: str) -> str | None:
    if value := os.environ.get("PIP_" + name.upper().replace("-", "_")):
        return value
    named = os.environ.get("PIP_CONFIG_FILE", "")
    if named == os.devnull:
        return None
    user, system = _config_folders()
    files = [*(each / "pip/pip.conf" for each in system), Path("/etc/pip.conf")]
    if not Path(named).is_file():
        files += [Path.home() / ".pip/pip.conf", user / "pip/pip.conf"]
    found: dict[tuple[str, str], str] = {}
    for path in (*files, Path(sys.prefix) / "pip.conf", Path(named)):
        config = configparser.RawConfigParser()
        with contextlib.suppress(configparser.Error, UnicodeDecodeError):
            config.read(path, encoding="utf-8-sig")
        for section in config.sections():
            found |= {(section, key.replace("_", "-")): v for key, v in config.items(section)}
    return found.get(("install", name)) or found.get(("global", name))


def _read_uv_file(path: Path) -> dict[str, Any] | None:
    if not path.is_file():
        return None
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        if path.name == "pyproject.toml":
            return None  # uv ignores an invalid pyproject.toml too
        raise UsageError(f"{path}: {error}. Fix it, or set UV_NO_CONFIG=1.") from None
    own = table.get("tool", {}).get("uv") if path.name == "pyproject.toml" else table
    return None if own is None else own | own.get("pip", {})


def _uv_files() -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield the folder and settings of each uv config file, highest priority first."""
    user, system = _config_folders()
    if named := os.environ.get("UV_CONFIG_FILE"):
        groups = [[Path(named).absolute()]]
    elif os.environ.get("UV_NO_CONFIG", "0").lower() in ("", "0", "false"):
        upwards = (Path.cwd(), *Path.cwd().parents)
        groups = [
            [folder / name for folder in upwards for name in ("uv.toml", "pyproject.toml")],
            [user / "uv/uv.toml"],
            [folder / "uv/uv.toml" for folder in (*system, Path("/etc"))],
        ]
    else:
        groups = []
    for paths in groups:
        for path in paths:
            if (table := _read_uv_file(path)) is not None:
                yield path.parent, table
                break


def _place(folder: Path, written: str) -> str:
    return written.rstrip("/") if "://" in written else str(folder / written)


def _uv_indexes(*, default: bool) -> Iterator[Index]:
    variables = (
        ("UV_DEFAULT_INDEX", "UV_INDEX_URL") if default else ("UV_INDEX", "UV_EXTRA_INDEX_URL")
    )
    for variable in variables:
        yield from map(Index.parse, os.environ.get(variable, "").split())
    for folder, table in _uv_files():
        for entry in table.get("index", ()):
            wanted = entry.get("default", False) == default and not entry.get("explicit")
            if wanted and "url" in entry and entry.get("format") != "flat":
                yield Index(_place(folder, entry["url"]), entry.get("name"))
        plain = [table.get("index-url")] if default else table.get("extra-index-url", ())
        yield from (Index(_place(folder, url)) for url in plain if url)


def default_index() -> Index:
    return next(_uv_indexes(default=True), None) or Index.parse(pip_setting("index-url") or PYPI)


def _pip_extra_indexes() -> list[Index]:
    return [Index.parse(url) for url in (pip_setting("extra-index-url") or "").split()]


def extra_indexes() -> list[Index]:
    return list(dict.fromkeys(_uv_indexes(default=False))) or _pip_extra_indexes()


def find_links() -> list[str]:
    if chosen := os.environ.get("UV_FIND_LINKS"):
        return chosen.split(",")
    places = (pip_setting("find-links") or "").split()
    for folder, table in _uv_files():
        flat = (each["url"] for each in table.get("index", ()) if each.get("format") == "flat")
        places += [_place(folder, each) for each in (*table.get("find-links", ()), *flat)]
    # Drop missing folders: pip ignores them, but uv fails on them.
    return [place for place in places if "://" in place or Path(place).is_dir()]


def uv_settings() -> dict[str, str]:
    """Return the environment variables that configure uv, with its config files turned off."""
    settings = {"UV_HTTP_TIMEOUT": "180", "UV_INSECURE_HOST": pip_setting("trusted-host")}
    if extra_indexes() and extra_indexes() == _pip_extra_indexes():
        # pip chooses among all indexes, where uv would stop at the first that has the package.
        settings["UV_INDEX_STRATEGY"] = "unsafe-best-match"
    for folder, table in reversed(list(_uv_files())):
        for key in _KEPT_IN_FILES.keys() & table.keys():
            words = table[key] if isinstance(table[key], list) else [table[key]]
            settings[_KEPT_IN_FILES[key]] = " ".join(map(str, words)).lower()
        if "cache-dir" in table:
            settings["UV_CACHE_DIR"] = _place(folder, table["cache-dir"])
    settings |= {name: value for name, value in os.environ.items() if _KEPT.fullmatch(name)}
    settings |= {
        "UV_NO_CONFIG": "1",
        "UV_DEFAULT_INDEX": str(default_index()) if default_index().url != PYPI else None,
        "UV_INDEX": " ".join(map(str, extra_indexes())),
        "UV_FIND_LINKS": ",".join(find_links()),
        "SSL_CERT_FILE": certificates(),
    }
    return {name: value for name, value in settings.items() if value}


def certificates() -> str | None:
    return os.environ.get("SSL_CERT_FILE") or pip_setting("cert")
