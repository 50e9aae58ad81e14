"""One tool's row in the table of the user's tools."""

from collections.abc import Sequence
from dataclasses import dataclass

from enginegate.checks.conformance import InstanceOutcome
from enginegate.model.results import TableEntry


@dataclass(frozen=True, kw_only=True)
class ToolEntry(TableEntry):
    enforced: int
    constraints: int
    damaged: bool
    """A valid call does not come back intact."""

    @classmethod
    def of(cls, tool: str, way: str, outcomes: Sequence[InstanceOutcome]) -> "ToolEntry":
        tried = [each for each in outcomes if each.breaks and each.kind != "unjudged"]
        ignored = [each.name.removeprefix("if strict ") for each in tried if each.fault]
        enforced = len(tried) - len(ignored)
        text = f"enforces {enforced} of {len(tried)}"
        if enforced and ignored:
            text += f" (not: {', '.join(ignored)})"
        if damage := sorted({each.word for each in outcomes if each.fault and not each.breaks}):
            text += f"; damages valid calls: {', '.join(damage)}"
        return cls(
            "tools",
            tool,
            way,
            text,
            enforced=enforced,
            constraints=len(tried),
            damaged=bool(damage),
        )
