"""The plans of `diff` and `check`, which need no matrix file."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from enginegate import formats
from enginegate.config import engines
from enginegate.config.file import EngineEntry
from enginegate.config.models import with_files
from enginegate.config.selection import default_suites, split_commas
from enginegate.model.cell import UNKNOWN_FORMAT, Engine, Model
from enginegate.model.plan import Plan
from enginegate.util import secrets
from enginegate.util.errors import UsageError

MODEL_OPTIONS = (
    *("weights", "tokenizer", "chat_template", "trust_remote_code"),
    *("parser", "parser_plugin", "reasoning", "echo"),
)
# The format of small open models, and so of `--weights` and `--echo` where none is given.
WEIGHTS_FORMAT = "hermes"


@dataclass(frozen=True)
class Settings:
    """An engine's command-line settings. Each field is the option of the same name."""

    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    pin: Sequence[str] = ()
    patch: Sequence[str] = ()
    base: str | None = None
    recipe: str | None = None
    gpus: int | None = None
    mount: Sequence[str] = ()
    start_timeout: float | None = None

    def __add__(self, other: "Settings") -> "Settings":
        joined: dict[str, Any] = {"env": {**self.env, **other.env}}
        for name in ("args", "pin", "patch", "mount"):
            joined[name] = [*getattr(self, name), *getattr(other, name)]
        return Settings(
            **vars(self) | {k: v for k, v in vars(other).items() if v is not None} | joined
        )

    def options(self, prefix: str = "--") -> list[str]:
        """Return these settings as command-line options, with secrets hidden."""
        args = [shlex.join(secrets.hide_in_args(self.args))] * bool(self.args)
        env = [f"{name}={value}" for name, value in secrets.hide_in_env(self.env).items()]
        words = []
        for name, given in (vars(self) | {"args": args, "env": env}).items():
            for value in (
                given if isinstance(given, list | tuple) else [given] * (given is not None)
            ):
                words += [prefix + name.replace("_", "-"), secrets.scrub(str(value))]
        return words


def engine(written: str, settings: Settings) -> Engine:
    plural = {"pin": "pins", "patch": "patches", "mount": "mounts"}
    given = {plural.get(k, k): v for k, v in vars(settings).items() if v is not None}
    entry = EngineEntry.model_validate(given | {"source": written, "args": ()})
    found = engines.resolve(entry.model_copy(update={"args": tuple(settings.args)}), Path())
    return (
        found.model_copy(update={"label": found.source.name}) if found.label == "latest" else found
    )


def _plan(listed: Sequence[Engine], baseline: str | None, command: Sequence[str]) -> Plan:
    return Plan(
        engines=tuple(listed),
        baseline=baseline,
        models=tuple(Model(label=name, format=name) for name in formats.names()),
        suites=tuple(default_suites()),
        command=("enginegate", *map(secrets.scrub, command)),
    )


def check(written: str, settings: Settings) -> Plan:
    only = engine(written, settings)
    return _plan([only], None, ["check", only.source.location, *settings.options()])


def survey(releases: Sequence[str]) -> Plan:
    listed = {each.label: each for each in (engine(name, Settings()) for name in releases)}
    return _plan(list(listed.values()), None, ["atlas", *releases])


def diff(
    baseline: str, candidate: str, both: Settings, of_baseline: Settings, of_candidate: Settings
) -> Plan:
    before, after = engine(baseline, both + of_baseline), engine(candidate, both + of_candidate)
    if before.label == after.label:
        before = before.model_copy(update={"label": f"{before.label}-baseline"})
        after = after.model_copy(update={"label": f"{after.label}-candidate"})
    options = [
        *both.options(),
        *of_baseline.options("--baseline-"),
        *of_candidate.options("--candidate-"),
    ]
    command = ["diff", before.source.location, after.source.location, *options]
    return _plan([before, after], before.label, command)


def with_model(plan: Plan, chosen: Sequence[str], described: Mapping[str, Any]) -> Plan:
    """Apply the user's model options, such as `--weights`, to the models of a plan."""
    described = dict.fromkeys(MODEL_OPTIONS) | dict(described)
    described |= {key: bool(described[key]) for key in ("trust_remote_code", "echo")}
    options = [
        f"--{key.replace('_', '-')}={v}" for key, v in described.items() if isinstance(v, str)
    ]
    names, live = split_commas(chosen), any(e.source.kind == "url" for e in plan.engines)
    models = plan.models
    if described["echo"]:
        if live and len(names) != 1:
            raise UsageError("--echo with a URL needs the --format of the model that is served.")
        plan = plan.model_copy(update={"engines": tuple(map(engines.as_image, plan.engines))})
    if not names and (live or described["weights"] or described["echo"]):
        only = (
            WEIGHTS_FORMAT if any(e.source.kind != "url" for e in plan.engines) else UNKNOWN_FORMAT
        )
        models = (Model(label="served" if only == UNKNOWN_FORMAT else only, format=only),)
    elif (options or live) and len(names) != 1:
        what = options[0].partition("=")[0] if options else "A URL"
        raise UsageError(f"{what} applies to a single model. Give its --format.")
    options += ["--trust-remote-code"] * bool(described["trust_remote_code"])
    options += ["--echo"] * bool(described["echo"])
    if described["reasoning"] is not None:
        options.append("--reasoning" if described["reasoning"] else "--no-reasoning")
    found = with_files(models[0].model_copy(update=described), Path())
    shared = {key: getattr(found, key) for key in MODEL_OPTIONS}
    models = tuple(model.model_copy(update=shared) for model in models)
    return plan.model_copy(update={"models": models, "command": (*plan.command, *options)})
