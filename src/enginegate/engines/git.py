"""The git operations that forks need."""

import re
import shutil
import subprocess
from pathlib import Path

from enginegate import adapters
from enginegate.adapters.base import Project
from enginegate.parsing.text import decode
from enginegate.util import process, progress
from enginegate.util.errors import CouldNotRun
from enginegate.util.files import build_once, cache, locked
from enginegate.util.hashing import digest
from enginegate.util.secrets import scrub


def git(folder: Path, *arguments: str | Path, doing: str) -> str:
    if not shutil.which("git"):
        raise CouldNotRun(f"git is needed for {doing}, and is not installed.")
    # The ceiling stops git from using an enclosing repository when the folder is not one.
    env = {"GIT_TERMINAL_PROMPT": "0", "GIT_CEILING_DIRECTORIES": str(folder.parent)}
    return process.run(["git", "-C", folder, *arguments], doing=doing, env=env).strip()


def split(location: str) -> tuple[str, str]:
    """Split `git+URL@REF` into its URL and ref. An `@` in the host belongs to a login."""
    found = re.fullmatch(r"git\+(\w+://[^/]*/[^@]*|[^@]*)(?:@(.+))?", location)
    if not found or found[1].startswith("-") or (found[2] or "").startswith("-"):
        raise CouldNotRun(f"{scrub(location)} is not of the form git+URL@REF.")
    return found[1], found[2] or "HEAD"


def repository(url: str) -> Path:
    """Return a local repository's path, or that of a freshly fetched mirror of a remote one."""
    if (local := Path(url.removeprefix("file://"))).is_dir():
        return local.absolute()
    mirror = cache("repositories", digest(url))
    with progress.step(doing := f"fetching {scrub(url)}"):
        build_once(mirror, lambda folder: git(folder, "init", "--bare", doing=doing))
        with locked(mirror):
            # The URL is given each time and never stored, since it may hold a login.
            git(
                mirror,
                "fetch",
                "--force",
                url,
                "+refs/heads/*:refs/heads/*",
                "+refs/tags/*:refs/tags/*",
                "+HEAD:refs/heads/enginegate-head",
                "--no-write-fetch-head",
                doing=doing,
            )
            git(mirror, "symbolic-ref", "HEAD", "refs/heads/enginegate-head", doing=doing)
    return mirror


def commit(folder: Path, ref: str) -> str:
    return git(folder, "rev-parse", "--verify", f"{ref}^{{commit}}", doing=f"looking up {ref}")


def export(
    folder: Path, commit: str, target: Path, project: Project = adapters.DEFAULT.project
) -> None:
    """Write out the files that the commit needs to run."""
    needed = [str(Path(project.root, n)) for n in (project.package, project.requirements_file)]
    doing = f"reading commit {commit[:12]}"
    present = git(folder, "ls-tree", "--name-only", commit, *needed, doing=doing).split()
    if needed[0] not in present:
        raise CouldNotRun(f"Commit {commit[:12]} has no {needed[0]} folder.")
    archive = target / "commit.tar"
    git(folder, "archive", "--output", archive, commit, *present, doing=doing)
    process.run(["tar", "-xf", archive, "-C", target], doing=doing)
    archive.unlink()


def last_release_tag(folder: Path, ref: str) -> str | None:
    try:
        tag = git(
            folder,
            "describe",
            "--tags",
            "--abbrev=0",
            "--match",
            "v[0-9]*",
            ref,
            doing="reading tags",
        )
    except CouldNotRun:
        return None
    return tag.removeprefix("v")


def changed_since(folder: Path, tag: str, ref: str | None) -> list[str]:
    """List the files changed between the tag and `ref`, or the working tree if `ref` is None."""
    try:
        listed = git(
            folder, "diff", "--name-only", f"v{tag}", *filter(None, [ref]), "--", doing="comparing"
        )
    except CouldNotRun:
        return []
    return listed.splitlines()


def text_at(path: Path, ref: str) -> str | None:
    """Return the text that a file of a checkout had at a commit, or None if git lacks it."""
    if not shutil.which("git"):
        raise CouldNotRun("git is needed for reading an earlier commit, and is not installed.")
    command = ["git", "-C", str(path.parent), "show", "--end-of-options", f"{ref}:./{path.name}"]
    shown = subprocess.run(command, capture_output=True, check=False)
    return None if shown.returncode else decode(shown.stdout, Path(f"{path} at {ref}"))
