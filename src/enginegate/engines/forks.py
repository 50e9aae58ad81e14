"""A fork's files as a cached tree, with nothing compiled, and how they differ from its release."""

import difflib
import re
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.version import InvalidVersion, Version

from enginegate import adapters
from enginegate.adapters.base import Project
from enginegate.engines import git, index
from enginegate.engines.environment import confirm_installed
from enginegate.util import process, progress
from enginegate.util.errors import CouldNotRun, UsageError
from enginegate.util.files import build_once, cache, digest_files, write_atomically
from enginegate.util.hashing import digest


@dataclass(frozen=True)
class Tree:
    folder: Path
    """The folder that contains the engine's package."""
    version: str | None
    """The version that the fork declares, or that of its last release tag."""
    compiled_changes: tuple[str, ...] = ()


def not_source(project: Project) -> Callable[..., set[str]]:
    return shutil.ignore_patterns(*project.binaries, "*.pyc", "__pycache__")


def sources(folder: Path, project: Project = adapters.DEFAULT.project) -> dict[str, Path]:
    """Return the package's files, except compiled ones, by their path relative to `folder`."""
    ignored = not_source(project)
    found = (path for path in (folder / project.package).rglob("*") if path.is_file())
    return {
        str(path.relative_to(folder)): path
        for path in found
        if "__pycache__" not in path.parts and not ignored("", [path.name])
    }


def fingerprint(folder: Path, project: Project = adapters.DEFAULT.project) -> str:
    files = sources(folder, project)
    return digest(
        sorted(files), digest_files([*files.values(), *folder.glob(project.requirements_file)])
    )


def stated_version(folder: Path, project: Project = adapters.DEFAULT.project) -> str | None:
    path = folder / project.version_file
    found = re.search(r"""version = ['"]([^'"]+)""", path.read_text()) if path.exists() else None
    return found[1] if found else None


def base_release(version: str | None, project: Project = adapters.DEFAULT.project) -> str | None:
    """Return the version's release, or for a development version the last release before it."""
    try:
        parsed = Version(Version(version or "").public)
    except InvalidVersion:
        return None
    if not parsed.is_prerelease:
        return str(parsed) if parsed >= project.oldest else None
    return next((str(each) for each in reversed(index.releases(project)) if each < parsed), None)


def release_files(version: str, project: Project = adapters.DEFAULT.project) -> Path:
    package = project.package

    def build(folder: Path) -> None:
        with progress.step(doing := f"fetching the sources of {project.title} {version}"):
            options = ("--python", sys.executable, "--target", folder, "--only-binary", package)
            process.uv(
                "pip", "install", "--no-deps", *options, f"{package}==={version}", doing=doing
            )
        confirm_installed(folder, version, project)

    vital = [f"{package}-{version}.dist-info"]
    return build_once(
        cache("trees", f"release-{project.prefix.replace(':', '-')}{version}"), build, vital=vital
    )


def _copy(source: Path, target: Path, project: Project, ignore: Callable[..., set[str]]) -> None:
    shutil.copytree(source / project.package, target / project.package, ignore=ignore)
    if (requirements := source / project.requirements_file).is_file():
        write_atomically(target / project.requirements_file, requirements.read_bytes())


def of_checkout(checkout: Path, project: Project = adapters.DEFAULT.project) -> Tree:
    """Copy a checkout to the cache, so that edits do not affect the run and it stays clean."""
    root = checkout / project.root
    folder = build_once(
        cache("trees", fingerprint(root, project)),
        lambda target: _copy(root, target, project, not_source(project)),
    )
    tag = git.last_release_tag(checkout, "HEAD") if (checkout / ".git").exists() else None
    changed = git.changed_since(checkout, tag, None) if tag else []
    return Tree(
        folder,
        stated_version(folder, project) or tag,
        tuple(filter(project.compiled.match, changed)),
    )


def of_commit(location: str, project: Project = adapters.DEFAULT.project) -> Tree:
    url, ref = git.split(location)
    repository = git.repository(url)
    commit = git.commit(repository, ref)
    folder = build_once(
        cache("trees", commit), lambda target: git.export(repository, commit, target, project)
    )
    folder /= project.root
    tag = git.last_release_tag(repository, commit)
    changed = git.changed_since(repository, tag, commit) if tag else []
    return Tree(
        folder,
        stated_version(folder, project) or tag,
        tuple(filter(project.compiled.match, changed)),
    )


def _changed_files(patch: Path) -> list[str]:
    return re.findall(r"^\+\+\+ (?:[^/\s]+/)?(\S+)", patch.read_text(errors="replace"), re.M)


def patched(
    tree: Tree, patches: Sequence[Path], project: Project = adapters.DEFAULT.project
) -> Tree:
    in_checkout = f"{Path(project.root, project.package)}/"
    names = {patch: _changed_files(patch) for patch in patches}
    for patch, own in names.items():
        if not any(
            name.startswith((in_checkout, f"{project.package}/")) or project.compiled.match(name)
            for name in own
        ):
            raise UsageError(
                f"{patch}: changes nothing of {project.title}. "
                f"Its paths must read b/{in_checkout}..."
            )

    def build(folder: Path) -> None:
        # The cached tree's bytecode is safe to copy, since Python recompiles patched files.
        # Skip the temporary `.pyc.*` files that another run may be writing.
        ignored = shutil.ignore_patterns(*project.binaries, "*.pyc.*")
        _copy(tree.folder, folder / project.root, project, ignored)
        for patch, own in names.items():
            # A patch may also have been made in an installed package, which has no such root.
            at_top = any(name.startswith(in_checkout) for name in own)
            where, package = (
                (folder, in_checkout) if at_top else (folder / project.root, f"{project.package}/")
            )
            try:
                options = (f"--include={package}*", "--ignore-whitespace")
                git.git(where, "apply", *options, patch, doing=f"applying {patch}")
            except CouldNotRun as failure:
                raise UsageError(
                    f"{patch}: does not apply: {failure.log or failure.cause}\n"
                    "Make it with `git diff` at the top of a checkout of this engine."
                ) from None

    touched = [name for own in names.values() for name in own]
    key = digest(str(tree.folder), [digest_files([patch]) for patch in patches])
    folder = build_once(cache("trees", key), build) / project.root
    return Tree(
        folder, tree.version, (*tree.compiled_changes, *filter(project.compiled.match, touched))
    )


def differences(
    folder: Path, release: Path, project: Project = adapters.DEFAULT.project
) -> dict[str, list[int]]:
    """Map each file that differs from the release to its changed line numbers in the fork."""
    ours, theirs = sources(folder, project), sources(release, project)
    found: dict[str, list[int]] = {}
    for name in sorted(ours.keys() | theirs.keys()):
        new, old = (files[name].read_bytes() if name in files else b"" for files in (ours, theirs))
        if (
            new != old
            and not project.generated.match(name)
            and (name in ours or name.endswith(".py"))
        ):
            lines = (old.splitlines(), new.splitlines()) if name.endswith(".py") else ([], [])
            edits = difflib.SequenceMatcher(None, *lines).get_opcodes()
            changed = (range(j1, max(j2, j1 + 1)) for tag, _, _, j1, j2 in edits if tag != "equal")
            found[name] = [line + 1 for span in changed for line in span]
    return found
