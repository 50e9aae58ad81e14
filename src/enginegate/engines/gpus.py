"""Leasing GPUs by file lock, so that cells never share a card and large cells do not starve."""

import contextlib
import fcntl
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from enginegate.util import progress
from enginegate.util.errors import CouldNotRun

LOCKS_VARIABLE = "ENGINEGATE_GPU_LOCKS"
# A GPU using more memory is busy with another program, or still freeing the last cell's model.
IDLE_MIB = 1024
PATIENCE_SECONDS = 300.0
POLL_SECONDS = 1.0


def _query(what: str) -> list[list[str]]:
    command = ["nvidia-smi", what, "--format=csv,noheader,nounits"]
    try:
        listed = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True)
    except subprocess.SubprocessError as error:
        raise CouldNotRun("nvidia-smi failed. Check the NVIDIA driver.", str(error)) from None
    return [line.replace(" ", "").split(",") for line in listed.stdout.splitlines()]


def memory_used() -> dict[str, int]:
    """Return the MiB in use on each GPU that `CUDA_VISIBLE_DEVICES` allows, by UUID."""
    if not shutil.which("nvidia-smi"):
        return {}
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = [] if visible is None else visible.replace(" ", "").split(",")
    # nvidia-smi gives no memory for a MIG device. One that the user names is theirs to use.
    found = {name: 0 for name in names if name.startswith("MIG-")}
    for index, card, used in _query("--query-gpu=index,uuid,memory.used"):
        shortened = (name for name in names if name.startswith("GPU-") and card.startswith(name))
        if visible is None or index in names or any(shortened):
            found[card] = int(used) if used.isdigit() else _guess_memory(card)
    return found


def _guess_memory(card: str) -> int:
    """A card that shares the host's memory reports none, so any process on it makes it busy."""
    return (IDLE_MIB + 1) * ([card] in _query("--query-compute-apps=gpu_uuid"))


def require(count: int) -> None:
    if count and count > (present := len(memory_used())):
        raise CouldNotRun(
            f"This cell needs {count} GPU{'s' * (count > 1)}, and this machine shows {present}. "
            "Lower its parallelism, or set its GPUs to 0 if the image runs on a CPU."
        )


def _lock(name: str, *, wait: bool = False) -> int | None:
    """Take a lock that all users of the machine share. Return its descriptor, or None if taken."""
    folder = Path(os.environ.get(LOCKS_VARIABLE) or Path(tempfile.gettempdir(), "enginegate-gpus"))
    with contextlib.suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o1777)
    path = folder / name.replace("/", "-")  # an older form of MIG name has slashes
    descriptor = os.open(path, os.O_RDONLY | (0 if path.exists() else os.O_CREAT), 0o644)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


class Lease:
    def __init__(self, count: int) -> None:
        self._held: dict[str, int] = {}
        require(count)
        if not count:
            return
        # Whoever is first in the queue keeps each card that comes free, until it has enough.
        with progress.step(f"leasing {count} GPU{'s' * (count > 1)}"):
            queue = _lock("queue", wait=True)
            assert queue is not None
            try:
                self._collect(count)
            except BaseException:
                self.release()
                raise
            finally:
                os.close(queue)

    @property
    def cards(self) -> list[str]:
        return list(self._held)

    def _collect(self, count: int) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            cards, busy = memory_used(), 0
            for card, used in cards.items():
                if len(self._held) < count and card not in self._held and (lock := _lock(card)):
                    if used <= IDLE_MIB:
                        self._held[card] = lock
                    else:
                        os.close(lock)
                        busy += 1
            if len(self._held) == count:
                return
            if len(cards) - busy >= count:  # another cell of ours will finish
                deadline = time.monotonic() + PATIENCE_SECONDS
            if time.monotonic() > deadline:
                raise CouldNotRun(
                    f"This cell needs {count} of the {len(cards)} GPUs, and other programs kept "
                    f"{busy} of them in use for {PATIENCE_SECONDS:g} s."
                )
            time.sleep(POLL_SECONDS)

    def release(self) -> None:
        while self._held:
            os.close(self._held.popitem()[1])
