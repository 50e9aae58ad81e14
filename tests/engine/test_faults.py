"""Trouble with the machine is never a verdict."""

import errno
import os
import socket
from concurrent.futures import ThreadPoolExecutor
from uuid import uuid4

import forking
import pytest
from commands import ENGINEGATE, gate, run

from enginegate.judge.verdict import judge
from enginegate.store import run as store
from enginegate.util import files

pytestmark = pytest.mark.engine
SQUARE = ("--format", "hermes", "--suite", "enforcement", "--case", "required-strict-true")


def test_an_unreachable_index(tmp_path):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        own = {
            "UV_DEFAULT_INDEX": f"http://me:s3cret-1@127.0.0.1:{unanswered.getsockname()[1]}/simple",
            "UV_FIND_LINKS": str(tmp_path),
            "UV_HTTP_RETRIES": "0",
            "ENGINEGATE_CACHE": str(tmp_path / "cache"),
        }
        outcome = gate(tmp_path, "check", "0.31.0", *SQUARE, "-n", "1", env=os.environ | own)
    assert "Cannot list vLLM's releases" in outcome.expect(3).text
    assert "s3cret-1" not in outcome.text + str(outcome.summary)
    assert not [path for path in tmp_path.glob("cache/engines/*") if path.is_dir()]


def test_a_cached_folder_that_lost_a_vital_file_is_built_again(tmp_path):
    def build():
        return files.build_once(tmp_path / "x", lambda f: (f / "python").touch(), vital=["py*"])

    (build() / "python").unlink()
    assert (build() / "python").exists()


def test_two_runs_at_once_share_a_cache_that_neither_has_filled(tmp_path):
    unique = (*forking.CONSTRAIN_EVERYTHING[:2], f"{forking.CONSTRAIN_EVERYTHING[2]}  # {uuid4()}")
    patch = forking.patch(tmp_path / "new.patch", "0.30.0", unique)
    command = ("check", "0.30.0", "--patch", patch, *SQUARE, "--no-reasoning")
    with ThreadPoolExecutor() as both:
        first, second = both.map(lambda out: gate(tmp_path, *command, out=out), "ab")
    assert first.expect(0).summary["tables"] == second.expect(0).summary["tables"] != {}


def test_a_port_that_is_taken(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        outcome = run([*ENGINEGATE, "serve", "0.31.0", "--port", port], tmp_path)
    assert f"Cannot use port {port}" in outcome.expect(3).text


def test_a_release_whose_internals_have_moved(tmp_path):
    moved = ("vllm/v1/engine/output_processor.py", "RequestOutputCollector", "Renamed")
    fork = forking.patch(tmp_path / "moved.patch", "0.30.0", moved)
    outcome = gate(tmp_path, "check", "0.30.0", "--patch", fork, *SQUARE, "-n", "1").expect(3)
    assert "RequestOutputCollector" in outcome.summary["errors"][0]["cause"]
    assert outcome.findings() == {}


def test_a_disk_that_fills(tmp_path):
    program = f"""
from enginegate.runner import writer
from enginegate.cli import main
write = writer.write_atomically
def filling(path, content):
    if path.name == "00001.json.gz":
        raise OSError({errno.ENOSPC}, "No space left on device")
    write(path, content)
writer.write_atomically = filling
main()
"""
    command = [ENGINEGATE[0], "-c", program, "check", "0.31.0", *SQUARE, "-n", "1", "--out", "out"]
    assert "No space left on device" in run(command, tmp_path).expect(3).text
    judgement = judge(store.Run(tmp_path / "out"))
    assert (judgement.verdict, judgement.requests > 0) == ("error", True)
