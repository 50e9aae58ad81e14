"""The files that every judging command writes."""

from collections.abc import Callable
from pathlib import Path

from enginegate.judge.verdict import Judgement
from enginegate.report import html, junit, markdown, summary
from enginegate.report.published import published
from enginegate.report.sections import sections
from enginegate.util import extensions
from enginegate.util.files import write_atomically

REPORTS: dict[str, Callable[[Judgement], str]] = {
    "summary.json": summary.render,
    "report.html": html.render,
    "junit.xml": junit.render,
}


def write(judgement: Judgement, folder: Path, *, with_text: bool = False) -> None:
    added = {point.name: own for point, own in extensions.load("enginegate.reports", object)}
    for name, render in (REPORTS | added).items():
        write_atomically(folder / name, render(judgement))
    shown = published(judgement, with_text=with_text)
    write_atomically(folder / "summary.md", markdown.render(shown))
    for section in sections():
        section.export(judgement, folder)
