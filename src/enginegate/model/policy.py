"""What a user demands of an engine, and which findings they have accepted."""

import fnmatch
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from enginegate.model.cell import Deployment
from enginegate.model.squares import Level, Square, Strict, ToolChoice
from enginegate.parsing.config_model import ConfigModel, Names, as_list, as_text, wrong


def _words(value: Any) -> Any:
    return [as_text(item) for item in as_list(value)]


def matches(name: str, patterns: tuple[str, ...]) -> bool:
    return not patterns or any(name == p or fnmatch.fnmatchcase(name, p) for p in patterns)


class Scope(ConfigModel):
    """Selects parts of the matrix. An omitted list matches everything, and `*` is a wildcard."""

    engines: Names = ()
    formats: Names = ()
    models: Names = ()
    flags: Names = ()

    def includes(self, deployment: Deployment) -> bool:
        return (
            matches(deployment.engine.label, self.engines)
            and matches(deployment.model.format, self.formats)
            and matches(deployment.model.label, self.models)
            and matches(deployment.flags.label, self.flags)
        )


class Demand(Scope):
    """The minimum enforcement level required for the given `tool_choice` and `strict` values."""

    level: Level
    tool_choice: Annotated[
        tuple[ToolChoice, ...],
        BeforeValidator(_words, json_schema_input_type=ToolChoice | list[ToolChoice]),
    ] = ("auto", "required", "named")
    strict: Annotated[
        tuple[Strict, ...],
        BeforeValidator(_words, json_schema_input_type=Strict | bool | list[Strict | bool]),
    ] = ()

    def covers(self, square: Square, deployment: Deployment) -> bool:
        return (
            self.includes(deployment)
            and matches(square.tool_choice, self.tool_choice)
            and matches(square.strict, self.strict)
        )


class Acceptance(Scope):
    """A known finding that does not fail the run when it occurs within this scope."""

    id: str
    reason: str = Field(min_length=1)
    cases: Names = ()

    @model_validator(mode="after")
    def _has_a_scope(self) -> Self:
        if not (self.engines or self.formats or self.models or self.flags or self.cases):
            raise wrong(
                "say where this is accepted, with `engines`, `formats` or `cases`, "
                "so that the same fault in a new place still fails."
            )
        return self

    def covers(
        self, fault_id: str, deployment: Deployment, case: str, *, regressed: bool = True
    ) -> bool:
        accepted = self.id if regressed else self.id.removesuffix(":still-failing")
        return accepted == fault_id and self.includes(deployment) and matches(case, self.cases)
