"""What `matrix.yaml` may hold. Its JSON Schema is made from these classes."""

import json
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter

from enginegate import checks, formats
from enginegate.model.cell import DEFAULT_RECIPE
from enginegate.model.plan import SLOWDOWN, Depth, SentChoice
from enginegate.model.policy import Acceptance, Demand, Scope
from enginegate.model.traffic import TrafficEntry
from enginegate.parsing.config_model import ConfigModel, Flags, Names, Text, as_list, must_be_one_of

Label = Annotated[Text, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.+-]*$", max_length=80)]


def _check_suites(names: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(must_be_one_of(n, checks.suites(), "suite", at) for at, n in enumerate(names))


class FileSettings(ConfigModel):
    args: Flags = ()
    """Flags of the server, as one string or as a list."""
    env: dict[str, Text] = {}
    """Environment variables of the server."""


class EngineEntry(FileSettings):
    source: Text
    """A release such as 0.31.0, `latest`, the path of a wheel, checkout or virtual environment,
    git+URL@REF, docker:IMAGE, or the URL of a running server."""
    label: Label | None = None
    pins: Names = ()
    """Versions to install in place of the engine's own, or files of them from `pip freeze`."""
    patches: Names = ()
    """Patch files to apply, in order."""
    base: Text | None = None
    """The release that a fork comes from, where it does not say."""
    recipe: str = DEFAULT_RECIPE
    """How an image is launched: vllm, sglang, tensorrt-llm or llama.cpp."""
    gpus: int | None = Field(default=None, ge=0)
    """For an image with a real model. Left out: as many as its parallelism flags need."""
    mounts: Names = ()
    """For an image: HOST_PATH:PATH_INSIDE, or that and :ro."""
    start_timeout: float | None = Field(default=None, gt=0)
    """Seconds to wait for the server to become healthy."""


class ModelEntry(FileSettings):
    format: Annotated[str, AfterValidator(lambda n: must_be_one_of(n, formats.names(), "format"))]
    label: Label | None = None
    reasoning: bool | None = None
    """With the format's reasoning parser or without it. Left out: both."""
    weights: str | None = None
    """A real model, as a hub id or a path, in place of the scripted one."""
    tokenizer: str | None = None
    """A folder or hub id with the model's own tokenizer, config and chat template."""
    chat_template: str | None = None
    """A Jinja file, in place of the tokenizer's template."""
    trust_remote_code: bool = False
    """Run the tokenizer's own Python code."""
    parser: str | None = None
    """The `--tool-call-parser`, if it is not named as the format is."""
    parser_plugin: str | None = None
    """A file for `--tool-parser-plugin`."""


def _short_for(key: str, entry: Any, short: Any) -> BeforeValidator:
    def expand(value: Any) -> Any:
        return value if isinstance(value, dict) else {key: value}

    return BeforeValidator(expand, json_schema_input_type=entry | short)


def _switched(given: Any) -> Any:
    """The key alone, or `true`, turns a suite on with its defaults."""
    return None if given is False else {} if given is None or given is True else given


_OneOrMore = BeforeValidator(as_list)
_Switch = BeforeValidator(_switched, json_schema_input_type=TrafficEntry | bool | None)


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
    """Left out: every format."""
    flags: dict[
        Label, Annotated[FileSettings, _short_for("args", FileSettings, str | list[Any] | None)]
    ] = {}
    """Named sets of flags. Left out: one empty set."""
    exclude: Annotated[tuple[Scope, ...], _OneOrMore] = ()
    baseline: Text | None = None
    """The engine that the others are compared with. Left out: each is judged on its own."""
    suites: Annotated[Names, AfterValidator(_check_suites)] = ()
    depth: Depth = "quick"
    cases: Names = ()
    """Case files, relative to this file."""
    tools: Names = ()
    """Files or folders of tools or logged requests, relative to this file."""
    tool_choice: SentChoice = "auto"
    """What clients send with those tools, where the files do not say."""
    accuracy: Annotated[TrafficEntry | None, _Switch] = None
    """With this, the accuracy suite runs on each real model."""
    slowdown: float = Field(default=SLOWDOWN, gt=1, allow_inf_nan=False)
    """For the overhead suite: how many times the baseline's time is a regression."""
    demand: Annotated[tuple[Demand, ...], _OneOrMore] = ()
    accept: Annotated[tuple[Acceptance, ...], _OneOrMore] = ()
    acknowledge: Names = ()
    """Files of a fork's worker, sampler or kernels that may go untested."""
    profiles: dict[Label, "MatrixFile"] = {}
    """Further matrices, each whole in itself, that run only when named with `--profile`."""


def schema_text() -> str:
    schema = TypeAdapter(MatrixFile).json_schema()
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return json.dumps({"$schema": dialect, **schema}, indent=1) + "\n"
