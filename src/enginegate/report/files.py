"""The files that every judging command writes."""

from collections.abc import Callable
from pathlib import Path

from enginegate.accuracy import k2vv
from enginegate.files import write_atomically
from enginegate.judge.verdict import Judgement
from enginegate.report import html, summary
from enginegate.runs.store import EXPORTS

REPORTS: dict[str, Callable[[Judgement], str]] = {
    "summary.json": summary.render,
    "report.html": html.render,
}


def write(judgement: Judgement, folder: Path) -> None:
    for name, render in REPORTS.items():
        write_atomically(folder / name, render(judgement))
    traffic = judgement.run.plan.traffic
    for label in (each.graded.deployment.label for each in judgement.accuracy):
        if traffic and (rows := judgement.run.rows(label)).exists():
            own = folder / EXPORTS / label
            k2vv.write(rows, own / "results.jsonl", own / "summary.json", traffic.extra_body)
