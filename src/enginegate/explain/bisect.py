"""The first release, or commit, at which a finding appears."""

import contextlib
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from packaging.version import Version

from enginegate import adapters
from enginegate.adapters.base import Project
from enginegate.engines import git, index
from enginegate.explain.reproducer import Attempt, Reproducer, can_be_reproduced, with_xgrammar
from enginegate.judge.findings import Finding
from enginegate.judge.verdict import Judgement
from enginegate.model.cell import Engine
from enginegate.model.plan import Plan
from enginegate.model.records import Bisection
from enginegate.model.source import Source, release
from enginegate.runner.recorder import Recorder
from enginegate.util import progress
from enginegate.util.errors import UsageError, suggest

IMAGE_TAG = re.compile(r"(?P<before>docker:.+:v?)(?P<release>\d+\.\d+\.\d+)")


def narrow(count: int, is_bad: Callable[[int], bool | None]) -> tuple[int, int]:
    """The last good and first bad of `count` builds, whose first is good and whose last is bad.

    `is_bad` returns None for a build that cannot run. Only such builds lie between the results.
    """
    good, bad, unknown = 0, count - 1, set()
    while untried := [n for n in range(good + 1, bad) if n not in unknown]:
        middle = min(untried, key=lambda n: abs(2 * n - good - bad))
        match is_bad(middle):
            case None:
                unknown.add(middle)
            case True:
                bad = middle
            case False:
                good = middle
    return good, bad


def builds_between(
    good: Source, bad: Source, project: Project = adapters.DEFAULT.project
) -> dict[str, Source]:
    """Return the builds from `good` to `bad` inclusive, in order and by name."""
    if good.kind == bad.kind == "release":
        low, high = Version(good.version), Version(bad.version)
        if low >= high:
            raise UsageError(
                f"The good release must be the older one, and {low} is not before {high}."
            )
        between = (each for each in index.releases(project) if low < each < high)
        return {str(each): release(each, project.prefix) for each in (low, *between, high)}
    tags = [IMAGE_TAG.fullmatch(end.location) for end in (good, bad)]
    if tags[0] and tags[1] and tags[0]["before"] == tags[1]["before"]:
        names = builds_between(release(tags[0]["release"]), release(tags[1]["release"]), project)
        return {name: Source(kind="docker", location=tags[0]["before"] + name) for name in names}
    if good.kind == bad.kind == "git" and git.split(good.location)[0] == git.split(bad.location)[0]:
        url = git.split(good.location)[0]
        repository = git.repository(url)
        first, last = (git.commit(repository, git.split(end.location)[1]) for end in (good, bad))
        path = ("rev-list", "--reverse", "--first-parent", "--ancestry-path", f"{first}..{last}")
        later = git.git(repository, *path, doing="listing commits").split()
        if not later:
            raise UsageError(f"The good commit {first[:12]} is not an ancestor of {last[:12]}.")
        return {c: Source(kind="git", location=f"git+{url}@{c}") for c in (first, *later)}
    raise UsageError(
        "Bisect takes two releases, two images that are tagged with releases, "
        "or two commits of one repository (see --repo)."
    )


def in_repository(repository: Path | None, written: str) -> str:
    if repository is None:
        return written
    if not repository.is_dir():
        raise UsageError(f"{repository}: there is no such repository.")
    return f"git+file://{repository.resolve()}@{written}"


def choose(judgement: Judgement, wanted: str | None) -> Finding | None:
    found = {each.id: each for each in judgement.findings if can_be_reproduced(each)}
    if wanted and found and wanted not in found:
        raise UsageError(f"{wanted} did not regress between the two ends. {suggest(wanted, found)}")
    return found.get(wanted) if wanted else next(iter(found.values()), None)


def bisect(
    judgement: Judgement,
    plan: Plan,
    finding: Finding,
    builds: dict[str, Source],
    *,
    exactly: bool = False,
) -> Bisection:
    """Find the first bad build. `judgement` compares the two ends, so they are not run again.

    With `exactly`, a build in which the case fails in another way is skipped.
    """
    names, run = list(builds), judgement.run
    ends = [run.engine(engine.label) for engine in plan.engines]
    attempts = {0: Attempt(False, facts=ends[0]), len(names) - 1: Attempt(True, facts=ends[1])}
    with contextlib.closing(Recorder()) as recorder:
        reproducer = Reproducer(plan, finding, recorder)

        def engine(position: int) -> Engine:
            label = names[position][:12]
            return reproducer.engine.model_copy(
                update={"source": builds[names[position]], "label": label}
            )

        def is_bad(position: int) -> bool | None:
            with progress.step(f"trying {names[position][:12]}"):
                attempts[position] = reproducer.attempt(engine(position))
            if exactly and attempts[position].otherwise:
                attempts[position] = Attempt(None, "another fault of the case hides this one")
            return attempts[position].regressed

        good, bad = narrow(len(names), is_bad)
        xgrammar = _xgrammar_verdict(reproducer, [(engine(n), attempts[n]) for n in (good, bad)])
    words = {True: "bad", False: "good"}
    return Bisection(
        finding=finding.id,
        last_good=names[good],
        suspects=tuple(names[good + 1 : bad + 1]),
        tried={
            names[n]: f"could not run: {each.reason}"
            if each.regressed is None
            else words[each.regressed]
            for n, each in sorted(attempts.items())
        },
        xgrammar=xgrammar,
    )


def _xgrammar_verdict(reproducer: Reproducer, ends: Sequence[tuple[Engine, Attempt]]) -> str | None:
    """Swap the two builds' xgrammar versions, and say whether the fault follows xgrammar."""
    old, new = (
        attempt.facts.versions.get("xgrammar") if attempt.facts else None for _, attempt in ends
    )
    if not old or not new or old == new or ends[0][0].source.kind == "docker":
        return None
    with progress.step(f"swapping xgrammar {old} and {new}"):
        cured = reproducer.attempt(with_xgrammar(ends[1][0], old)).regressed
        caused = (
            reproducer.attempt(with_xgrammar(ends[0][0], new)).regressed if cured is False else None
        )
    change = f"xgrammar ({old} to {new})"
    if cured is None:
        return f"Whether {change} is the cause could not be tried."
    if cured:
        return f"{change} is not the cause: the fault stays with the old version."
    if caused:
        return f"{change} alone is the cause: the fault follows it in both directions."
    return f"{change} is part of the cause: the old one cures it, the new one alone is not enough."
