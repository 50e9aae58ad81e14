"""What `matrix.yaml` may hold. Its JSON Schema is made from these classes."""

import json
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter, model_validator

from enginegate import checks, formats
from enginegate.config.models import can_derive
from enginegate.config.own_format import is_file
from enginegate.model.cell import DEFAULT_RECIPE
from enginegate.model.fuzzing import Fuzzing
from enginegate.model.plan import SLOWDOWN, Depth, GateOn, SentChoice
from enginegate.model.policy import Acceptance, Demand, Scope
from enginegate.model.traffic import TrafficEntry
from enginegate.parsing.config_model import (
    ConfigModel,
    Flags,
    Names,
    Text,
    as_list,
    must_be_one_of,
    wrong,
)

Label = Annotated[Text, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+-]*$", max_length=80)]


def _check_suites(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(must_be_one_of(n, checks.suites(), "suite", at) for at, n in enumerate(names))


def _check_format(name: str) -> str:
    return (
        name if is_file(name) else must_be_one_of(name, [*formats.names(), formats.ALL], "format")
    )


class FileSettings(ConfigModel):
    args: Flags = ()
    """Flags of the server, as one string or as a list."""
    env: dict[str, Text] = {}
    """Environment variables of the server."""


class EngineEntry(FileSettings):
    source: Text
    """A release such as 0.31.0, `latest` or sglang:1.0.1, the path of a wheel, checkout or
    virtual environment, git+URL@REF, docker:IMAGE, or the URL of a running server."""
    label: Label | None = None
    pins: Names = ()
    """Package versions that override the engine's dependencies, or `pip freeze` files of them."""
    patches: Names = ()
    """Patch files to apply, in order."""
    base: Text | None = None
    """The release that a fork is based on, if its version does not show that."""
    recipe: str = DEFAULT_RECIPE
    """Which engine it is, if `source` does not say: vllm, sglang, tensorrt-llm or llama.cpp."""
    gpus: int | None = Field(default=None, ge=0)
    """GPUs for an image with a real model. Default: as many as its parallelism flags need."""
    mounts: Names = ()
    """Volumes for an image, each as HOST_PATH:PATH_INSIDE or HOST_PATH:PATH_INSIDE:ro."""
    start_timeout: float | None = Field(default=None, gt=0)
    """Seconds to wait for the server to become healthy."""


class ModelEntry(FileSettings):
    format: Annotated[str, AfterValidator(_check_format)] | None = None
    """A name, `all`, or a format file. Left out, it is derived from the chat template."""
    from_: str | None = Field(default=None, alias="from")
    """Your deployment's file, which gives the format, parsers, flags, variables and template."""
    label: Label | None = None
    reasoning: bool | None = None
    """Whether to run with the format's reasoning parser. Default: both with and without."""
    weights: str | None = None
    """A real model, as a hub id or a path, in place of the scripted one."""
    tokenizer: str | None = None
    """A folder or hub id with the model's own tokenizer, config and chat template."""
    chat_template: str | None = None
    """A Jinja file, in place of the tokenizer's template."""
    trust_remote_code: bool = False
    """Run the tokenizer's own Python code."""
    parser: str | None = None
    """The `--tool-call-parser` value, if it differs from the format's name."""
    parser_plugin: str | None = None
    """A file for `--tool-parser-plugin`."""
    reasoning_parser: str | None = None
    """The `--reasoning-parser` value, if it is not the format's own."""
    example_reply: str | None = None
    """For a derived format: a file with a reply of the model's, and the calls in it."""
    echo: bool = False
    """An image or a URL serves the echo model, through the engine's own model runner."""

    @model_validator(mode="after")
    def _has_a_format(self) -> Self:
        if not (self.format or self.from_ or can_derive(dict(self))):
            raise wrong(
                "the key 'format' is missing here. Add it, or `from`, or `parser` and "
                "`chat_template`."
            )
        return self


def _short_for(key: str, entry: Any, short: Any) -> BeforeValidator:
    def expand(value: Any) -> Any:
        return value if isinstance(value, dict) else {key: value}

    return BeforeValidator(expand, json_schema_input_type=entry | short)


def _switched(given: Any) -> Any:
    """Expand a suite's shorthand: an empty value or `true` means defaults, and `false` off."""
    return None if given is False else {} if given is None or given is True else given


_OneOrMore = BeforeValidator(as_list)
_Switch = BeforeValidator(_switched, json_schema_input_type=TrafficEntry | bool | None)
_FuzzSwitch = BeforeValidator(_switched, json_schema_input_type=Fuzzing | bool | None)


class MatrixFile(ConfigModel):
    """An enginegate matrix: every engine is run with every model and every set of flags."""

    engines: Annotated[
        tuple[Annotated[EngineEntry, _short_for("source", EngineEntry, str | float)], ...],
        Field(min_length=1),
        _OneOrMore,
    ]
    models: Annotated[
        tuple[Annotated[ModelEntry, _short_for("format", ModelEntry, str)], ...], _OneOrMore
    ] = ()
    """The models to run. Default: the scripted model in each default format."""
    flags: dict[
        Label, Annotated[FileSettings, _short_for("args", FileSettings, str | list[Any] | None)]
    ] = {}
    """Named sets of server flags. Default: one empty set."""
    exclude: Annotated[tuple[Scope, ...], _OneOrMore] = ()
    baseline: Text | None = None
    """The engine that the others are compared with. If omitted, each is judged on its own."""
    suites: Annotated[Names, AfterValidator(_check_suites)] = ()
    depth: Depth = "quick"
    cases: Names = ()
    """Case files, relative to this file."""
    tools: Names = ()
    """Files or folders of tools or logged requests, relative to this file."""
    tool_choice: SentChoice = "auto"
    """The `tool_choice` that clients send with `tools`, where the files do not specify one."""
    gate_on: GateOn = "all"
    """With `traffic`, only findings that affect your tools and requests fail the run."""
    accuracy: Annotated[TrafficEntry | None, _Switch] = None
    """If set, the accuracy suite runs on each real model."""
    fuzz: Annotated[Fuzzing | None, _FuzzSwitch] = None
    """If set, the fuzz suite runs too."""
    slowdown: float = Field(default=SLOWDOWN, gt=1, allow_inf_nan=False)
    """The overhead suite reports a regression above this multiple of the baseline's time."""
    demand: Annotated[tuple[Demand, ...], _OneOrMore] = ()
    accept: Annotated[tuple[Acceptance, ...], _OneOrMore] = ()
    acknowledge: Names = ()
    """Files of a fork's worker, sampler or kernels that may go untested."""
    profiles: dict[Label, "MatrixFile"] = {}
    """Additional self-contained matrices, each run only when named with `--profile`."""


def schema_text() -> str:
    schema = TypeAdapter(MatrixFile).json_schema()
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return json.dumps({"$schema": dialect, **schema}, indent=1) + "\n"
