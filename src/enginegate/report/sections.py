"""A suite's own part of the reports: `SECTION`, in the `report.py` of its folder."""

import functools
import inspect
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from markupsafe import Markup

from enginegate.judge.verdict import Judgement
from enginegate.model.cases import Json
from enginegate.report import pages
from enginegate.suites import modules

Point = tuple[float, float, float]
"""A value, and the ends of its interval."""


class HtmlPart(NamedTuple):
    anchor: str
    title: str
    body: Markup


class Section:
    """A suite's report section. Methods run for every run, and return nothing if it did not."""

    position = 50
    """Sections are shown in this order."""

    def terminal(self, judgement: Judgement) -> Iterable[Iterable[str]]:
        """Return blocks of lines for the terminal."""
        return ()

    def brief(self, judgement: Judgement) -> Iterable[Iterable[str]]:
        """Return the blocks that are shown even without `--verbose`."""
        return ()

    def markdown(self, judgement: Judgement) -> Iterable[Iterable[str]]:
        """Return blocks of lines for `summary.md`, where they are shown as code."""
        return ()

    def html(self, judgement: Judgement) -> HtmlPart | None:
        return None

    def shows_table(self, name: str) -> bool:
        """Whether this section shows the table. The HTML report lists the others itself."""
        return False

    def summary(self, judgement: Judgement) -> Json:
        """More keys for `summary.json`."""
        return {}

    def trends(self, judgement: Judgement) -> dict[str, dict[str, Point]]:
        """For the history site: by chart, the value of each line."""
        return {}

    def atlas(self, judgement: Judgement) -> Iterable[str]:
        """Lines of Markdown for `atlas.md`."""
        return ()

    def export(self, judgement: Judgement, folder: Path) -> None:
        """Write more files beside the reports."""

    def render(self, anchor: str, title: str, **values: Any) -> HtmlPart:
        """Fill in the `report.html.jinja` that lies beside the section's module."""
        template = Path(inspect.getfile(type(self))).with_name("report.html.jinja")
        return HtmlPart(anchor, title, pages.render_part(template, **values))


@functools.cache
def sections() -> list[Section]:
    return sorted((each.SECTION for each in modules("report.py")), key=lambda each: each.position)
