"""From `matrix.yaml` to a plan."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from enginegate import formats
from enginegate.config import deployed
from enginegate.config.case_file import read_cases
from enginegate.config.deployment import read_serving
from enginegate.config.engines import for_deployment, resolve, with_flags_from
from enginegate.config.file import MatrixFile, ModelEntry
from enginegate.config.models import DERIVED, with_files
from enginegate.config.selection import default_suites
from enginegate.config.tool_file import read_clients
from enginegate.engines import source
from enginegate.model.cell import (
    DEFAULT_FLAGS,
    DEFAULT_RECIPE,
    UNKNOWN_FORMAT,
    Axis,
    Engine,
    FlagSet,
    Model,
)
from enginegate.model.plan import Plan
from enginegate.model.policy import Scope, matches
from enginegate.model.traffic import Traffic, TrafficEntry
from enginegate.parsing.document import Document, Place
from enginegate.util.errors import UsageError, suggest
from enginegate.util.files import user_path

MOST_DEPLOYMENTS = 5000


def load(path: Path, profile: str | None = None) -> Plan:
    if not path.exists():
        raise UsageError(f"{path}: there is no such file. `enginegate init` writes one.")
    document = Document.read(path)
    file = document.validate(MatrixFile)
    if profile:
        if profile not in file.profiles:
            raise document.error(
                ["profiles"], f"has no profile {profile!r}. {suggest(profile, file.profiles)}"
            )
        document, file = document.below("profiles", profile), file.profiles[profile]
    engines = tuple(_engines(document, file))
    models = tuple(_models(document, file))
    flag_sets = tuple(FlagSet(label=label, **dict(each)) for label, each in file.flags.items())
    flag_sets = flag_sets or (FlagSet(label=DEFAULT_FLAGS),)
    for key, axis in (("engines", engines), ("models", models)):
        _labels_differ(document, key, axis)
    if len(engines) * len(models) * len(flag_sets) > MOST_DEPLOYMENTS:
        raise document.error([], f"has over {MOST_DEPLOYMENTS:,} combinations. Split the matrix.")

    known = {
        "engines": [engine.label for engine in engines],
        "formats": [*formats.names(), *(model.format for model in models)],
        "models": [model.label for model in models],
        "flags": [flag_set.label for flag_set in flag_sets],
    }
    scoped = {
        key: tuple(
            _scope(document, (key, n), each, known) for n, each in enumerate(getattr(file, key))
        )
        for key in ("exclude", "demand", "accept")
    }
    baseline = file.baseline and _name(document, ["baseline"], file.baseline, known["engines"])
    engines = _with_one_spelling(document, engines, models, baseline)
    clients = read_clients(*(path.parent / name for name in file.tools))
    plan = Plan.model_validate(
        {
            "engines": engines,
            "models": models,
            "flag_sets": flag_sets,
            "excluded": scoped["exclude"],
            "demands": scoped["demand"],
            "accepted": scoped["accept"],
            "baseline": baseline,
            "suites": (
                *(file.suites or default_suites()),
                *("cases", "tools"),
                *["accuracy"] * bool(file.accuracy),
                *["fuzz"] * bool(file.fuzz),
            ),
            "fuzzing": file.fuzz or {},
            "slowdown": file.slowdown,
            "traffic": file.accuracy and _traffic(file.accuracy, path.parent),
            "depth": file.depth,
            "cases": read_cases(*(path.parent / name for name in file.cases), models=models),
            **clients._asdict(),
            "gate_on": file.gate_on,
            "tool_choice": file.tool_choice,
            "snapshots": str(snapshot_folder(path, profile).absolute()),
            "command": (
                "enginegate",
                "run",
                str(path),
                *(["--profile", profile] if profile else []),
            ),
            "acknowledged": file.acknowledge,
            "selected": {
                "suites": (
                    *file.suites,
                    *["cases"] * bool(file.cases),
                    *["tools"] * bool(clients.tools),
                ),
                "demands": scoped["demand"],
            },
            "inputs": [
                str((path.parent / n).absolute()) for n in (path.name, *file.cases, *file.tools)
            ],
        }
    )
    if not plan.deployments():
        raise document.error(["exclude"], "this leaves nothing to run. Exclude less.")
    return plan


def snapshot_folder(matrix: Path, profile: str | None = None) -> Path:
    """Return the snapshot folder, which is beside the matrix and separate for each profile."""
    return matrix.parent / "__snapshots__" / "-".join(filter(None, (matrix.stem, profile)))


def _traffic(entry: TrafficEntry, folder: Path) -> Traffic:
    files = tuple(str(user_path(folder, name)) for name in entry.requests)
    return Traffic.model_validate(dict(entry) | {"requests": files})


def _engines(document: Document, file: MatrixFile) -> Iterable[Engine]:
    for index, entry in enumerate(file.engines):
        try:
            yield resolve(entry, document.path.parent)
        except UsageError as error:
            raise document.error(("engines", index, "source"), str(error)) from None


def _with_one_spelling(
    document: Document, engines: Sequence[Engine], models: Sequence[Model], baseline: str | None
) -> tuple[Engine, ...]:
    """Flags are written for the engine of the `from` files, the baseline or the default engine."""
    of_files = {model.origin.recipe for model in models if model.origin}
    if len(of_files) > 1:
        raise document.error(["models"], "its `from` files are of two engines. Split the matrix.")
    if recipe := next(iter(of_files), None):
        return tuple(for_deployment(each, recipe) for each in engines)
    recipes = {each.label: each.recipe for each in engines}
    usual = DEFAULT_RECIPE if DEFAULT_RECIPE in recipes.values() else engines[0].recipe
    return tuple(with_flags_from(each, recipes.get(baseline or "", usual)) for each in engines)


def _models(document: Document, file: MatrixFile) -> Iterable[Model]:
    if not file.models and any(re.match("https?://", entry.source) for entry in file.engines):
        yield Model(label="served", format=UNKNOWN_FORMAT)
        return
    for index, entry in enumerate(
        file.models or [ModelEntry(format=n) for n in formats.defaults()]
    ):
        folder, keys = document.path.parent, dict(entry)
        try:
            if entry.from_:
                keys = deployed.model_entry(read_serving(entry.from_, folder), keys, folder)
            for name in formats.names() if entry.format == formats.ALL else [keys["format"]]:
                model = with_files(
                    Model.model_validate(keys | {"label": "", "format": name or DERIVED}), folder
                )
                label = (
                    entry.label or model.label + "-echo" * entry.echo
                )  # it has its own snapshots
                yield model.model_copy(update={"label": label})
        except UsageError as error:
            raise document.error(("models", index), str(error)) from None


def _labels_differ(document: Document, key: str, axis: Sequence[Axis]) -> None:
    labels = [each.label for each in axis]
    for index, label in enumerate(labels):
        if label in labels[:index]:
            raise document.error((key, index), f"{label!r} is here twice. Give one a `label`.")


def _name(document: Document, place: Place, written: str, valid: list[str]) -> str:
    """Resolve a name to one in `valid`, where `v0.31` may stand for `0.31.0`."""
    name = written
    if name not in valid and re.fullmatch(r"v?[\d.]+", name):
        with contextlib.suppress(UsageError):
            name = source.resolve(name, document.path.parent).version
    elif name not in valid and name.replace(":", "-") in valid:
        name = name.replace(":", "-")  # a label has a dash where its release has a colon
    pattern_allowed = len(place) > 1
    if name in valid or (pattern_allowed and any(matches(each, (name,)) for each in valid)):
        return name
    raise document.error(place, f"{written!r} is not in this matrix. {suggest(written, valid)}")


def _scope(document: Document, place: Place, scope: Scope, known: dict[str, list[str]]) -> Scope:
    names = {
        key: tuple(
            _name(document, (*place, key, index), written, valid)
            for index, written in enumerate(getattr(scope, key))
        )
        for key, valid in known.items()
    }
    return scope.model_copy(update=names)
