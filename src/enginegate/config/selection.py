"""The options that choose what a plan runs, shared by the command line and by pytest."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from enginegate import checks, formats
from enginegate.config import own_format
from enginegate.config.case_file import read_cases
from enginegate.config.hooks import ConfiguresPlan
from enginegate.config.tool_file import read_clients
from enginegate.model.plan import Depth, GateOn, Plan, Selected, SentChoice
from enginegate.model.policy import Acceptance, Demand
from enginegate.util.errors import UsageError, suggest


def default_suites() -> list[str]:
    return sorted({check.suite for check in checks.all_checks().values() if check.by_default})


def split_commas(values: Sequence[str]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def parse_demand(written: str) -> Demand:
    """Parse a `--demand` value: `LEVEL`, `CHOICE=LEVEL` or `CHOICE/STRICT=LEVEL`."""
    square, _, level = written.rpartition("=")
    choice, _, strict = square.partition("/")
    parts = {"tool_choice": split_commas([choice]), "strict": split_commas([strict])}
    try:
        return Demand.model_validate({"level": level} | {k: v for k, v in parts.items() if v})
    except ValueError:
        raise UsageError(
            f"--demand {written}: write a level (envelope or arguments), or one for some requests, "
            "such as required=arguments or auto/unset=envelope."
        ) from None


@dataclass(frozen=True)
class Selection:
    formats: Sequence[str] = ()
    suites: Sequence[str] = ()
    depth: Depth | None = None
    case_files: Sequence[Path] = ()
    tool_files: Sequence[Path] = ()
    tool_choice: SentChoice | None = None
    only_cases: Sequence[str] = ()
    demands: Sequence[str] = ()
    accept: Sequence[str] = ()
    acknowledge: Sequence[str] = ()
    fresh: bool = False
    resume: bool = False
    traffic: Mapping[str, Any] = field(default_factory=dict)
    """Settings of the accuracy suite, by their names in a matrix. None or False: not given."""
    replay: Path | None = None
    slowdown: float | None = None
    gate_on: GateOn | None = None

    def apply(self, plan: Plan) -> Plan:
        command = list(plan.command)
        changes: dict[str, Any] = {
            "fresh": self.fresh,
            "resume": self.resume,
            "depth": self.depth or plan.depth,
            "only_cases": tuple(self.only_cases),
            "suites": self._suites(plan),
            "demands": (*plan.demands, *map(parse_demand, self.demands)),
            "accepted": (*plan.accepted, *map(accept_everywhere, self.accept)),
            "acknowledged": (*plan.acknowledged, *self.acknowledge),
            "narrowed": any(
                (self.formats, self.suites, self.only_cases, self.case_files, self.replay)
            ),
        }
        read = (*self.case_files, *self.tool_files, *filter(None, [self.replay]))
        changes["inputs"] = (*plan.inputs, *(str(path.absolute()) for path in read))
        if names := self._format_names(plan):
            for name in names:
                if name not in (present := {model.format for model in plan.models}):
                    raise UsageError(f"No model has the format {name}. {suggest(name, present)}")
            changes["models"] = tuple(model for model in plan.models if model.format in names)
        if self.case_files:
            changes["cases"] = read_cases(*self.case_files, models=plan.models)
        if self.tool_files:
            changes |= read_clients(*self.tool_files)._asdict()
        changes["selected"] = self._selected(plan, has_tools=bool(changes.get("tools")))
        if self.tool_choice:
            changes["tool_choice"] = self.tool_choice
            command += ["--tool-choice", self.tool_choice]
        repeated = {
            "--cases": self.case_files,
            "--tools": self.tool_files,
            "--demand": self.demands,
        }
        for flag, values in repeated.items():
            command += [word for value in values for word in (flag, str(value))]
        if changes["depth"] != plan.depth:
            command += ["--depth", changes["depth"]]
        command += _as_options(self.given_traffic)
        if self.slowdown:
            changes["slowdown"] = self.slowdown
            command += ["--slowdown", str(self.slowdown)]
        plan = plan.model_copy(update=changes | {"command": tuple(command)})
        plan = gated_on(plan, self.gate_on)
        for check in checks.all_checks().values():
            plan = check.configure(plan, self) if isinstance(check, ConfiguresPlan) else plan
        return plan

    @property
    def given_traffic(self) -> dict[str, Any]:
        given = self.traffic.items()
        return {k: v for k, v in given if v is not None and v is not False and v not in ((), [])}

    def _format_names(self, plan: Plan) -> list[str]:
        """Return the formats to which the plan is narrowed. Each is a name or a file."""
        written, present = split_commas(self.formats), {model.format for model in plan.models}
        if formats.ALL in written and not present >= set(formats.names()):
            raise UsageError("--format only narrows a matrix. Write `models: [all]` in it.")
        return [
            name
            if name in present
            else (formats.read(Path(name)) if own_format.is_file(name) else formats.get(name)).name
            for name in written * (formats.ALL not in written)
        ]

    def _selected(self, plan: Plan, *, has_tools: bool) -> Selected:
        """Return what was requested by name, and so must match something.

        Options that narrow the run lift this requirement from the matrix's own suites or demands.
        """
        suites, names = split_commas(self.suites), self._format_names(plan)
        if not self.only_cases:
            files = {"cases": self.case_files, "tools": has_tools, "replay": self.replay}
            suites += [suite for suite, given in files.items() if given]
        if not any((self.suites, self.only_cases, self.case_files, self.replay, names)):
            suites += plan.selected.suites
        return Selected(
            suites=tuple(suites),
            cases=tuple(self.only_cases),
            formats=tuple(names),
            demands=() if names else plan.selected.demands,
        )

    def _suites(self, plan: Plan) -> tuple[str, ...]:
        for flag, given in (("--suite", self.suites), ("--format", self.formats)):
            if not all(split_commas([value]) for value in given):
                raise UsageError(f"{flag} is empty. Give it a name, or leave it out.")
        named = split_commas(self.suites)
        for name in named:
            if name not in checks.suites():
                raise UsageError(f"Unknown suite {name!r}. {suggest(name, checks.suites())}")
        if self.case_files:
            named.append("cases")
        if self.replay:
            named.append("replay")
        added = ["tools"] * bool(self.tool_files) + ["accuracy"] * bool(
            self.traffic.get("requests")
        )
        return tuple(dict.fromkeys([*(named or plan.suites), *added]))


def _as_options(settings: Mapping[str, Any]) -> list[str]:
    words = []
    for name, given in settings.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            text = json.dumps(value) if isinstance(value, dict) else str(value)
            words += [f"--{name.replace('_', '-')}", *[text] * (value is not True)]
    return words


def gated_on(plan: Plan, gate_on: GateOn | None) -> Plan:
    plan = plan.model_copy(update={"gate_on": gate_on or plan.gate_on})
    if plan.gate_on == "traffic" and not plan.shapes:
        raise UsageError("A gate on your traffic needs your tools or requests. Give --tools FILE.")
    return plan


def accept_everywhere(fault_id: str) -> Acceptance:
    return Acceptance(id=fault_id, reason="Accepted with --accept.", engines=("*",))
