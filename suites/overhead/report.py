"""Timings in the reports."""

import dataclasses
from collections.abc import Iterable, Iterator

from enginegate.judge.verdict import Judgement
from enginegate.model.cases import Json
from enginegate.report.sections import HtmlPart, Point, Section

from . import SUITE

MOST_DEPLOYMENTS = 2


def _lines(judgement: Judgement) -> Iterator[str]:
    for timed in judgement.figures[SUITE][:MOST_DEPLOYMENTS]:
        title = f"Milliseconds on {timed.graded.deployment.label}"
        yield f"{title:<50}{'baseline':>9}{'this':>9}  ratio"
        for each in timed.figures:
            times = (each.baseline_milliseconds, each.milliseconds)
            shown = "".join(f"{'-' if ms is None else format(ms, '.2f'):>9}" for ms in times)
            yield f"  {each.name:<48}{shown}  {each.ratio or ''}".rstrip()


class OverheadSection(Section):
    def brief(self, judgement: Judgement) -> Iterable[Iterable[str]]:
        return self.terminal(judgement)

    def terminal(self, judgement: Judgement) -> Iterable[Iterable[str]]:
        return [_lines(judgement)]

    def html(self, judgement: Judgement) -> HtmlPart | None:
        every = judgement.figures[SUITE]
        return self.render(SUITE, "Overhead", judgement=judgement, every=every) if every else None

    def summary(self, judgement: Judgement) -> Json:
        timings = {
            each.graded.deployment.label: list(map(dataclasses.asdict, each.figures))
            for each in judgement.figures[SUITE]
        }
        return {SUITE: timings} if timings else {}

    def trends(self, judgement: Judgement) -> dict[str, dict[str, Point]]:
        ratios = {
            f"{each.graded.deployment.label}: {figure.name}": dataclasses.astuple(figure.ratio)
            for each in judgement.figures[SUITE]
            for figure in each.figures
            if figure.ratio
        }
        return {SUITE: ratios}


SECTION = OverheadSection()
