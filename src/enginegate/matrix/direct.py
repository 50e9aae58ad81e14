"""The plans of `diff` and `check`, which need no matrix file."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from enginegate import formats, secrets
from enginegate.engines import source
from enginegate.errors import UsageError
from enginegate.matrix.cell import Engine, Model
from enginegate.matrix.file import check_pins
from enginegate.matrix.load import default_label
from enginegate.matrix.models import with_files
from enginegate.matrix.plan import Plan
from enginegate.matrix.selection import default_suites, split_commas

MODEL_OPTIONS = (
    "tokenizer",
    "chat_template",
    "trust_remote_code",
    "parser",
    "parser_plugin",
    "reasoning",
)


@dataclass(frozen=True)
class Settings:
    args: Sequence[str] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    pins: Sequence[str] = ()

    def __add__(self, other: "Settings") -> "Settings":
        env = {**self.env, **other.env}
        return Settings([*self.args, *other.args], env, [*self.pins, *other.pins])

    def options(self, prefix: str = "--") -> list[str]:
        """These as they would be typed, less any secret."""
        words = [f"{prefix}args={shlex.join(secrets.hide_in_args(self.args))}"] if self.args else []
        for name, value in secrets.hide_in_env(self.env).items():
            words += [f"{prefix}env", f"{name}={value}"]
        return words + [word for pin in self.pins for word in (f"{prefix}pin", secrets.scrub(pin))]


def engine(written: str, settings: Settings) -> Engine:
    resolved = source.resolve(written, Path())
    try:
        pins = check_pins(tuple(settings.pins))
    except ValueError as error:
        raise UsageError(f"--pin: {error}") from None
    label = default_label(resolved.version, resolved)
    return Engine(
        label=label, source=resolved, args=tuple(settings.args), env=dict(settings.env), pins=pins
    )


def _plan(engines: Sequence[Engine], baseline: str | None, command: Sequence[str]) -> Plan:
    return Plan(
        engines=tuple(engines),
        baseline=baseline,
        models=tuple(Model(label=name, format=name) for name in formats.names()),
        suites=tuple(default_suites()),
        command=("enginegate", *command),
    )


def check(written: str, settings: Settings) -> Plan:
    only = engine(written, settings)
    return _plan([only], None, ["check", only.source.location, *settings.options()])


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
    """Put what the user says of their own model on the models of a plan."""
    options = [
        f"--{key.replace('_', '-')}={v}" for key, v in described.items() if isinstance(v, str)
    ]
    if options and len(split_commas(chosen)) != 1:
        raise UsageError(f"{options[0].partition('=')[0]} is about one model. Give its --format.")
    if described["trust_remote_code"]:
        options.append("--trust-remote-code")
    if described["reasoning"] is not None:
        options.append("--reasoning" if described["reasoning"] else "--no-reasoning")
    found = with_files(plan.models[0].model_copy(update=described), Path())
    shared = {key: getattr(found, key) for key in MODEL_OPTIONS}
    models = tuple(model.model_copy(update=shared) for model in plan.models)
    return plan.model_copy(update={"models": models, "command": (*plan.command, *options)})
