"""The report that ends a command: a screen or two, with the rest left to the HTML report."""

import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from enginegate.judge.findings import Finding
from enginegate.judge.verdict import Error, Judgement
from enginegate.model.cell import UNKNOWN_FORMAT
from enginegate.model.records import Bisection
from enginegate.model.squares import STRICTS, TOOL_CHOICES
from enginegate.report import accuracy, wording
from enginegate.report.defaults import changed_defaults
from enginegate.report.example import example, value_diff
from enginegate.report.tables import GridPair, Table, grid_pairs, tables
from enginegate.report.wording import some
from enginegate.util.text import one_line, printable

WIDTH = 100
LONGEST_VALUE = 260
MOST_GRIDS = 2
MOST_IN_FULL = 3
MOST_IN_BRIEF = 8
MOST_GAPS = 4
MOST_DAMAGES = 2
MOST_DEFAULTS = 4
MOST_ERRORS = 3


def render(judgement: Judgement, folder: Path | None = None) -> str:
    sections = [
        _heading(judgement),
        *(error_lines(error) for error in judgement.errors[:MOST_ERRORS]),
        *map(_grids, _grids_worth_showing(judgement)),
        _probes(judgement),
        _tools(judgement),
        accuracy.lines(judgement),
        _overhead(judgement),
        *_findings(judgement),
        _defaults(judgement),
        _not_judged(judgement),
        map(one_line, wording.bisection_lines(judgement.run.explanations.bisection or Bisection())),
        iter([_verdict(judgement), f"Report: {(folder or judgement.run.folder) / 'report.html'}"]),
    ]
    return printable("\n\n".join(filter(None, ("\n".join(lines) for lines in sections))))


def _verdict(judgement: Judgement) -> str:
    word = wording.verdict_word(judgement).upper()
    return f"{word}  {wording.subject(judgement)}: {wording.tally(judgement)}"


def _heading(judgement: Judgement) -> Iterator[str]:
    yield _verdict(judgement)
    formats = {each.deployment.model.format for each in judgement.graded if each.results}
    yield (
        f"  {judgement.requests:,} requests in {len(formats)} format{'s' * (len(formats) != 1)}, "
        f"to {wording.evidence(judgement)}"
    )
    for engine in judgement.run.plan.engines:
        yield one_line(f"  {engine.label}: {wording.engine_line(judgement, engine.label)}")


def _wrapped(text: str, indent: str = "") -> list[str]:
    lines = textwrap.wrap(
        one_line(text),
        WIDTH,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return list(map(one_line, lines))  # wrapping can bring `::` to the start of a line


def error_lines(error: Error) -> Iterator[str]:
    yield from _wrapped(f"error  {error.engine}: {error.cause}", "  ")
    yield f"  in {some(error.cells, 3)}"
    yield from (f"  | {one_line(line)}" for line in error.log.splitlines())


def _grids_worth_showing(judgement: Judgement) -> list[GridPair]:
    pairs = grid_pairs(judgement)
    return [pair for pair in pairs if pair.changed][:MOST_GRIDS] or pairs[:1]


def _grids(pair: GridPair) -> Iterator[str]:
    def row(grid: Table, choice: str, *, marked: bool) -> str:
        squares = [(choice, strict) for strict in STRICTS]
        cells = (
            grid.get(s, "-") + "*" * (marked and s in grid and pair.differs(s)) for s in squares
        )
        return "".join(f"{cell:<10} " for cell in cells)

    sides = [(pair.engine, pair.grid, True)]
    if pair.baseline and pair.baseline_grid:
        sides.insert(0, (pair.baseline, pair.baseline_grid, False))
    yield one_line(f"What the grammar enforces in {some(pair.places, 4)}")
    yield (" " * 12 + "".join(f"{label:<46}" for label, _, _ in sides)).rstrip()
    yield ("  strict:   " + ("".join(f"{s:<11}" for s in STRICTS) + "  ") * len(sides)).rstrip()
    for choice in TOOL_CHOICES:
        rows = (row(grid, choice, marked=marked) for _, grid, marked in sides)
        yield f"  {choice:<10}{'  '.join(rows)}".rstrip()


def _probes(judgement: Judgement) -> Iterator[str]:
    for deployment, found in tables(judgement).items():
        used = Counter(found.get("probes", {}).values())
        if used:
            told = "; ".join(f"{count} by {probe}" for probe, count in used.most_common())
            yield from _wrapped(f"Squares decided on {deployment}: {told}", "  ")


def _tools(judgement: Judgement) -> Iterator[str]:
    """Totals. The report has a row for each tool."""
    baseline = f"{judgement.run.plan.baseline}-"
    found = {name: each["tools"] for name, each in tables(judgement).items() if "tools" in each}
    for deployment in [name for name in found if not name.startswith(baseline)][:MOST_GRIDS]:
        table = found[deployment]
        yield f"Your tools on {deployment}"
        for way in dict.fromkeys(column for _, column in table):
            own = {tool: text for (tool, column), text in table.items() if column == way}
            counts = [list(map(int, re.findall(r"\d+", text)[:2])) for text in own.values()]
            enforced, tried = map(sum, zip(*counts, strict=True))
            damaged = [tool for tool, text in own.items() if "damages" in text]
            harm = (
                f"valid calls damaged in {some(damaged, 3)}" if damaged else "no valid call damaged"
            )
            yield one_line(f"  {way:<18} {enforced} of {tried} constraints enforced; {harm}")


def _overhead(judgement: Judgement) -> Iterator[str]:
    for timed in judgement.overhead[:MOST_GRIDS]:
        title = f"Milliseconds on {timed.graded.deployment.label}"
        yield f"{title:<50}{'baseline':>9}{'this':>9}  ratio"
        for each in timed.figures:
            times = (each.baseline_milliseconds, each.milliseconds)
            shown = "".join(f"{'-' if ms is None else format(ms, '.2f'):>9}" for ms in times)
            yield f"  {each.name:<48}{shown}  {each.ratio or ''}".rstrip()


def finding_lines(finding: Finding) -> Iterator[str]:
    def field(label: str, text: str, width: int | None = LONGEST_VALUE) -> str:
        return f"  {label:<9} {one_line(text, width)}"

    yield one_line(f"{wording.change_word(finding)}  {finding.id}")
    yield from _wrapped(f"  {finding.title}", "  ")
    if finding.formats != [UNKNOWN_FORMAT]:
        yield field("formats", some(finding.formats, 14))
    if len(finding.example.graded.run.plan.engines) > 2:
        yield field("engines", some(finding.engines))
    if shown := example(finding):
        yield field("request", shown.request_in_brief)
        if shown.observation.wanted:
            yield field("wanted", shown.observation.wanted)
        for side in shown.sides:
            yield field(side.engine, side.outcome)
            if refusal := side.observation.refusal:
                yield field("", f"({refusal})")
    detail = finding.detail
    if detail and not (shown and detail == shown.sides[-1].outcome):
        yield field("detail", detail)
    for line in value_diff(finding)[:8]:
        yield field("diff", line)
    notes = list(wording.remedy_notes(finding))
    more = [note for note in notes if note[0] == "damages"][MOST_DAMAGES:]
    for label, note in notes:
        if (label, note) not in more and label != "changes":
            yield field("" if label == "command" else label, note, None)
    if more or any(label == "changes" for label, _ in notes):
        yield field("", "The report lists all else that it changes.")
    if finding.reproduce:
        yield field("reproduce", finding.reproduce, None)


def _findings(judgement: Judgement) -> Iterator[Iterator[str]]:
    failing = [finding for finding in judgement.findings if finding.fails]
    yield from map(finding_lines, failing[:MOST_IN_FULL])
    passing = [finding for finding in judgement.findings if not finding.fails]
    # News first: what both engines get wrong is the least urgent.
    passing.sort(key=lambda each: bool(each.accepted) or each.change == "still-failing")
    yield _in_brief([*failing[MOST_IN_FULL:], *passing])


def _in_brief(findings: list[Finding]) -> Iterator[str]:
    for finding in findings[:MOST_IN_BRIEF]:
        title = one_line(finding.title, WIDTH + 10)
        line = f"{wording.change_word(finding):<14}{title} [{some(finding.formats, 2)}]"
        if finding.search and finding.search.remedy:
            line += f" Remedy: {finding.search.remedy.text}"
        yield from _wrapped(line, " " * 14)
    if len(findings) > MOST_IN_BRIEF:
        yield f"... and {len(findings) - MOST_IN_BRIEF} more, in the report"


def _defaults(judgement: Judgement) -> Iterator[str]:
    for engine, changes in changed_defaults(judgement.run).items():
        if changes:
            yield f"{len(changes)} flags, defaults and parsers differ in {engine}, among them:"
            yield from (one_line(f"  {change}", WIDTH) for change in changes[:MOST_DEFAULTS])


def _not_judged(judgement: Judgement) -> Iterator[str]:
    for gap in judgement.gaps[:MOST_GAPS]:
        word = "inconclusive" if gap.blocking else "not judged"
        yield from _wrapped(f"{word:<14}{gap.reason} [{some(gap.places, 2)}]", " " * 14)
    for count, noun in (
        (len(judgement.gaps) - MOST_GAPS, "things not judged"),
        (len(judgement.errors) - MOST_ERRORS, "errors"),
    ):
        if count > 0:
            yield f"... and {count} more {noun}, in the report"
    for acceptance in judgement.stale:
        yield one_line(f"{'stale':<14}{acceptance.id} is accepted, and did not occur.")
