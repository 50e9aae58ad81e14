"""The harness's end of `inside/launcher.py`: one warm process that forks an engine's servers."""

import contextlib
import json
import os
import select
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from enginegate.engines.environment import Environment
from enginegate.engines.tools import kill_group
from enginegate.errors import CouldNotRun, tail
from enginegate.files import PACKAGE, build_once, cache, digest_files, in_use
from enginegate.secrets import scrub

INSIDE = "enginegate_inside"
IMPORT_SECONDS = 900

# Nothing else is inherited: a stray VLLM_ variable would change a verdict and not be recorded.
INHERITED = ("PATH", "HOME", "USER", "LOGNAME", "LD_LIBRARY_PATH")
SETTINGS = {
    "VLLM_HOST_IP": "127.0.0.1",
    "VLLM_NO_USAGE_STATS": "1",
    "VLLM_WORKER_MULTIPROC_METHOD": "fork",
    "VLLM_LOGGING_COLOR": "0",
    "HF_HUB_OFFLINE": "1",
    "CUDA_VISIBLE_DEVICES": "",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
    "PYTHONUTF8": "1",
}


def plugin_folder() -> Path:
    """`inside/` as a distribution of its own, so that an engine sees none of our packages."""
    sources = list((PACKAGE / "inside").glob("*.py"))

    def build(folder: Path) -> None:
        (folder / INSIDE).mkdir()
        for source in sources:
            shutil.copy(source, folder / INSIDE)
        info = folder / f"{INSIDE}-1.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {INSIDE}\nVersion: 1\n")
        entry_point = f"[vllm.platform_plugins]\nenginegate = {INSIDE}:platform_plugin\n"
        (info / "entry_points.txt").write_text(entry_point)

    return build_once(cache("plugins", digest_files(sources)), build)


def variables(environment: Environment, env: Mapping[str, str], scratch: Path) -> dict[str, str]:
    paths = filter(None, [str(plugin_folder()), env.get("PYTHONPATH")])
    return {
        **{name: os.environ[name] for name in INHERITED if name in os.environ},
        **SETTINGS,
        "VLLM_CACHE_ROOT": str(environment.folder / "vllm-cache"),
        "TMPDIR": str(scratch),
        **env,
        "PYTHONPATH": os.pathsep.join(paths),
    }


class Launcher:
    def __init__(self, environment: Environment, env: Mapping[str, str]) -> None:
        self.env = dict(env)
        self._in_use = in_use()
        self.scratch = Path(tempfile.mkdtemp(prefix="enginegate-"))
        self._log = self.scratch / "launcher.log"
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(
                [environment.python, "-P", "-m", f"{INSIDE}.launcher", self.scratch],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=variables(environment, env, self.scratch),
                bufsize=0,
                start_new_session=True,
            )
        try:
            self.offers: dict[str, Any] = self._answer("The engine could not be imported")
        except BaseException:
            self.close()
            raise

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def fork(self, argv: Sequence[str], env: Mapping[str, str], log: Path) -> int:
        return int(self._ask({"argv": list(argv), "env": dict(env), "log": str(log)})["pid"])

    def reap(self, pid: int) -> int:
        return int(self._ask({"reap": pid})["exit"])

    def _ask(self, request: dict[str, Any]) -> dict[str, Any]:
        assert self._process.stdin
        with contextlib.suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
        return self._answer("The process that starts the engine's servers ended")

    def _answer(self, failure: str) -> dict[str, Any]:
        assert self._process.stdout
        line = b""
        while not line.endswith(b"\n"):
            ready, _, _ = select.select([self._process.stdout], [], [], IMPORT_SECONDS)
            if not ready or not (more := self._process.stdout.read(1 << 16)):
                log = scrub(self._log.read_text(errors="replace"), self.env)
                reason = tail(log, 1) if ready else f"no answer in {IMPORT_SECONDS} s"
                raise CouldNotRun(f"{failure}: {reason or 'it was killed'}", tail(log))
            line += more
        answer: dict[str, Any] = json.loads(line)
        return answer

    def close(self) -> None:
        if self.alive:
            kill_group(self._process.pid)
        with self._process:
            pass  # closes the pipes, which ends any server that is left, and waits
        shutil.rmtree(self.scratch, ignore_errors=True)
        self._in_use.close()
