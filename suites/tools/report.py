"""Totals for the terminal. The HTML report has a row for each tool."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from enginegate.judge.verdict import Judgement
from enginegate.report.sections import Section
from enginegate.report.wording import some
from enginegate.util.text import one_line

from .table import ToolEntry

MOST_DEPLOYMENTS = 2


def _lines(judgement: Judgement) -> Iterator[str]:
    found: dict[str, dict[str, list[ToolEntry]]] = defaultdict(lambda: defaultdict(list))
    for graded in judgement.graded:
        if graded.deployment.engine.label != judgement.run.plan.baseline:
            for mark in (result.mark for result in graded.results.values()):
                if isinstance(mark, ToolEntry):
                    found[graded.deployment.label][mark.column].append(mark)
    for deployment in list(found)[:MOST_DEPLOYMENTS]:
        yield f"Your tools on {deployment}"
        for way, entries in found[deployment].items():
            enforced = sum(each.enforced for each in entries)
            tried = sum(each.constraints for each in entries)
            damaged = [each.row for each in entries if each.damaged]
            harm = (
                f"valid calls damaged in {some(damaged, 3)}" if damaged else "no valid call damaged"
            )
            yield one_line(f"  {way:<18} {enforced} of {tried} constraints enforced; {harm}")


class ToolsSection(Section):
    position = 30

    def brief(self, judgement: Judgement) -> Iterable[Iterable[str]]:
        return self.terminal(judgement)

    def terminal(self, judgement: Judgement) -> Iterable[Iterable[str]]:
        return [] if judgement.withheld else [_lines(judgement)]


SECTION = ToolsSection()
