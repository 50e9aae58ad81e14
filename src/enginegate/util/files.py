"""Cache and package paths, locks, and writes that leave no partial file after a kill."""

import contextlib
import fcntl
import functools
import hashlib
import os
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import IO

import filelock
import platformdirs

from enginegate.util.errors import UsageError
from enginegate.util.hashing import digest

PACKAGE = Path(__file__).parents[1]
CACHE_VARIABLE = "ENGINEGATE_CACHE"
COMPLETE = ".complete"


def bundled(name: str) -> Path:
    """Return the `suites` or `fixtures` folder, from the installed package or the checkout."""
    packaged = PACKAGE / "bundled" / name
    return packaged if packaged.is_dir() else PACKAGE.parents[1] / name


def cache(*parts: str) -> Path:
    root = os.environ.get(CACHE_VARIABLE) or platformdirs.user_cache_dir("enginegate")
    return Path(root).expanduser().absolute().joinpath(*parts)


def user_path(folder: Path, written: str) -> Path:
    """Resolve a path against `folder`, expanding `~`. An unknown `~name` is left as it is."""
    return folder / os.path.expanduser(written)  # noqa: PTH111


def protect(inputs: Iterable[Path], outputs: Iterable[Path], cure: str) -> None:
    """Raise `UsageError` if an output is one of the inputs, or a folder that contains one."""
    written = [path.resolve() for path in outputs]
    for path in inputs:
        if any(map(path.resolve().is_relative_to, written)):
            raise UsageError(f"{path}: is an input, and would be replaced. {cure}")


def digest_files(paths: Iterable[Path]) -> str:
    hashes = []
    for path in sorted(paths):
        with path.open("rb") as file:
            hashes.append((path.name, hashlib.file_digest(file, "sha256").hexdigest()))
    return digest(hashes)


@functools.cache
def harness_digest(but: tuple[str, ...] = ()) -> str:
    """Hash enginegate's code, suites and fixtures. A checkout and its wheel hash the same.

    The packages named in `but` are left out.
    """
    folders = (PACKAGE, bundled("suites"), bundled("fixtures"))
    found = {path for folder in folders for path in folder.rglob("*.*")}
    found -= {path for name in but for path in (PACKAGE / name).rglob("*.*")}
    sources = (path for path in found if path.suffix in (".py", ".json", ".yaml", ".jinja"))
    return digest(sorted(digest_files([path]) for path in sources))


@contextlib.contextmanager
def atomically(path: Path) -> Iterator[IO[bytes]]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{threading.get_native_id()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes | str) -> None:
    with atomically(path) as file:
        file.write(
            content.encode(errors="backslashreplace") if isinstance(content, str) else content
        )


@contextlib.contextmanager
def locked(folder: Path, on_wait: Callable[[], None] | None = None) -> Iterator[None]:
    """Lock `folder` against other processes. The OS releases the lock if its holder dies."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(folder.with_name(folder.name + ".lock"))
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        if on_wait:
            on_wait()
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def in_use(*, alone: bool = False) -> IO[bytes]:
    """Lock the whole cache until the returned file is closed.

    Runs share the lock. `clean` passes `alone`, which fails at once if anyone else has it.
    """
    cache().mkdir(parents=True, exist_ok=True)
    file = cache("in-use.lock").open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB if alone else fcntl.LOCK_SH)
    except BaseException:
        file.close()
        raise
    return file


def build_once(
    folder: Path,
    build: Callable[[Path], object],
    on_wait: Callable[[], None] | None = None,
    *,
    vital: Iterable[str] = (),
) -> Path:
    """Build a cache folder unless it is already complete, discarding any partial build.

    The folder is also rebuilt if one of the glob patterns in `vital` matches nothing in it.
    """
    patterns = (COMPLETE, *vital)

    def complete() -> bool:
        return all(any(path.exists() for path in folder.glob(each)) for each in patterns)

    if complete():
        return folder
    with locked(folder, on_wait):
        if not complete():
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            try:
                build(folder)
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            (folder / COMPLETE).touch()
    return folder
