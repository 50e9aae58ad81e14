"""The harness's end of `inside/launcher.py`: one warm process that forks an engine's servers."""

import contextlib
import json
import os
import select
import shutil
import subprocess
import tempfile
import threading
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from enginegate import adapters
from enginegate.adapters.base import EngineAdapter
from enginegate.adapters.launch_recipes import PORT
from enginegate.engines import containers
from enginegate.engines.builds import Build
from enginegate.inside import INSIDE, coverage, line_counters
from enginegate.util.errors import CouldNotRun, tail
from enginegate.util.files import PACKAGE, build_once, cache, digest_files, in_use
from enginegate.util.hashing import digest
from enginegate.util.process import kill_group
from enginegate.util.secrets import scrub

UNIMPORTED = "The engine could not be imported (if its cache is damaged, run `enginegate clean`)"
IMPORT_SECONDS = 900

# Nothing else is inherited: a stray variable could change a verdict, and would not be recorded.
INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "LD_LIBRARY_PATH")
SETTINGS = {
    "HF_HUB_OFFLINE": "1",
    "CUDA_VISIBLE_DEVICES": "",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
    "PYTHONUTF8": "1",
}


def plugin_folder(adapter: EngineAdapter = adapters.DEFAULT) -> Path:
    """Package `inside/` as its own distribution, so that an engine sees none of our packages."""
    sources = list((PACKAGE / "inside").rglob("*.py"))

    def build(folder: Path) -> None:
        shutil.copytree(
            PACKAGE / "inside", folder / INSIDE, ignore=shutil.ignore_patterns("*.pyc*")
        )
        info = folder / f"{INSIDE}-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {INSIDE}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(adapter.startup.entry_points)

    key = digest(digest_files(sources), adapter.startup.entry_points)
    return build_once(cache("plugins", key), build)


class Launcher:
    """Controls a launcher process through two named pipes, which also work into a container."""

    def __init__(self, build: Build, env: Mapping[str, str]) -> None:
        self.env, self.adapter = dict(env), build.adapter
        self._in_use, self._asking = in_use(), threading.Lock()
        self.scratch = Path(tempfile.mkdtemp(prefix="enginegate-"))
        (self.scratch / coverage.CHANGES).write_text(json.dumps(build.changes))
        if env.get(line_counters.COVERAGE_VARIABLE):
            pattern = "|".join(self.adapter.project.fuzzed.values())
            (self.scratch / line_counters.PATTERN).write_text(pattern)
        self._pipes = []
        for name in ("requests", "answers"):
            os.mkfifo(self.scratch / name)
            self._pipes.append(os.open(self.scratch / name, os.O_RDWR))
        self._plugin = plugin_folder(self.adapter)
        self._args = ["-m", f"{INSIDE}.launcher", self.adapter.project.package, str(self.scratch)]
        paths = [str(self._plugin), build.env.get("PYTHONPATH"), env.get("PYTHONPATH")]
        variables = {
            **self.adapter.startup.variables,
            **SETTINGS,
            "TMPDIR": str(self.scratch),
            **build.env,
            **env,
        }
        variables["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
        try:
            self._start(build, variables)
            self.capabilities: dict[str, Any] = self._answer(UNIMPORTED)
        except BaseException:
            self.close()
            raise

    def _start(self, build: Build, variables: dict[str, str]) -> None:
        raise NotImplementedError

    @property
    def alive(self) -> bool:
        raise NotImplementedError

    def _log(self) -> str:
        raise NotImplementedError

    def _end(self) -> None:
        raise NotImplementedError

    def listen_on(self, reserved: int) -> tuple[str, int, int]:
        """The host and port for a server, and the loopback port at which we then reach it."""
        return "127.0.0.1", reserved, reserved

    def executed(self) -> list[str]:
        """The fork's changed files that have run so far."""
        path = self.scratch / coverage.EXECUTED
        return sorted(set(path.read_text().split())) if path.exists() else []

    def ask(self, **request: Any) -> dict[str, Any]:
        with self._asking:
            os.write(self._pipes[0], json.dumps(request).encode() + b"\n")
            return self._answer("The process that starts the engine's servers ended")

    def _answer(self, failure: str) -> dict[str, Any]:
        line, deadline = b"", time.monotonic() + IMPORT_SECONDS
        while not line.endswith(b"\n"):
            if select.select(self._pipes[1:], [], [], 0.25)[0]:
                line += os.read(self._pipes[1], 1 << 16)
            elif not self.alive or time.monotonic() > deadline:
                log = scrub(self._log(), self.env)
                reason = f"no answer in {IMPORT_SECONDS} s" if self.alive else tail(log, 1)
                raise CouldNotRun(f"{failure}: {reason or 'it was killed'}", tail(log))
        answer: dict[str, Any] = json.loads(line)
        return answer

    def close(self) -> None:
        with contextlib.suppress(AttributeError):  # it may never have started
            self._end()
        while self._pipes:
            os.close(self._pipes.pop())  # which ends any server that is left
        shutil.rmtree(self.scratch, ignore_errors=True)
        self._in_use.close()


class LocalLauncher(Launcher):
    def _start(self, build: Build, variables: dict[str, str]) -> None:
        assert build.python
        inherited = {name: os.environ[name] for name in INHERITED if name in os.environ}
        with (self.scratch / "launcher.log").open("wb") as log:
            self._process = subprocess.Popen(
                [build.python, *self._args],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=inherited | {"PYTHONSAFEPATH": "1"} | variables,
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def _log(self) -> str:
        return (self.scratch / "launcher.log").read_text(errors="replace")

    def _end(self) -> None:
        if self.alive:
            kill_group(self._process.pid)
        self._process.wait()


class ContainerLauncher(Launcher):
    """An image's own engine, with the scripted model mounted into it. It needs no GPU."""

    def __init__(self, build: Build, env: Mapping[str, str], mounts: list[str]) -> None:
        self._mounts = mounts
        super().__init__(build, env)

    def _start(self, build: Build, variables: dict[str, str]) -> None:
        assert build.image
        cache("models").mkdir(exist_ok=True)
        writable = (self.scratch, build.cache)
        with containers.reporting("reading the image"):
            settings = containers.client().images.get(build.image).attrs["Config"].get("Env") or ()
        own_path = [each.partition("=")[2] for each in settings if each.startswith("PYTHONPATH=")]
        variables["PYTHONPATH"] = os.pathsep.join([variables["PYTHONPATH"], *own_path])
        self._container, self._port = containers.start(
            build.image,
            entrypoint=["python3", *self._args],
            environment={"HOME": str(self.scratch), "USER": "enginegate"} | variables,
            user=containers.current_user(),
            volumes=[
                *(f"{path}:{path}" for path in writable),
                *(f"{path}:{path}:ro" for path in (self._plugin, cache("models"))),
                *self._mounts,
            ],
            shm_size="1g",
        )

    @property
    def alive(self) -> bool:
        return bool(containers.state(self._container)["Running"])

    def _log(self) -> str:
        return containers.log(self._container)

    def _end(self) -> None:
        containers.remove(self._container)

    def listen_on(self, reserved: int) -> tuple[str, int, int]:
        return "0.0.0.0", PORT, self._port
