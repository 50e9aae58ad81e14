"""Turn an engine of any kind into a startable build, with the facts that identify it."""

import contextlib
import dataclasses
import json
import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from multiprocessing.pool import ThreadPool
from pathlib import Path

from enginegate import adapters
from enginegate.adapters.base import EngineAdapter, Project
from enginegate.engines import containers, environment, forks
from enginegate.model.cell import Engine
from enginegate.model.records import EngineFacts
from enginegate.model.source import release
from enginegate.parsing.text import read_text
from enginegate.util import process
from enginegate.util.errors import CouldNotRun, UsageError
from enginegate.util.files import cache
from enginegate.util.hashing import digest

_INSPECT_ENVIRONMENT = """
import importlib.metadata as m, importlib.util as u, json, sys
spec = u.find_spec(sys.argv[1])
versions = {d.name.lower().replace("_", "-"): d.version for d in m.distributions() if d.name}
print(json.dumps([spec and spec.submodule_search_locations[0], versions]))
"""


@dataclass(frozen=True)
class Build:
    facts: EngineFacts
    python: Path | None = None
    image: str | None = None
    env: dict[str, str] = field(default_factory=dict)
    """What the engine's processes need: where its caches go, and a fork's tree."""
    changes: dict[str, list[int]] = field(default_factory=dict)
    adapter: EngineAdapter = adapters.DEFAULT

    @property
    def cache(self) -> Path:
        """Where the engine keeps what it compiles."""
        return Path(self.env[self.adapter.startup.cache_variable])


# This many pins are taken for a `pip freeze`, which may name packages that the engine lacks.
FEWEST_IN_A_FREEZE = 20
BUILDS_AT_ONCE = 2

_prepared: dict[str, Build | CouldNotRun] = {}


def prepare(engine: Engine) -> Build:
    """Build the engine once per process, so that an edit in mid-run cannot change the build."""
    key = digest(engine.source, engine.pins, engine.patches, engine.base, engine.recipe)
    if key not in _prepared:
        try:
            adapter = adapters.of(engine)
            _prepared[key] = dataclasses.replace(_prepare(engine, adapter), adapter=adapter)
        except CouldNotRun as failure:
            _prepared[key] = failure
    if isinstance(found := _prepared[key], CouldNotRun):
        raise found
    return found


def prepare_at_once(engines: Iterable[Engine]) -> None:
    """Build the releases among these side by side. `prepare` raises any failure later."""

    def quietly(engine: Engine) -> None:
        with contextlib.suppress(CouldNotRun):
            prepare(engine)

    releases = {each.source: each for each in engines if each.source.kind == "release"}
    # Unlike an executor's, these threads do not hold up the exit after Ctrl-C.
    with ThreadPool(BUILDS_AT_ONCE) as threads:
        list(threads.imap_unordered(quietly, releases.values()))


def _caches(identity: str, adapter: EngineAdapter) -> dict[str, str]:
    folder = cache("runtime", identity)
    folder.mkdir(parents=True, exist_ok=True)
    return {
        adapter.startup.cache_variable: str(folder),
        "PYTHONPYCACHEPREFIX": str(folder / "bytecode"),
    }


def _prepare(engine: Engine, adapter: EngineAdapter) -> Build:
    kind, location, project = engine.source.kind, engine.source.location, adapter.project
    if kind == "url":
        return Build(EngineFacts())
    if kind == "docker":
        image, pinned = containers.ensure_image(location.removeprefix("docker:"))
        return Build(
            EngineFacts(identity=image, image=pinned),
            image=image,
            env=_caches(digest(image), adapter),
        )
    if kind == "venv":
        return _users_environment(engine, adapter)

    tree = None
    if kind in ("checkout", "git"):
        tree = (
            forks.of_checkout(Path(location), project)
            if kind == "checkout"
            else forks.of_commit(location, project)
        )
        base = engine.base or forks.base_release(tree.version, project)
        if base is None:
            raise UsageError(
                f"{engine.label}: cannot tell which release this fork comes from. It has no "
                f"{project.version_file} and no release tag. Say which with --base, or `base` in a "
                "matrix."
            )
        needs = _own_requirements(tree.folder, base, project)
        built = environment.ensure(release(base), engine.pins, needs, project)
    else:
        built = environment.ensure(engine.source, engine.pins, (), project)
        base = engine.base or forks.base_release(engine.source.version, project)
    _require_pinned(engine, built.versions(), project)
    if engine.patches:
        tree = forks.patched(
            tree or forks.Tree(built.site_packages, base), list(map(Path, engine.patches)), project
        )

    env = {adapter.startup.cache_variable: str(built.folder / f"{project.package}-cache")}
    if tree:
        env["PYTHONPATH"] = str(tree.folder)
    facts = EngineFacts(versions=built.versions(), identity=digest(built.folder.name, env))
    if tree or kind == "wheel":
        return _as_fork(
            Build(facts, built.python, env=env),
            tree or forks.Tree(built.site_packages, base),
            base,
            project,
        )
    return Build(facts, built.python, env=env)


def _require_pinned(engine: Engine, versions: dict[str, str], project: Project) -> None:
    """Reject a pin of a package that is not installed, since a typo would silently do nothing."""
    if len(engine.pins) < FEWEST_IN_A_FREEZE:
        for name in map(environment.package_of, environment.without_gpu(engine.pins, project)):
            if name not in versions:
                near = "".join(f" Did you mean {n}?" for n in get_close_matches(name, versions, 1))
                raise UsageError(f"{engine.label} has no package {name} to pin.{near}")


def _own_requirements(tree: Path, base: str, project: Project) -> list[str]:
    """Return only the requirements that the release does not meet, so commits share a venv."""
    path = tree / project.requirements_file
    if not path.exists():
        return []
    if path.suffix == ".toml":
        try:
            named = tomllib.loads(read_text(path)).get("project", {}).get("dependencies", [])
        except tomllib.TOMLDecodeError as error:
            raise CouldNotRun(f"The fork's {path.name} is not TOML: {error}.") from None
    else:
        lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in path.read_text().splitlines())
        named = [line for line in lines if line and not line.startswith("-")]
    asked = environment.without_gpu(named, project)
    asked = [line for line in asked if environment.package_of(line) not in project.optional]
    return environment.unmet(asked, environment.ensure(release(base), project=project).versions())


def _users_environment(engine: Engine, adapter: EngineAdapter) -> Build:
    """Use the user's virtual environment read-only: even bytecode goes to our cache."""
    python, project = Path(engine.source.location) / "bin" / "python", adapter.project
    printed = process.run(
        [python, "-P", "-B", "-c", _INSPECT_ENVIRONMENT, project.package],
        doing=f"looking into {python}",
    )
    package, versions = json.loads(printed.splitlines()[-1])
    if not package:
        raise UsageError(
            f"{engine.source.location}: this environment has no {project.package}. "
            "Install it there."
        )
    tree = forks.Tree(Path(package).parent, versions.get(project.package))
    facts = EngineFacts(
        versions=versions, identity=digest(versions, forks.fingerprint(tree.folder, project))
    )
    build = Build(facts, python, env=_caches(digest(engine.source.location), adapter))
    return _as_fork(build, tree, engine.base or forks.base_release(tree.version, project), project)


def _as_fork(build: Build, tree: forks.Tree, base: str | None, project: Project) -> Build:
    changes = None
    with contextlib.suppress(CouldNotRun):
        if base:
            changes = forks.differences(tree.folder, forks.release_files(base, project), project)
    differing = None if changes is None else (*changes, *tree.compiled_changes)
    facts = build.facts.model_copy(update={"base": base, "differing": differing})
    return Build(facts, build.python, env=build.env, changes=changes or {})
