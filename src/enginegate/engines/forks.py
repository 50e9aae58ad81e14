"""A fork's files as a cached tree, with nothing compiled, and how they differ from its release."""

import difflib
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from enginegate.engines import git, index
from enginegate.engines.environment import confirm_installed
from enginegate.util import process, progress
from enginegate.util.errors import CouldNotRun, UsageError
from enginegate.util.files import build_once, cache, digest_files
from enginegate.util.hashing import digest

_BINARIES = ("*.so", "*.cubin", "vllm-rs")
BINARIES = shutil.ignore_patterns(*_BINARIES)
NOT_SOURCE = shutil.ignore_patterns(*_BINARIES, "*.pyc", "__pycache__")
# Made or fetched when a wheel is built, so a checkout lacks them without differing.
GENERATED = re.compile(r"vllm/(_version\.py|vllm_flash_attn/|third_party/|grpc/\w+_pb2)")
COMPILED = re.compile(r"(csrc|cmake|rust)/|CMakeLists\.txt")


@dataclass(frozen=True)
class Tree:
    folder: Path
    """Holds `vllm/`."""
    version: str | None
    """The release that it says it comes from."""
    compiled_changes: tuple[str, ...] = ()


def sources(folder: Path) -> dict[str, Path]:
    """By their path below `folder`. Everything that is not compiled."""
    found = (path for path in (folder / "vllm").rglob("*") if path.is_file())
    return {
        str(path.relative_to(folder)): path
        for path in found
        if "__pycache__" not in path.parts and not NOT_SOURCE("", [path.name])
    }


def fingerprint(folder: Path) -> str:
    files = sources(folder)
    return digest(
        sorted(files), digest_files([*files.values(), *folder.glob("requirements/common.txt")])
    )


def stated_version(folder: Path) -> str | None:
    path = folder / "vllm" / "_version.py"
    found = re.search(r"""version = ['"]([^'"]+)""", path.read_text()) if path.exists() else None
    return found[1] if found else None


def base_release(version: str | None) -> str | None:
    """The release itself, or for a development version the last release before it."""
    try:
        parsed = Version(Version(version or "").public)
    except InvalidVersion:
        return None
    if not parsed.is_prerelease:
        return str(parsed) if parsed >= index.OLDEST else None
    return next((str(each) for each in reversed(index.releases()) if each < parsed), None)


def release_files(version: str) -> Path:
    def build(folder: Path) -> None:
        with progress.step(doing := f"fetching the sources of vLLM {version}"):
            options = ("--python", sys.executable, "--target", folder, "--only-binary", "vllm")
            process.uv("pip", "install", "--no-deps", *options, f"vllm==={version}", doing=doing)
        confirm_installed(folder, version)

    vital = [f"vllm-{version}.dist-info"]
    return build_once(cache("trees", f"release-{version}"), build, vital=vital)


def _copy(source: Path, target: Path, ignore: Callable[..., set[str]] = NOT_SOURCE) -> None:
    shutil.copytree(source / "vllm", target / "vllm", ignore=ignore)
    if (source / "requirements").is_dir():
        shutil.copytree(source / "requirements", target / "requirements")


def of_checkout(checkout: Path) -> Tree:
    """A copy, so that neither an edit in mid-run nor our bytecode reaches the other side."""
    folder = build_once(
        cache("trees", fingerprint(checkout)), lambda target: _copy(checkout, target)
    )
    tag = git.last_release_tag(checkout, "HEAD") if (checkout / ".git").exists() else None
    changed = git.changed_since(checkout, tag, None) if tag else []
    return Tree(folder, stated_version(folder) or tag, tuple(filter(COMPILED.match, changed)))


def of_commit(location: str) -> Tree:
    url, ref = git.split(location)
    repository = git.repository(url)
    commit = git.commit(repository, ref)
    folder = build_once(
        cache("trees", commit), lambda target: git.export(repository, commit, target)
    )
    tag = git.last_release_tag(repository, commit)
    changed = git.changed_since(repository, tag, commit) if tag else []
    return Tree(folder, stated_version(folder) or tag, tuple(filter(COMPILED.match, changed)))


def patched(tree: Tree, patches: Sequence[Path]) -> Tree:
    def build(folder: Path) -> None:
        # This tree is in our cache, so its bytecode is ours. Python redoes what a patch outdates.
        _copy(tree.folder, folder, BINARIES)
        for patch in patches:
            try:
                options = ("--include=vllm/*", "--ignore-whitespace")
                git.git(folder, "apply", *options, patch, doing=f"applying {patch}")
            except CouldNotRun as failure:
                raise UsageError(
                    f"{patch}: does not apply: {failure.log or failure.cause}\n"
                    "Make it with `git diff` at the top of a checkout of this engine."
                ) from None

    touched = []
    for patch in patches:
        names = re.findall(r"^\+\+\+ (?:[^/\s]+/)?(\S+)", patch.read_text(errors="replace"), re.M)
        if not any(name.startswith("vllm/") or COMPILED.match(name) for name in names):
            raise UsageError(f"{patch}: changes nothing of vLLM. Its paths must read b/vllm/...")
        touched += names
    key = digest(str(tree.folder), [digest_files([patch]) for patch in patches])
    folder = build_once(cache("trees", key), build)
    return Tree(folder, tree.version, (*tree.compiled_changes, *filter(COMPILED.match, touched)))


def differences(folder: Path, release: Path) -> dict[str, list[int]]:
    """For each file that differs, the fork's lines at which it does."""
    ours, theirs = sources(folder), sources(release)
    found: dict[str, list[int]] = {}
    for name in sorted(ours.keys() | theirs.keys()):
        new, old = (files[name].read_bytes() if name in files else b"" for files in (ours, theirs))
        if new != old and not GENERATED.match(name) and (name in ours or name.endswith(".py")):
            lines = (old.splitlines(), new.splitlines()) if name.endswith(".py") else ([], [])
            edits = difflib.SequenceMatcher(None, *lines).get_opcodes()
            changed = (range(j1, max(j2, j1 + 1)) for tag, _, _, j1, j2 in edits if tag != "equal")
            found[name] = [line + 1 for span in changed for line in span]
    return found
