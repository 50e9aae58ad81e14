"""What uv installs, with tiny wheels in place of vLLM's."""

import os
import sys
import zipfile

import pytest
from fake_server import FakeServer, Handler

from enginegate import adapters
from enginegate.engines import environment, index
from enginegate.model.source import release
from enginegate.util.errors import CouldNotRun


def wheel(folder, name, version, requires=()):
    folder.mkdir(parents=True, exist_ok=True)
    info = f"{name}-{version}.dist-info"
    facts = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {r}" for r in requires)]
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{name}/__init__.py", "")
        archive.writestr(f"{info}/METADATA", "\n".join(["Metadata-Version: 2.1", *facts]))
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nTag: py3-none-any")
        archive.writestr(f"{info}/RECORD", "")
    links = (f'<a href="{path.name}">{path.name}</a>' for path in folder.glob("*.whl"))
    (folder / "index.html").write_text("\n".join(links))


@pytest.fixture
def simple(tmp_path, monkeypatch):
    """An index on disk, and no settings but those that a test makes."""
    for name in [name for name in os.environ if name.startswith(("UV_", "PIP_", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ENGINEGATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PIP_INDEX_URL", (folder := tmp_path / "simple").as_uri())
    monkeypatch.chdir(tmp_path)
    for version in ("0.30.0", "0.31.0"):
        wheel(folder / "vllm", "vllm", version, ["xgrammar"])
    for version in ("0.1", "0.2"):
        wheel(folder / "xgrammar", "xgrammar", version)
    wheel(folder / "torch", "torch", adapters.DEFAULT.project.torch.partition("==")[2])
    index._published.cache_clear()
    yield folder
    index._published.cache_clear()


def installed():
    versions = environment.ensure(release("0.30.0")).versions()
    return versions["vllm"], versions["xgrammar"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", '[tool.uv]\noverride-dependencies = ["vllm==0.31.0"]'),
        ("uv.toml", 'constraint-dependencies = ["xgrammar==0.1"]'),
        (".config/uv/uv.toml", 'resolution = "lowest"'),
    ],
)
def test_no_file_of_the_users_changes_what_is_installed(simple, write, name, text):
    write(name, text)
    assert installed() == ("0.30.0", "0.2")


def test_no_variable_of_uvs_changes_what_is_installed(simple, write, monkeypatch):
    monkeypatch.setenv("UV_OVERRIDE", str(write("o.txt", "vllm==0.31.0\nxgrammar==0.1")))
    assert installed() == ("0.30.0", "0.2")


def test_a_local_build_does_not_stand_in_for_its_release(simple):
    wheel(simple / "vllm", "vllm", "0.30.0+fork", ["xgrammar"])
    assert installed() == ("0.30.0", "0.2")


def test_another_vllm_that_comes_with_a_dependency_is_never_cached(simple, tmp_path):
    wheel(simple / "xgrammar", "xgrammar", "0.3", ["vllm>=0.31"])
    with pytest.raises(CouldNotRun, match=r"Asked for vLLM 0\.30\.0, and 0\.31\.0 was installed"):
        installed()
    assert not [path for path in tmp_path.glob("cache/engines/*") if path.is_dir()]


def test_uvs_own_index_is_still_used(simple, write, monkeypatch):
    monkeypatch.setenv("PIP_INDEX_URL", (simple / "nothing").as_uri())
    write("uv.toml", f'[[index]]\nurl = "{simple.as_uri()}"\ndefault = true')
    assert installed() == ("0.30.0", "0.2")


@pytest.mark.parametrize("place", ["xdg/pip/pip.conf", "venv/pip.conf"])
def test_extra_indexes_are_merged_as_pip_does(simple, write, tmp_path, monkeypatch, place):
    wheel(tmp_path / "a/xgrammar", "xgrammar", "0.0.1")
    wheel(tmp_path / "b/xgrammar", "xgrammar", "0.4")
    wheel(tmp_path / "b/vllm", "vllm", "0.32.0")
    urls = "".join(f"\n    {(tmp_path / name).as_uri()}" for name in "ab")
    write(place, f"[global]\nextra-index-url ={urls}\n")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "xdg"))
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "venv"))
    assert installed() == ("0.30.0", "0.4")
    assert list(map(str, index.releases())) == ["0.30.0", "0.31.0", "0.32.0"]


def test_releases_are_listed_with_the_login_in_netrc(simple, write, monkeypatch):
    write(".netrc", "machine 127.0.0.1 login me password s3cret").chmod(0o600)

    def page(handler):
        known = handler.headers["Authorization"] == "Basic bWU6czNjcmV0"
        handler.reply(200 if known else 401, (simple / "vllm/index.html").read_text())

    monkeypatch.setattr(Handler, "do_GET", page)
    with FakeServer(None) as server:
        monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")
        assert list(map(str, index.releases())) == ["0.30.0", "0.31.0"]
