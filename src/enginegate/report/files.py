"""The files that every judging command writes."""

from collections.abc import Callable
from pathlib import Path

from enginegate.files import write_atomically
from enginegate.judge.verdict import Judgement
from enginegate.report import html, summary

REPORTS: dict[str, Callable[[Judgement], str]] = {
    "summary.json": summary.render,
    "report.html": html.render,
}


def write(judgement: Judgement, folder: Path) -> None:
    for name, render in REPORTS.items():
        write_atomically(folder / name, render(judgement))
