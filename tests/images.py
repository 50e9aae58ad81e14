"""Images that hold a real vLLM release, made with no registry.

An image has the system libraries, the release's own files and a `vllm` command. Python and the
release's dependencies, some 6 GB, are mounted from the machine with `MOUNTS`.
"""

import functools
import io
import re
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from enginegate.engines import containers, environment, forks, launcher
from enginegate.model import source
from enginegate.util.files import cache
from enginegate.util.hashing import digest

PYTHON = Path(sys.executable).resolve()
MOUNTS = [f"{folder}:{folder}:ro" for folder in (cache("engines"), sys.base_prefix)]
MOUNT_OPTIONS = [word for mount in MOUNTS for word in ("--mount", mount)]
LIBRARIES = r"lib(stdc\+\+|gcc_s|z|m|dl|rt|util|pthread|resolv|nss_files|gomp)\.so"
# Stands for the GPU worker of a real image, so that this one can be served a model without a GPU.
COMMAND = """#!/usr/local/bin/python3
import os, sys
os.environ.update(ENGINEGATE_REAL_WEIGHTS="1", VLLM_WORKER_MULTIPROC_METHOD="fork")
sys.path.append("/opt/cpu-worker")
from vllm.entrypoints.cli.main import main
main()
"""


def _libraries():
    extensions = Path(sys.base_prefix).glob("lib/python3*/lib-dynload/*.so")
    needed = subprocess.run(["ldd", PYTHON, "/bin/sh", *extensions], capture_output=True, text=True)
    paths = {Path(path) for path in re.findall(r"(/\S+) \(0x", needed.stdout)}
    system = next(path.parent for path in paths if path.name.startswith("libc.so"))
    paths |= {path for path in system.iterdir() if re.match(LIBRARIES, path.name)}
    return sorted(path for path in paths if not path.is_relative_to(sys.base_prefix))


def _add_text(archive, name, text):
    entry = tarfile.TarInfo(name)
    entry.size, entry.mode = len(text), 0o755
    archive.addfile(entry, io.BytesIO(text.encode()))


@functools.cache
def build(release):
    packages = environment.ensure(source.release(release)).site_packages
    worker = launcher.plugin_folder()
    name = f"enginegate-test:{release}-{digest(packages, worker, Path(__file__).read_text())[:6]}"
    if containers.client().images.list(name):
        return name
    with tempfile.NamedTemporaryFile(suffix=".tar") as file:
        with tarfile.open(fileobj=file, mode="w", dereference=True) as archive:
            for path in (*_libraries(), Path("/bin/sh")):
                archive.add(path)
            for inside, path in forks.sources(packages).items():
                archive.add(path, f"opt/vllm/{inside}")
            archive.add(worker, "opt/cpu-worker")
            _add_text(archive, "usr/local/bin/vllm", COMMAND)
            _add_text(archive, "etc/passwd", "root:x:0:0::/tmp:/bin/sh\n")
            link, tmp = tarfile.TarInfo("usr/local/bin/python3"), tarfile.TarInfo("tmp")
            link.type, link.linkname = tarfile.SYMTYPE, str(PYTHON)
            tmp.type, tmp.mode = tarfile.DIRTYPE, 0o1777
            archive.addfile(link)
            archive.addfile(tmp)
        file.flush()
        repository, _, tag = name.partition(":")
        settings = [f"ENV PYTHONPATH=/opt/vllm:{packages}", "ENV PATH=/usr/local/bin:/bin"]
        containers.client().api.import_image(file.name, repository, tag, changes=settings)
    return name
