"""The plans of `diff` and `check`, which need no matrix file."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from enginegate import formats
from enginegate.config import engines, own_format
from enginegate.config.file import EngineEntry
from enginegate.config.models import DERIVED, can_derive, one_model
from enginegate.config.selection import default_suites, split_commas
from enginegate.model.cell import UNKNOWN_FORMAT, Engine, Model
from enginegate.model.plan import Plan
from enginegate.util import secrets
from enginegate.util.errors import UsageError

MODEL_OPTIONS = (
    *("weights", "tokenizer", "chat_template", "trust_remote_code"),
    *("parser", "parser_plugin", "reasoning", "echo", "reasoning_parser", "example_reply"),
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
    is_latest = found.source.kind == "release" and found.label.endswith("latest")
    return found.model_copy(update={"label": found.source.name}) if is_latest else found


def _plan(listed: Sequence[Engine], baseline: str | None, command: Sequence[str]) -> Plan:
    return Plan(
        engines=tuple(listed),
        baseline=baseline,
        models=tuple(Model(label=name, format=name) for name in formats.defaults()),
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
    return _plan([before, engines.with_flags_from(after, before.recipe)], before.label, command)


def model_options(described: Mapping[str, Any]) -> list[str]:
    """Return the user's model options as they would be typed."""
    given = {f"--{key.replace('_', '-')}": value for key, value in described.items()}
    options = [f"{name}={value}" for name, value in given.items() if isinstance(value, str)]
    options += [name for name in ("--trust-remote-code", "--echo") if given.get(name)]
    if given.get("--reasoning") is not None:
        options.append("--reasoning" if given["--reasoning"] else "--no-reasoning")
    return options


def _named(names: Sequence[str]) -> list[str]:
    """Put the named formats in their usual order, with files last."""
    files = [name for name in names if own_format.is_file(name)]
    known = {formats.get(name).name for name in names if name not in (*files, formats.ALL)}
    return [*(name for name in formats.names() if name in known or formats.ALL in names), *files]


def with_model(plan: Plan, chosen: Sequence[str], described: Mapping[str, Any]) -> Plan:
    """Give a plan the chosen formats, with the user's model options, such as `--weights`."""
    described = dict.fromkeys(MODEL_OPTIONS) | dict(described)
    described |= {key: bool(described[key]) for key in ("trust_remote_code", "echo")}
    of_one = [key.replace("_", "-") for key, value in described.items() if isinstance(value, str)]
    names, live = _named(split_commas(chosen)), any(e.source.kind == "url" for e in plan.engines)
    names = names or [DERIVED] * can_derive(described)
    if described["echo"]:
        if live and len(names) != 1:
            raise UsageError("--echo with a URL needs the --format of the model that is served.")
        plan = plan.model_copy(update={"engines": tuple(map(engines.as_image, plan.engines))})
    if not names and (live or described["weights"] or described["echo"]):
        names = [
            WEIGHTS_FORMAT if any(e.source.kind != "url" for e in plan.engines) else UNKNOWN_FORMAT
        ]
    elif (of_one or live) and len(names) != 1:
        what = f"--{of_one[0]}" if of_one else "A URL"
        raise UsageError(
            f"{what} applies to a single model. Give its --format, or derive one with --parser "
            "and --chat-template or --tokenizer."
        )
    models = [one_model(name, described) for name in names or formats.defaults()]
    if names == [UNKNOWN_FORMAT]:
        models = [models[0].model_copy(update={"label": "served"})]
    command = (*plan.command, *model_options(described))
    return plan.model_copy(update={"models": tuple(models), "command": command})
