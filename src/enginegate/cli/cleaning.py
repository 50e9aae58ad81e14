"""`clean`: show and free the cache."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from enginegate.engines import containers
from enginegate.util.errors import CouldNotRun
from enginegate.util.files import COMPLETE, cache, in_use

# Only these are removed, in case the cache has been pointed at a folder that holds other things.
PARTS = ("engines", "models", "plugins", "baselines", "trees", "repositories", "runtime", "corpus")


def clean(*, dry_run: bool, only_containers: bool = False) -> Iterator[str]:
    if not dry_run and (removed := containers.remove_orphans()):
        yield f"Removed {removed} containers that a killed run had left."
    if only_containers:
        return
    try:
        lock = contextlib.nullcontext() if dry_run else in_use(alone=True)
    except BlockingIOError:
        raise CouldNotRun(f"A run is using {cache()}. Clean when it has ended.") from None
    with lock:
        engines = sorted(path for path in cache("engines").glob("*") if path.is_dir())
        folders = [*engines, *(cache(part) for part in PARTS[1:] if cache(part).is_dir())]
        counted: set[int] = set()
        total = 0
        for folder in folders:
            total += (size := _size(folder, counted))
            yield f"{size / 1e6:>9,.0f} MB  {folder}"
            if not dry_run:
                for marker in (folder / COMPLETE, *folder.glob(f"*/{COMPLETE}")):
                    marker.unlink(missing_ok=True)  # first, so a half-deleted folder is not reused
                shutil.rmtree(folder, ignore_errors=True)
                if folder.exists():
                    yield f"Some of {folder} is left: a container wrote it as another user."
        yield f"{'Cached' if dry_run else 'Removed'}: {total / 1e6:,.0f} MB in {cache()}"
    if engines:
        yield "Engines share their files with uv's own cache. `uv cache clean` frees that."


def _size(folder: Path, counted: set[int]) -> int:
    """Return the folder's size in bytes, skipping hard-linked files already in `counted`."""
    size = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            stat = Path(parent, name).lstat()
            if stat.st_ino not in counted:
                counted.add(stat.st_ino)
                size += stat.st_size
    return size
