"""From an engine of any kind to something that can be started, and the facts that identify it."""

import contextlib
import json
import re
from dataclasses import dataclass, field
from difflib import get_close_matches
from pathlib import Path

from enginegate.engines import containers, environment, forks
from enginegate.model.cell import Engine
from enginegate.model.records import EngineFacts
from enginegate.model.source import release
from enginegate.util import process
from enginegate.util.errors import CouldNotRun, UsageError
from enginegate.util.files import cache
from enginegate.util.hashing import digest

_LOOK_AROUND = """
import importlib.metadata as m, importlib.util as u, json
spec = u.find_spec("vllm")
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


# A `pip freeze` rightly names packages that the engine does not need.
FEWEST_IN_A_FREEZE = 20

_prepared: dict[str, Build | CouldNotRun] = {}


def prepare(engine: Engine) -> Build:
    """Once in a process, so that an edit in mid-run cannot give a run two builds."""
    key = digest(engine.source, engine.pins, engine.patches, engine.base)
    if key not in _prepared:
        try:
            _prepared[key] = _prepare(engine)
        except CouldNotRun as failure:
            _prepared[key] = failure
    if isinstance(found := _prepared[key], CouldNotRun):
        raise found
    return found


def _caches(identity: str) -> dict[str, str]:
    folder = cache("runtime", identity)
    folder.mkdir(parents=True, exist_ok=True)
    return {"VLLM_CACHE_ROOT": str(folder), "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}


def _prepare(engine: Engine) -> Build:
    kind, location = engine.source.kind, engine.source.location
    if kind == "url":
        return Build(EngineFacts())
    if kind == "docker":
        image, pinned = containers.ensure_image(location.removeprefix("docker:"))
        return Build(
            EngineFacts(identity=image, image=pinned), image=image, env=_caches(digest(image))
        )
    if kind == "venv":
        return _users_environment(engine)

    tree = None
    if kind in ("checkout", "git"):
        tree = (
            forks.of_checkout(Path(location)) if kind == "checkout" else forks.of_commit(location)
        )
        base = engine.base or forks.base_release(tree.version)
        if base is None:
            raise UsageError(
                f"{engine.label}: cannot tell which release this fork comes from. It has no "
                "vllm/_version.py and no release tag. Say which with --base, or `base` in a matrix."
            )
        needs = _own_requirements(tree.folder, base)
        built = environment.ensure(release(base), engine.pins, needs)
    else:
        built = environment.ensure(engine.source, engine.pins)
        base = engine.base or forks.base_release(engine.source.version)
    _require_pinned(engine, built.versions())
    if engine.patches:
        tree = forks.patched(
            tree or forks.Tree(built.site_packages, base), list(map(Path, engine.patches))
        )

    env = {"VLLM_CACHE_ROOT": str(built.folder / "vllm-cache")}
    if tree:
        env["PYTHONPATH"] = str(tree.folder)
    facts = EngineFacts(versions=built.versions(), identity=digest(built.folder.name, env))
    if tree or kind == "wheel":
        return _as_fork(
            Build(facts, built.python, env=env), tree or forks.Tree(built.site_packages, base), base
        )
    return Build(facts, built.python, env=env)


def _require_pinned(engine: Engine, versions: dict[str, str]) -> None:
    """A pin installs nothing new, so a misspelled one would be passed over."""
    if len(engine.pins) < FEWEST_IN_A_FREEZE:
        for name in map(environment.package_of, environment.without_gpu(engine.pins)):
            if name not in versions:
                near = "".join(f" Did you mean {n}?" for n in get_close_matches(name, versions, 1))
                raise UsageError(f"{engine.label} has no package {name} to pin.{near}")


def _own_requirements(tree: Path, base: str) -> list[str]:
    """What a checkout asks for beyond its release, so that commits share an environment."""
    path = tree / "requirements" / "common.txt"
    if not path.exists():
        return []
    lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in path.read_text().splitlines())
    asked = environment.without_gpu(line for line in lines if line and not line.startswith("-"))
    return environment.unmet(asked, environment.ensure(release(base)).versions())


def _users_environment(engine: Engine) -> Build:
    """It is only read: even its bytecode goes to our cache."""
    python = Path(engine.source.location) / "bin" / "python"
    printed = process.run([python, "-P", "-B", "-c", _LOOK_AROUND], doing=f"looking into {python}")
    package, versions = json.loads(printed.splitlines()[-1])
    if not package:
        raise UsageError(
            f"{engine.source.location}: this environment has no vllm. Install it there."
        )
    tree = forks.Tree(Path(package).parent, versions.get("vllm"))
    facts = EngineFacts(
        versions=versions, identity=digest(versions, forks.fingerprint(tree.folder))
    )
    build = Build(facts, python, env=_caches(digest(engine.source.location)))
    return _as_fork(build, tree, engine.base or forks.base_release(tree.version))


def _as_fork(build: Build, tree: forks.Tree, base: str | None) -> Build:
    changes = None
    with contextlib.suppress(CouldNotRun):
        changes = forks.differences(tree.folder, forks.release_files(base)) if base else None
    differing = None if changes is None else (*changes, *tree.compiled_changes)
    facts = build.facts.model_copy(update={"base": base, "differing": differing})
    return Build(facts, build.python, env=build.env, changes=changes or {})
