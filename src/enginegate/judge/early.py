"""Finding a first regression while a run is still being recorded."""

from collections import Counter
from pathlib import Path

from enginegate.judge import findings
from enginegate.judge.comparison import Gaps, compare
from enginegate.judge.findings import Finding
from enginegate.judge.grading import grade
from enginegate.store.run import Run


class EarlyJudge:
    """Compares a check's results as soon as a candidate and its baseline have all of them."""

    def __init__(self, folder: Path) -> None:
        self._folder, run = folder, Run(folder)
        self._items = {item.name: item for item in run.header.items}
        self._left = Counter((item.check, item.deployment) for item in run.header.items)
        pairs = ((each, run.plan.counterpart(each)) for each in run.plan.deployments())
        self._pairs = [{own.label, other.label} for own, other in pairs if other and other != own]

    def regression_after(self, recorded: str) -> Finding | None:
        """Take note that an item is recorded. Return the worst regression that this shows."""
        item = self._items[recorded]
        self._left[item.check, item.deployment] -= 1
        for pair in self._pairs:
            if item.deployment in pair and not any(self._left[item.check, e] for e in pair):
                run = Run(self._folder)
                own = [
                    e for e in run.header.items if e.check == item.check and e.deployment in pair
                ]
                found, _ = findings.group(compare(run, grade(run, own), Gaps()), run.plan)
                if worst := next((e for e in found if e.fails and e.change == "regressed"), None):
                    return worst
        return None
