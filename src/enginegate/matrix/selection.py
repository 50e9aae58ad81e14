"""The options that choose what a plan runs, shared by the command line and by pytest."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from enginegate import checks, formats
from enginegate.errors import UsageError, suggest
from enginegate.inputs.case_file import read_cases
from enginegate.inputs.tool_file import read_tools
from enginegate.matrix.plan import Depth, Plan, SentChoice
from enginegate.matrix.policy import Acceptance, Demand

ON_REQUEST = ("cases", "tools")


def default_suites() -> list[str]:
    return [suite for suite in checks.suites() if suite not in ON_REQUEST]


def split_commas(values: Sequence[str]) -> list[str]:
    return [name.strip() for value in values for name in value.split(",") if name.strip()]


def parse_demand(written: str) -> Demand:
    """`LEVEL`, `CHOICE=LEVEL` or `CHOICE/STRICT=LEVEL`."""
    square, _, level = written.rpartition("=")
    choice, _, strict = square.partition("/")
    parts = {"tool_choice": split_commas([choice]), "strict": split_commas([strict])}
    try:
        return Demand.model_validate({"level": level} | {k: v for k, v in parts.items() if v})
    except ValueError:
        raise UsageError(
            f"--demand {written}: write a level (envelope or arguments), or one for some squares, "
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

    def apply(self, plan: Plan) -> Plan:
        command = list(plan.command)
        changes: dict[str, Any] = {
            "fresh": self.fresh,
            "depth": self.depth or plan.depth,
            "only_cases": tuple(self.only_cases),
            "suites": self._suites(plan),
            "demands": (*plan.demands, *map(parse_demand, self.demands)),
            "accepted": (*plan.accepted, *map(_accept_everywhere, self.accept)),
            "acknowledged": (*plan.acknowledged, *self.acknowledge),
            "narrowed": bool(self.formats or self.suites or self.only_cases or self.case_files),
        }
        if names := [formats.get(name).name for name in split_commas(self.formats)]:
            for name in names:
                if name not in (present := {model.format for model in plan.models}):
                    raise UsageError(f"No model has the format {name}. {suggest(name, present)}")
            changes["models"] = tuple(model for model in plan.models if model.format in names)
        if self.case_files:
            changes["cases"] = read_cases(*self.case_files)
        if self.tool_files:
            changes["tools"] = read_tools(*self.tool_files)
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
        return plan.model_copy(update=changes | {"command": tuple(command)})

    def _suites(self, plan: Plan) -> tuple[str, ...]:
        named = split_commas(self.suites)
        for name in named:
            if name not in checks.suites():
                raise UsageError(f"Unknown suite {name!r}. {suggest(name, checks.suites())}")
        if self.case_files:
            named.append("cases")
        return tuple(dict.fromkeys([*(named or plan.suites), *["tools"] * bool(self.tool_files)]))


def _accept_everywhere(fault_id: str) -> Acceptance:
    return Acceptance(id=fault_id, reason="Accepted with --accept.", engines=("*",))
