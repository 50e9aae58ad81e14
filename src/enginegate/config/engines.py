"""Validating a user's engine entry and resolving its paths."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from enginegate import adapters
from enginegate.adapters import launch_recipes
from enginegate.config.file import EngineEntry
from enginegate.engines import source
from enginegate.model.cell import DEFAULT_RECIPE, Engine
from enginegate.parsing.text import read_text
from enginegate.util.errors import UsageError, suggest
from enginegate.util.files import user_path
from enginegate.util.secrets import scrub

LOCAL = ("release", "wheel", "checkout", "git")
APPLIES_TO = {
    "pins": LOCAL,
    "patches": LOCAL,
    "mounts": ("docker",),
    "args": (*LOCAL, "venv", "docker"),
    "env": (*LOCAL, "venv", "docker"),
}


def resolve(entry: EngineEntry, folder: Path) -> Engine:
    given = "recipe" in entry.model_fields_set
    known_recipe = entry.recipe if given else source.recipe_of(entry.source, folder)
    recipe = known_recipe or DEFAULT_RECIPE
    project = adapters.ADAPTERS.get(recipe, adapters.DEFAULT).project
    found = source.resolve(entry.source, folder, project)
    for key, kinds in APPLIES_TO.items():
        if getattr(entry, key) and found.kind not in kinds:
            raise UsageError(f"{scrub(entry.source)}: a {found.kind} engine cannot take {key}.")
    if entry.recipe not in (known := launch_recipes.recipes()):
        raise UsageError(f"Unknown recipe {entry.recipe!r}. {suggest(entry.recipe, known)}")
    patches = [user_path(folder, patch).absolute() for patch in entry.patches]
    for patch in patches:
        if not patch.is_file():
            raise UsageError(f"{patch}: there is no such patch.")
    default = found.name + "-patched" * bool(patches)
    if entry.source == f"{project.prefix}latest" and not patches:
        default = entry.source.replace(":", "-")
    changes = {
        "source": found,
        "label": entry.label or default,
        "pins": tuple(_pins(entry.pins, folder)),
        "patches": tuple(map(str, patches)),
        "base": entry.base and source.resolve(entry.base, folder, project).version,
        "mounts": tuple(_mount(mount, folder) for mount in entry.mounts),
    }
    engine = Engine.model_validate({k: v for k, v in entry if k != "recipe"} | changes)
    return _with_recipe(engine, known_recipe) if known_recipe else engine


def _with_recipe(engine: Engine, recipe: str) -> Engine:
    other = recipe in adapters.ADAPTERS and recipe != DEFAULT_RECIPE
    return engine.model_copy(update={"recipe": recipe, "has_other_adapter": other})


def for_deployment(engine: Engine, recipe: str) -> Engine:
    """Fit an engine to a deployment's file, which also says what an unknown image holds."""
    unknown = engine.source.kind in ("docker", "git") and "recipe" not in engine.model_fields_set
    if unknown and adapters.DEFAULT.project.package not in engine.source.location:
        engine = _with_recipe(engine, recipe)
    return with_flags_from(engine, recipe)


def with_flags_from(engine: Engine, recipe: str) -> Engine:
    """Have the user's flags translated for this engine, if they are written for another."""
    moves = engine.recipe != recipe and {engine.recipe, recipe} <= adapters.ADAPTERS.keys()
    return engine.model_copy(update={"flags_from": recipe if moves else None})


def as_image(engine: Engine) -> Engine:
    """Turn a release into its official image, which has the engine's own model runner."""
    if engine.source.kind != "release" or engine.pins or engine.patches:
        return engine
    image = f"docker:{adapters.of(engine).project.image}:v{engine.source.version}"
    return engine.model_copy(update={"source": source.resolve(image, Path())})


def _pins(written: Sequence[str], folder: Path) -> Iterator[str]:
    """Yield the requirements in `written`, where each is a requirement or a `pip freeze` file."""
    for pin in written:
        if not (folder / pin).is_file():
            yield _requirement(pin, "A pin")
            continue
        for number, line in enumerate(read_text(folder / pin).splitlines(), start=1):
            line = re.sub(r"(^|\s)#.*", "", line).strip()
            # Skip options, editable installs and local files: they belong to the frozen machine.
            if line and not line.startswith("-") and " @ file:" not in line:
                yield _requirement(line, f"{folder / pin}:{number}")


def _requirement(text: str, where: str) -> str:
    try:
        pinned = Requirement(text)
    except InvalidRequirement:
        pinned = None
    if pinned is None or not (pinned.specifier or pinned.url):
        raise UsageError(
            f"{where}: {scrub(text)!r} is not a file, nor a version such as xgrammar==0.2.3."
        )
    return text


def _mount(written: str, folder: Path) -> str:
    host, _, inside = written.partition(":")
    path = user_path(folder, host).absolute()
    if not inside.startswith("/") or not path.exists():
        raise UsageError(
            f"The mount {written!r} must be EXISTING_PATH:/PATH/INSIDE, with or without :ro."
        )
    return f"{path}:{inside}"
