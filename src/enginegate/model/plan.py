"""The plan: everything that decides what is run and how it is judged."""

import itertools
from collections import Counter
from pathlib import Path
from typing import Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict

from enginegate.model.cases import Case
from enginegate.model.cell import DEFAULT_FLAGS, Axis, Deployment, Engine, FlagSet, Model
from enginegate.model.fuzzing import Fuzzing
from enginegate.model.policy import Acceptance, Demand, Scope
from enginegate.model.request_shape import RequestShape
from enginegate.model.traffic import Traffic
from enginegate.model.used_tool import UsedTool
from enginegate.util import secrets
from enginegate.util.errors import UsageError

A = TypeVar("A", bound=Axis)
Depth = Literal["quick", "full"]
SentChoice = Literal["auto", "required", "named"]
GateOn = Literal["all", "traffic"]
SLOWDOWN = 1.5
RESUME_HINT = "run the same command with --resume and the same --out"


class Selected(BaseModel):
    """What the user asked for by name. Each name must match something."""

    model_config = ConfigDict(frozen=True)

    suites: tuple[str, ...] = ()
    cases: tuple[str, ...] = ()
    formats: tuple[str, ...] = ()
    demands: tuple[Demand, ...] = ()


class Plan(BaseModel):
    model_config = ConfigDict(frozen=True)

    engines: tuple[Engine, ...]
    models: tuple[Model, ...]
    flag_sets: tuple[FlagSet, ...] = (FlagSet(label=DEFAULT_FLAGS),)
    excluded: tuple[Scope, ...] = ()
    baseline: str | None = None
    """The label of the engine that the others are compared with."""
    suites: tuple[str, ...]
    depth: Depth = "quick"
    only_cases: tuple[str, ...] = ()
    cases: tuple[Case, ...] = ()
    tools: tuple[UsedTool, ...] = ()
    untested_tools: dict[str, str] = {}
    """The user's tools that cannot be tested, each with the reason."""
    shapes: tuple[RequestShape, ...] = ()
    """What the user's clients send."""
    gate_on: GateOn = "all"
    tool_choice: SentChoice = "auto"
    traffic: Traffic | None = None
    fuzzing: Fuzzing = Fuzzing()
    replayed: tuple[Case, ...] = ()
    not_replayed: int = 0
    slowdown: float = SLOWDOWN
    """A timing is a regression if it is shown to exceed the baseline's by this factor."""
    demands: tuple[Demand, ...] = ()
    accepted: tuple[Acceptance, ...] = ()
    acknowledged: tuple[str, ...] = ()
    """Files of a fork that only a GPU run could test, and that may go untested."""
    left_off: tuple[str, ...] = ()
    """For a rerun with no baseline: flags that the first run has reported as refused."""
    fresh: bool = False
    resume: bool = False
    resume_hint: str = RESUME_HINT
    """Tells the user how to resume an accuracy run, using the options of their command."""
    shard: tuple[int, int] | None = None
    """`(K, N)`: record only shard K of N."""
    snapshots: str | None = None
    """The folder of approved snapshots."""
    narrowed: bool = False
    """Whether command-line options selected only part of the matrix."""
    command: tuple[str, ...] = ()
    """The command that reruns this plan, without the options that narrow it."""
    selected: Selected = Selected()
    inputs: tuple[str, ...] = ()
    """Files and folders that were read into the plan, and that no output may replace."""

    @property
    def input_paths(self) -> list[Path]:
        named = (
            (m.chat_template, m.parser_plugin, m.example_reply, m.format_file) for m in self.models
        )
        of_models = (file for files in named for file in files if file)
        return [
            *map(
                Path, (*self.inputs, *of_models, *(self.traffic.requests if self.traffic else ()))
            ),
            *(Path(patch) for engine in self.engines for patch in engine.patches),
            *(Path(e.source.location) for e in self.engines if e.source.kind == "recording"),
        ]

    def deployments(self) -> list[Deployment]:
        every = itertools.starmap(
            Deployment, itertools.product(self.engines, self.models, self.flag_sets)
        )
        return [each for each in every if not any(s.includes(each) for s in self.excluded)]

    def counterpart(self, deployment: Deployment) -> Deployment | None:
        """Find the baseline's deployment of the same model, preferring the same flags."""
        candidates = [
            each
            for each in self.deployments()
            if each.engine.label == self.baseline and each.model == deployment.model
        ]
        same_flags = (each for each in candidates if each.flags == deployment.flags)
        return next(same_flags, candidates[0] if candidates else None)

    def is_baseline_of_others(self, engine: str) -> bool:
        """Whether `engine` is the baseline for other engines, and so is not under test."""
        return engine == self.baseline and len(self.engines) > 1

    def check_evidence(self) -> None:
        for label, count in Counter(each.label for each in self.deployments()).items():
            if count > 1:
                raise UsageError(f"Two cells would be named {label}. Rename an engine or a model.")
        for deployment in self.deployments():
            engine, other = deployment.engine, self.counterpart(deployment)
            if engine.source.kind == "url" and (deployment.flags.args or deployment.flags.env):
                raise UsageError(
                    f"{engine.label} is a running server, and cannot be given the flags "
                    f"{deployment.flags.label!r}. Add that pair to `exclude`."
                )
            if deployment.model.echo and deployment.model.weights and engine.source.kind != "url":
                raise UsageError(f"{deployment.label} cannot have both weights and the echo model.")
            if deployment.model.echo and engine.source.kind not in ("docker", "url"):
                raise UsageError(
                    f"{engine.label} has only our CPU worker, and the echo model needs the "
                    "engine's own. Give docker:IMAGE or a URL, or leave that pair out."
                )
            if other and (other.evidence == "scripted") != (deployment.evidence == "scripted"):
                raise UsageError(
                    f"{other.engine.label} has a {other.evidence} model and {engine.label} a "
                    f"{deployment.evidence} one, so they cannot be compared. Give both --weights."
                )

    def without_secrets(self) -> Self:
        def hidden(axes: tuple[A, ...]) -> tuple[A, ...]:
            return tuple(
                axis.model_copy(
                    update={
                        "args": tuple(secrets.hide_in_args(axis.args)),
                        "env": secrets.hide_in_env(axis.env),
                    }
                )
                for axis in axes
            )

        return self.model_copy(
            update={
                "engines": tuple(engine.without_logins() for engine in hidden(self.engines)),
                "models": hidden(self.models),
                "flag_sets": hidden(self.flag_sets),
                "cases": tuple(case.without_secrets() for case in self.cases),
            }
        )
