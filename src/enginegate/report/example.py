"""The one trial that a report shows for a finding."""

import difflib
import json
import re
from dataclasses import dataclass

from enginegate.judge.findings import Finding
from enginegate.model.apis import APIS
from enginegate.model.records import Observation

# Left out of a request's summary, since every request to a real model has them.
STEADYING = ("temperature", "seed")
MOST_WORDS = 2000


@dataclass(frozen=True)
class Side:
    engine: str
    observation: Observation
    value: str | None = None
    """The one value that the finding is about."""

    @property
    def outcome(self) -> str:
        observation = self.observation
        if observation.died:
            return f"the engine died: {observation.died}"
        if self.value is not None:
            refused = self.value.startswith("HTTP") and observation.reply.error
            return f"{self.value}: {refused}" if refused else self.value
        raw = observation.case.path and observation.reply.error is None
        return observation.exchange.body if raw else str(observation.reply)


@dataclass(frozen=True)
class Example:
    sides: list[Side]
    """The baseline's side, if it ran, and then the candidate's."""

    @property
    def observation(self) -> Observation:
        return self.sides[-1].observation

    @property
    def path(self) -> str:
        case = self.observation.case
        return case.path or APIS[case.api[0]].PATH

    def marked_outcomes(self) -> list[tuple[Side, list[tuple[str, bool]]]]:
        """Each side's outcome in pieces, and whether each piece differs from the other side's."""
        words = [re.findall(r"\w+|\W", side.outcome) for side in (self.sides[0], self.sides[-1])]
        before, after = (
            [*each[:MOST_WORDS], *["..."] * (len(each) > MOST_WORDS)] for each in words
        )
        steps = difflib.SequenceMatcher(
            None, before, after, autojunk=len(after) > 400
        ).get_opcodes()
        pieces = (
            [("".join(before[a:b]), tag != "equal") for tag, a, b, _, _ in steps if a < b],
            [("".join(after[a:b]), tag != "equal") for tag, _, _, a, b in steps if a < b],
        )
        return list(zip(self.sides, pieces, strict=False))

    @property
    def request_in_brief(self) -> str:
        case = self.observation.case
        parts = [
            f"{key}={json.dumps(value, ensure_ascii=False)}"
            for key, value in case.request.items()
            if key not in STEADYING
        ]
        strict = {None: "unset", True: "true", False: "false"}
        tools = [f"{tool.name} (strict {strict[tool.strict]})" for tool in case.tools[:2]]
        if tools:
            more = f" and {len(case.tools) - 2} more" if len(case.tools) > 2 else ""
            parts.append(f"tools {', '.join(tools)}{more}")
        variant = f" [{case.variant}]" if case.variant else ""
        return f"{self.path} {', '.join(parts)}{variant}"


def example(finding: Finding) -> Example | None:
    before, after = finding.observations
    if after is None:
        return None
    old, new = finding.example.difference.values or (None, None)
    sides = [Side(finding.example.graded.deployment.engine.label, after, new)]
    if before and finding.example.baseline:
        sides.insert(0, Side(finding.example.baseline.deployment.engine.label, before, old))
    return Example(sides)


def value_diff(finding: Finding) -> list[str]:
    """How a prompt or a tag differs from its reference."""
    difference = finding.example.difference
    if finding.withheld or difference.before is None:
        return []
    values = difference.values or (difference.before.value, difference.after.value)
    if "\n" not in "".join(values):
        return []
    before, after = (value.split("\n") for value in values)
    return list(difflib.unified_diff(before, after, n=1, lineterm=""))[2:]
