"""The static site. It keeps what it needs of each run, so later runs are added to it."""

import datetime
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from enginegate.judge.verdict import Judgement
from enginegate.report import files, html, markdown, pages, wording
from enginegate.report.history import changes, run_summary
from enginegate.report.history.charts import Chart, chart
from enginegate.report.history.run_summary import RunSummary
from enginegate.report.published import published
from enginegate.store.run import RECORD
from enginegate.util.errors import UsageError
from enginegate.util.files import write_atomically

NIGHTS = "nights"
ISSUE = "issue.md"
MOST_SHOWN = 60


def add(judgements: Iterable[Judgement], folder: Path, *, with_text: bool = False) -> Judgement:
    """Add runs to the site, one at a time to save memory, and return the newest."""
    if (folder / RECORD).exists():
        raise UsageError(f"{folder}: holds a recorded run, which a site must not publish.")
    runs = {path.stem: run_summary.read(path) for path in (folder / NIGHTS).glob("*.json")}
    newest: tuple[RunSummary, Judgement] | None = None
    for judgement in judgements:
        shown = published(judgement, with_text=with_text)
        own = run_summary.of(shown)
        write_atomically(folder / NIGHTS / f"{own.name}.html", html.render(shown))
        write_atomically(folder / NIGHTS / f"{own.name}.json", own.text())
        runs[own.name] = own
        if newest is None or own.time >= newest[0].time:
            newest = own, judgement
    assert newest
    in_order = sorted(runs.values(), key=lambda each: (each.time, each is newest[0]))
    news = changes.news(in_order)
    write_atomically(folder / "index.html", _index(in_order, news))
    (folder / ".nojekyll").touch()
    (folder / ISSUE).unlink(missing_ok=True)
    shown = published(newest[1], with_text=with_text)
    for name, render in (files.REPORTS | {"summary.md": markdown.render}).items():
        write_atomically(folder / name, render(shown))
    if in_order[-1] is newest[0] and any(each.alerts for each in news):
        write_atomically(folder / ISSUE, markdown.within_limit(_issue(newest[0], news, shown)))
    return newest[1]


def note_failure(folder: Path, cause: str) -> None:
    """Write an issue.md about a run with no result. The next run will show it as missing."""
    today = datetime.datetime.now(datetime.UTC).date()
    write_atomically(folder / ISSUE, f"## No result on {today}\n\n{wording.markdown(cause)}\n")


def _issue(last: RunSummary, news: Sequence[changes.News], judgement: Judgement) -> Iterator[str]:
    yield f"## New on {last.time:%Y-%m-%d}"
    rows = ((each.kind, each.title, wording.some(each.deployments, 4)) for each in news)
    yield markdown.table(("", "What", "Where"), rows)
    yield from markdown.blocks(judgement)


def _index(runs: Sequence[RunSummary], news: Sequence[changes.News]) -> str:
    days = changes.timeline(runs)[-MOST_SHOWN:]
    shown = [each for _, each in days if each]

    def charts(kind: str, style: str) -> list[Chart]:
        names = sorted({name for each in shown for name in getattr(each, kind)})
        return [
            chart(
                name, [(day, getattr(n, kind).get(name) if n else None) for day, n in days], style
            )
            for name in names
        ]

    return pages.render(
        "history.html.jinja",
        last=runs[-1],
        first_run=len(runs) == 1,
        news=news,
        days=days,
        deployments=sorted({label for each in shown for label in each.cells}),
        accuracy=charts("accuracy", ".1%"),
        overhead=charts("overhead", ".2f"),
    )
