import contextlib
import io
import subprocess
import sys
import threading
import time
from collections import defaultdict
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from commands import alive, wait_for
from packaging.version import Version

from enginegate import adapters
from enginegate.cli import cleaning
from enginegate.engines import environment, index, source
from enginegate.engines.forked import ForkedServer
from enginegate.util import files
from enginegate.util.errors import CouldNotRun, UsageError


@pytest.fixture
def published(monkeypatch):
    monkeypatch.setattr(index, "releases", lambda project: [Version("0.30.0"), Version("0.31.0")])


@pytest.mark.parametrize("written", ["0.31.0", "v0.31.0", "0.31", "vllm==0.31.0", "latest"])
def test_a_release_may_be_written_in_several_ways(published, written):
    assert source.resolve(written, Path()).version == "0.31.0"


@pytest.mark.parametrize(
    ("written", "message"),
    [("0.22.1", "older than 0.23.0"), ("newest", "is not an engine"), ("x.whl", "no such wheel")],
)
def test_what_is_no_engine_is_said_so(written, message):
    with pytest.raises(UsageError, match=message):
        source.resolve(written, Path())


def test_an_unknown_release_gets_the_list_of_real_ones(published):
    with pytest.raises(UsageError, match=r"no vLLM release 0.99.0.*0.30.0, 0.31.0"):
        source.confirm_published(source.resolve("0.99", Path()))


def test_a_wheel_is_known_by_its_content(write):
    name = "vllm-0.31.0+fork-py3-none-any.whl"
    first, moved, edited = (
        source.resolve(str(write(f"{folder}/{name}", content)), Path()).content
        for folder, content in (("a", "x"), ("b", "x"), ("a", "y"))
    )
    assert first == moved != edited


def test_gpu_requirements_and_extras_are_left_out():
    needs = ["torch==9", "nvidia-x[cu13]", "PyNvVideoCodec", "xgrammar", 'a; extra == "b"']
    assert environment.without_gpu(needs) == ["xgrammar"]


def test_uv_is_given_pips_index(monkeypatch):
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PIP_INDEX_URL", "http://127.0.0.1:9/simple/")
    assert index.uv_settings()["UV_DEFAULT_INDEX"] == "http://127.0.0.1:9/simple"


def test_flags_about_hardware_and_keys_never_reach_a_scripted_engine():
    given = ["-tp", "8", "--api_key=k", "--stream-interval", "2", "--port", "1", "--seed", "-1"]
    assert adapters.DEFAULT.command_line.exercised(given) == [
        "--stream-interval",
        "2",
        "--seed",
        "-1",
    ]
    assert adapters.DEFAULT.command_line.not_exercised(given) == ["-tp", "--api-key", "--port"]


def test_a_cache_folder_is_built_once_and_never_left_half_built(tmp_path):
    folder, builds = tmp_path / "built", []

    def fail(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with contextlib.suppress(KeyboardInterrupt):
        files.build_once(folder, fail)
    assert not folder.exists()

    folder.mkdir()
    (folder / "left by a kill").touch()

    def build(folder):
        time.sleep(0.2)
        builds.append(list(folder.iterdir()))

    threads = [threading.Thread(target=files.build_once, args=(folder, build)) for _ in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert builds == [[]]


def test_a_helper_program_ends_when_the_harness_is_killed():
    code = "from enginegate.engines import tools; tools.run(['sleep', '60'], doing='x')"
    with subprocess.Popen([sys.executable, "-c", code]) as harness:
        process = psutil.Process(harness.pid)
        wait_for(lambda: len(process.children(recursive=True)) == 2, 30)
        started = process.children(recursive=True)
        harness.kill()
    assert wait_for(lambda: not alive(started), 10)


def test_clean_removes_only_its_own_and_nothing_in_use(tmp_path, write, monkeypatch):
    monkeypatch.setenv(files.CACHE_VARIABLE, str(tmp_path))
    ours, theirs = write("engines/0.31.0-x/file", "x"), write("notes/file", "x")
    list(cleaning.clean(dry_run=True))
    with files.in_use(), pytest.raises(CouldNotRun, match="A run is using"):
        list(cleaning.clean(dry_run=False))
    assert ours.exists()
    list(cleaning.clean(dry_run=False))
    assert (ours.exists(), theirs.exists()) == (False, True)


def test_a_trace_line_that_is_finished_during_a_read_is_taken_whole(write):
    path = write("trace", '{"key": "a", "n": 1}\n{"key": "a", ')

    class Growing(io.FileIO):
        def read(self):
            seen = super().read()
            path.write_text('{"key": "a", "n": 1}\n{"key": "a", "n": 2}\n')
            return seen

    server = ForkedServer.__new__(ForkedServer)
    server._trace = SimpleNamespace(open=lambda mode: Growing(path))
    server._trace_taken, server._events = 0, defaultdict(list)
    server._trace_lock = threading.Lock()
    assert [server.take_events("a") for _ in range(2)] == [[{"n": 1}], [{"n": 2}]]
