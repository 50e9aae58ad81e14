"""The adapter protocol: all that the rest of enginegate may know about an engine."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from packaging.version import Version

from enginegate import formats
from enginegate.adapters.translation import Counterpart
from enginegate.formats import Format
from enginegate.model import flags
from enginegate.model.cases import Json, Want
from enginegate.model.cell import Cell, Model


@dataclass(frozen=True, kw_only=True)
class Project:
    """How an engine is published, and how its source tree is laid out."""

    title: str
    package: str
    """The PyPI name, which is also the import name and the folder in a checkout."""
    prefix: str = ""
    """What a user writes before a release, such as `name:`."""
    root: str = ""
    """The folder of a checkout that holds the package."""
    oldest: Version
    """The oldest release that enginegate can run."""
    image: str
    """The official container image, without a tag."""
    torch: str
    built_for_torch: tuple[str, ...] = ()
    """Packages that must come from the same index as torch."""
    undeclared: tuple[str, ...] = ()
    """Packages that the engine imports, and would get only through one that is left out."""
    optional: tuple[str, ...] = ()
    """Requirements that few formats need, and that are left out if the index lacks them."""
    gpu_only: re.Pattern[str]
    """Requirements that are not installed."""
    reported: tuple[str, ...]
    """Packages whose versions the reports show."""
    locked: tuple[str, ...]
    """Packages whose versions `bump` takes from a lock file."""
    version_file: str
    requirements_file: str
    binaries: tuple[str, ...]
    """Glob patterns of compiled files, which are never loaded."""
    generated: re.Pattern[str]
    """Files that are made when a wheel is built, and so are not in a checkout."""
    compiled: re.Pattern[str]
    """The sources of kernels and other compiled code."""
    gpu_side: re.Pattern[str]
    """Files that our worker replaces. Only a run on a GPU can test a change to them."""
    fuzzed: Mapping[str, str]
    """By part of the engine, a pattern of the files whose coverage steers the fuzzer."""


@dataclass(frozen=True, kw_only=True)
class CommandLine:
    """What the words of a user's command line mean."""

    program: re.Pattern[str]
    """Matches the word that names the server's program or module."""
    subcommand: str = "serve"
    variable_prefix: str
    speculation: str
    drafting: re.Pattern[str]
    """Every flag that turns speculative decoding on."""
    context_length: str
    hardware: re.Pattern[str]
    """Flags about hardware, weights or the network, which our own worker cannot honour."""
    of_real_models: re.Pattern[str]
    """More flags of a deployment that need its own weights, files, code or network."""
    identity: re.Pattern[str]
    """Flags that say only where a server listens, and what it is called."""
    machine_variables: re.Pattern[str]
    """Variables about a deployment's machine, which would disturb our own server."""
    config_file: str
    not_for_echo: re.Pattern[str]
    """Flags about the user's own weights or the network, which the echo model is not given."""
    file_flags: tuple[str, ...]
    """Flags whose values are files or models of the deployment."""
    tokenizer_flag: str = "--tokenizer"
    select_format: tuple[str, ...]
    """Flags that the format decides. They are never tried as a remedy."""

    def only_parsed(self, flag: str) -> bool:
        """Whether a deployment's flag is given to the argument parser alone."""
        return bool(self.hardware.fullmatch(flag) or self.of_real_models.fullmatch(flag))

    def is_tested_variable(self, name: str) -> bool:
        return name.startswith(self.variable_prefix) and not self.machine_variables.fullmatch(name)

    def given(self, cell: Cell) -> list[str]:
        """Return the flags of the user and of the case that a server of ours is started with."""
        if not cell.model.echo:
            return self.exercised(cell.args)
        own = [*cell.model.args, *cell.engine.args, *cell.deployment.flags.args]
        return [*self.exercised(own, echo=True), *cell.server.args]

    def exercised(self, args: Sequence[str], *, echo: bool = False) -> list[str]:
        unused = self.not_exercised(args, echo=echo)
        kept = (group for group in flags.grouped(args) if flags.name(group) not in unused)
        return [word for group in kept for word in group]

    def not_exercised(self, args: Sequence[str], *, echo: bool = False) -> list[str]:
        pattern = self.not_for_echo if echo else self.hardware
        return list(filter(pattern.fullmatch, map(flags.name, flags.grouped(args))))


@dataclass(frozen=True, kw_only=True)
class Startup:
    """What a server's process needs, and how to read its log."""

    variables: Mapping[str, str]
    """Environment variables for a server that runs our own worker."""
    served_variables: Mapping[str, str]
    """Environment variables for a container that runs a real model."""
    cache_variable: str
    api_key_variable: str
    entry_points: str
    """The `entry_points.txt` with which the engine finds our worker."""
    worker_flags: tuple[str, ...] = ()
    """Flags of ours that would harm a real deployment, and that a bug report leaves out."""
    drafters: Mapping[str, Json | None]
    """Each speculative method, with the config of the draft model that it needs, if any."""
    log_noise: re.Pattern[str]
    """Log lines caused only by the scripts in our requests. They are filtered out."""
    secondary_errors: re.Pattern[str]
    """Exceptions that only follow from an earlier one."""
    our_fault: re.Pattern[str] | None = None
    """Exceptions that come of running with no GPU, or of our own stand-ins."""
    out_of_memory: re.Pattern[str]
    unsupported_flag: re.Pattern[str]
    """Captures the name of a flag that the engine parses, and then refuses."""


@dataclass(frozen=True, kw_only=True)
class Metrics:
    """The names of the Prometheus counters that prove that a feature was in use."""

    drafts_proposed: str
    drafts_accepted: str
    preemptions: str
    prefix_cache_hits: str


@dataclass(frozen=True, kw_only=True)
class LaunchRecipe:
    """How an engine's image is started with a real model."""

    name: str
    program: tuple[str, ...]
    model_flag: str | None = None
    """The flag that names the model, or None if the model is the first argument."""
    hub_flag: str | None = None
    """In place of `model_flag`, for a model that is not a local path."""
    always: tuple[str, ...] = ()
    parser_flag: str | None = None
    parsers: Mapping[str, str] = field(default_factory=dict)
    """The engine's name for a format's parser, where it is not the format's name."""
    former_parsers: Mapping[str, str] = field(default_factory=dict)
    """The format of each parser name that only older releases have."""
    reasoning_flag: str | None = None
    reasoning_parsers: Mapping[str, str] = field(default_factory=dict)
    """The engine's name for a format's reasoning parser, where it is not the format's own."""
    renamed_reasoning_parsers: Mapping[str, str] = field(default_factory=dict)
    """The same, by the name of the reasoning parser."""
    trust_flag: str | None = "--trust-remote-code"
    gguf: bool = False
    """The engine reads a GGUF file, and not a Hugging Face folder."""
    plugin_flag: str | None = None
    template_flag: str = "--chat-template"
    template_suffix: str | None = None
    """If set, the engine takes a template only as a file whose name ends so."""
    parallelism: tuple[tuple[str, ...], ...] = ()
    """Groups of flags that mean the same. The product of their values is the number of GPUs."""
    within: Mapping[str, str] = field(default_factory=dict)
    """Switches under which a group, named by its first flag, uses the GPUs of the others."""

    def start(self, model: str) -> list[str]:
        """The command, up to and with its model."""
        return [*self.program, *filter(None, [self.model_flag]), model]

    def parser_of(self, model: Model) -> str:
        own = formats.of(model).tool_parser
        return model.parser or self.parsers.get(own, own)

    def reasoning_parser_of(self, model: Model) -> str | None:
        if not model.reasoning_parser and model.format in self.reasoning_parsers:
            return self.reasoning_parsers[model.format]
        thinking = formats.of(model).thinking
        own = model.reasoning_parser or (thinking.parser if thinking else None)
        return own and self.renamed_reasoning_parsers.get(own, own)

    def format_of(self, parser: str) -> str:
        """The reverse of `parser_of`. The result need not be a known format."""
        if parser in formats.names():
            return parser
        renamed = (name for name, own in self.parsers.items() if own == parser)
        return next(renamed, self.former_parsers.get(parser, parser))

    def lacking_parser(self, cell: Cell, capabilities: Json) -> str | None:
        model, named = cell.model, filter(None, (self.parser_flag, self.plugin_flag))
        # A parser that the user named or brought must exist, so the engine is left to refuse it.
        in_args = (flags.value(cell.args, flag) for flag in named)
        own_parser = any((model.parser, model.parser_plugin, model.format_file, *in_args))
        if not own_parser and self.parser_of(model) not in capabilities["tool_parsers"]:
            return f"the tool parser {self.parser_of(model)}"
        parser = self.reasoning_parser_of(model) if cell.server.reasoning else None
        known = model.reasoning_parser or parser in capabilities["reasoning_parsers"]
        if parser is not None and not known:
            return f"the reasoning parser {parser or 'of this model'}"
        return None


@dataclass(frozen=True, kw_only=True)
class ModelFiles:
    """The model that a server is given, if it is not the user's own."""

    folder: Path
    served_name: str
    template: str | None
    model_type: str | None
    """The user's `model_type`, if it differs from the one in the folder's config."""
    drafter: Path | None


class ChartContainer(NamedTuple):
    """A container that a Helm chart would make of its values."""

    place: tuple[str | int, ...]
    container: Json
    env: Any
    files: Json
    """The text of each file that the chart mounts."""


class EngineAdapter(Protocol):
    """An engine that can run with our own worker. `inside/PACKAGE/` is its other half."""

    project: Project
    launch: LaunchRecipe
    command_line: CommandLine
    startup: Startup
    metrics: Metrics
    counterparts: tuple[Counterpart, ...]
    """Its flags that the default engine spells in another way."""
    case_counterparts: tuple[Counterpart, ...]
    """The same, for the flags of a case."""
    script_field: str
    """The request field that takes a script to the model, and changes nothing else."""

    def server_args(self, cell: Cell, files: ModelFiles) -> list[str]:
        """Return the arguments after `launch.program`, for our own worker or the echo model."""

    def chart_containers(self, values: Any) -> Iterable[ChartContainer]:
        """Return the servers of a document, if it holds the values of the engine's Helm chart."""

    def counters(self, totals: Mapping[str, float], cell: Cell) -> dict[str, float]:
        """Return the values of `metrics`, given the total of each counter of `/metrics`."""

    def spellings(self, format: Format, want: Want, tool_choice: Any = None) -> list[list[str]]:
        """Return the format's ways to write a want, and any that this engine's grammars force."""

    def thinks(self, cell: Cell) -> bool:
        """Whether the model must close its reasoning before it answers."""

    def lacking(self, cell: Cell, capabilities: Json) -> str | None:
        """Describe what the cell needs and the engine lacks, or return None."""

    def limit(self, cell: Cell, capabilities: Json) -> str | None:
        """Say why enginegate cannot run the cell on this engine, or return None."""
