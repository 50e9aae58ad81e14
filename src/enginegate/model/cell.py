"""Deployments (engine x model x flags) and cells (a deployment plus a case's server needs)."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, ConfigDict

from enginegate.model import flags
from enginegate.model.cases import Json, Server
from enginegate.model.origin import Origin
from enginegate.model.source import Source
from enginegate.util.secrets import scrub

DEFAULT_FLAGS = "default"
DEFAULT_RECIPE = "vllm"
# The format of a model behind a URL, where the user has not said.
UNKNOWN_FORMAT = "unknown"

Evidence = Literal["scripted", "echo", "cpu", "served"]


class Axis(BaseModel):
    model_config = ConfigDict(frozen=True)

    label: str
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    origin: Origin | None = None


class Engine(Axis):
    source: Source
    pins: tuple[str, ...] = ()
    patches: tuple[str, ...] = ()
    base: str | None = None
    recipe: str = DEFAULT_RECIPE
    has_other_adapter: bool = False
    """Its recipe names a second engine with an adapter, and not only a way to start an image."""
    flags_from: str | None = None
    """The recipe of another engine, if the user's flags are written for that one."""
    gpus: int | None = None
    mounts: tuple[str, ...] = ()
    start_timeout: float | None = None
    check_model: bool = True
    """For a URL engine: fail if the server does not list the requested model."""

    def without_logins(self) -> "Engine":
        source = self.source.model_copy(update={"location": scrub(self.source.location)})
        return self.model_copy(update={"source": source, "pins": tuple(map(scrub, self.pins))})


class Model(Axis):
    format: str
    reasoning: bool | None = None
    """Whether cases run with the reasoning parser. None lets each case choose."""
    weights: str | None = None
    """A real model. For a URL, the name under which it is served."""
    tokenizer: str | None = None
    chat_template: str | None = None
    trust_remote_code: bool = False
    parser: str | None = None
    parser_plugin: str | None = None
    reasoning_parser: str | None = None
    example_reply: str | None = None
    format_file: str | None = None
    format_data: Json | None = None
    """The whole format, if it was derived or read from a file."""
    format_notes: tuple[str, ...] = ()
    """What a derived format leaves untested or in doubt."""
    echo: bool = False
    """The unmodified engine serves the echo model."""


class FlagSet(Axis):
    pass


@dataclass(frozen=True)
class Deployment:
    engine: Engine
    model: Model
    flags: FlagSet

    @property
    def evidence(self) -> Evidence:
        """The kind of model that answers. A real model never falls back to the scripted one."""
        kind = self.engine.source.kind
        if self.model.echo:
            return "echo"
        if kind in ("url", "recording") or (kind == "docker" and self.model.weights):
            return "served"
        return "cpu" if self.model.weights else "scripted"

    @property
    def takes_scripts(self) -> bool:
        """Whether a case can tell the model what to say."""
        return self.evidence in ("scripted", "echo")

    @property
    def own_worker(self) -> bool:
        """Whether our worker replaces the engine's model runner."""
        return self.evidence in ("scripted", "cpu")

    @property
    def configurable(self) -> bool:
        """Whether we can start a server with the flags that a case asks for."""
        known = self.engine.recipe == DEFAULT_RECIPE or self.engine.has_other_adapter
        return self.takes_scripts and known and self.engine.source.kind != "url"

    @property
    def axes(self) -> tuple[Axis, ...]:
        return self.model, self.engine, self.flags

    @property
    def origins(self) -> list[Origin]:
        return [axis.origin for axis in self.axes if axis.origin]

    @property
    def users_args(self) -> list[str]:
        """The user's whole command line, with the flags that no server of ours is given."""
        unused = (word for origin in self.origins for word in origin.unused_args)
        return [*unused, *(word for axis in self.axes for word in axis.args)]

    @property
    def users_variables(self) -> list[str]:
        unused = (name for origin in self.origins for name in origin.unused_variables)
        return [*unused, *(name for axis in self.axes for name in axis.env)]

    def without(self, names: Collection[str]) -> "Deployment":
        return self.with_args(lambda args: flags.without(args, names))

    def with_args(self, change: Callable[[Sequence[str]], Sequence[str]]) -> "Deployment":
        model, engine, flag_set = ({"args": tuple(change(axis.args))} for axis in self.axes)
        return Deployment(
            self.engine.model_copy(update=engine),
            self.model.model_copy(update=model),
            self.flags.model_copy(update=flag_set),
        )

    @property
    def setting(self) -> str:
        """The model and flags part of the label, which is the same for every engine."""
        suffix = "" if self.flags.label == DEFAULT_FLAGS else f"-{self.flags.label}"
        return self.model.label + suffix

    @property
    def label(self) -> str:
        return f"{self.engine.label}-{self.setting}"


@dataclass(frozen=True)
class Cell:
    deployment: Deployment
    server: Server

    @property
    def label(self) -> str:
        return "-".join(filter(None, (self.deployment.label, self.server.label)))

    @property
    def evidence(self) -> Evidence:
        return self.deployment.evidence

    @property
    def engine(self) -> Engine:
        return self.deployment.engine

    @property
    def model(self) -> Model:
        return self.deployment.model

    @property
    def args(self) -> list[str]:
        return [*self.model.args, *self.engine.args, *self.deployment.flags.args, *self.server.args]

    @property
    def env(self) -> dict[str, str]:
        return self.model.env | self.engine.env | self.deployment.flags.env | self.server.env
