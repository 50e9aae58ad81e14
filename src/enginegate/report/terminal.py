"""What `--verbose` prints: every failing finding, with most details left to the HTML report."""

from collections.abc import Iterator
from pathlib import Path

from enginegate.judge import startup
from enginegate.judge.findings import Finding
from enginegate.judge.verdict import Error, Judgement
from enginegate.model.cell import UNKNOWN_FORMAT
from enginegate.model.records import Bisection
from enginegate.report import wording
from enginegate.report.defaults import changed_defaults
from enginegate.report.example import example, value_diff
from enginegate.report.sections import sections
from enginegate.report.wording import WIDTH, some, wrapped
from enginegate.util.text import one_line, printable

LONGEST_VALUE = 260
MOST_IN_FULL = 3
MOST_IN_BRIEF = 8
MOST_DIFF_LINES = 8
MOST_GAPS = 4
MOST_DAMAGES = 2
MOST_DEFAULTS = 4
MOST_ERRORS = 3


def render(judgement: Judgement, folder: Path | None = None) -> str:
    blocks = [
        _heading(judgement),
        *(error_lines(error) for error in judgement.errors[:MOST_ERRORS]),
        *(finding_lines(each) for each in judgement.findings if _is_about_starting(each)),
        *(block for section in sections() for block in section.terminal(judgement)),
        *_findings(judgement),
        (line for notice in judgement.notices for line in wrapped(notice, "  ")),
        _defaults(judgement),
        _not_judged(judgement),
        map(one_line, wording.bisection_lines(judgement.run.explanations.bisection or Bisection())),
        iter(
            [verdict_line(judgement), f"Report: {(folder or judgement.run.folder) / 'report.html'}"]
        ),
    ]
    return printable("\n\n".join(filter(None, ("\n".join(lines) for lines in blocks))))


def _is_about_starting(finding: Finding) -> bool:
    return finding.fails and finding.example.graded.check is startup.CHECK


def verdict_line(judgement: Judgement) -> str:
    word = wording.verdict_word(judgement).upper()
    return f"{word}  {wording.subject(judgement)}: {wording.tally(judgement)}"


def _heading(judgement: Judgement) -> Iterator[str]:
    yield verdict_line(judgement)
    formats = {each.deployment.model.format for each in judgement.graded if each.results}
    yield (
        f"  {judgement.requests:,} requests in {len(formats)} format{'s' * (len(formats) != 1)}, "
        f"to {wording.evidence(judgement)}"
    )
    for engine in judgement.run.plan.engines:
        yield one_line(f"  {engine.label}: {wording.engine_line(judgement, engine.label)}")


def error_lines(error: Error) -> Iterator[str]:
    yield from wrapped(f"error  {error.engine}: {error.cause}", "  ")
    yield f"  in {some(error.cells, 3)}"
    yield from (f"  | {one_line(line)}" for line in error.log.splitlines())


def field(label: str, text: str, width: int | None = LONGEST_VALUE) -> str:
    return f"  {label:<9} {one_line(text, width)}"


def example_lines(finding: Finding, diff: list[str]) -> Iterator[str]:
    if shown := example(finding):
        yield field("request", shown.request_in_brief)
        if shown.observation.wanted:
            yield field("scripted", shown.observation.wanted)
        for side in shown.sides:
            yield field(side.engine, side.outcome)
            if refusal := side.observation.refusal:
                yield field("", f"({refusal})")
    detail = finding.detail
    if detail not in ("", finding.title, shown and shown.sides[-1].outcome):
        yield field("detail", detail)
    yield from (field("diff", line) for line in diff)


def finding_lines(finding: Finding, *, whole_diff: bool = False) -> Iterator[str]:
    yield one_line(f"{wording.change_word(finding)}  {finding.id}")
    yield from wrapped(f"  {finding.title}", "  ")
    if finding.formats != [UNKNOWN_FORMAT]:
        yield field("formats", some(finding.formats, 14))
    if len(finding.example.graded.run.plan.engines) > 2:
        yield field("engines", some(finding.engines))
    if finding.impact:
        yield field("traffic", wording.affected(finding))
        if finding.title_for_traffic != finding.title:
            yield field("", finding.title_for_traffic, None)
    diff = value_diff(finding)
    if not whole_diff and (rest := len(diff[MOST_DIFF_LINES:])):
        diff = [*diff[:MOST_DIFF_LINES], f"... and {rest} more, printed by --finding"]
    yield from example_lines(finding, diff)
    notes = list(wording.remedy_notes(finding))
    more = [note for note in notes if note[0] == "damages"][MOST_DAMAGES:]
    for label, note in notes:
        if (label, note) not in more and label != "changes":
            yield field("" if label == "command" else label, note, None)
    if more or any(label == "changes" for label, _ in notes):
        yield field("", "The report lists all else that it changes.")
    if finding.reproduce:
        yield field("reproduce", finding.reproduce, None)
    if finding.fails:
        yield field("accept", wording.acceptance(finding), None)


def _findings(judgement: Judgement) -> Iterator[Iterator[str]]:
    failing = [each for each in judgement.findings if each.fails and not _is_about_starting(each)]
    yield from map(finding_lines, failing[:MOST_IN_FULL])
    passing = [finding for finding in judgement.findings if not finding.fails]
    # Changes first: what both engines get wrong is the least urgent.
    passing.sort(key=lambda e: (not e.let_through, bool(e.accepted) or e.change == "still-failing"))
    always_listed = len(failing[MOST_IN_FULL:]) + sum(each.let_through for each in passing)
    yield _in_brief([*failing[MOST_IN_FULL:], *passing], max(always_listed, MOST_IN_BRIEF))
    if len(failing) > MOST_IN_BRIEF:
        yield iter([one_line(f"To accept them all: {wording.acceptance_of_all(judgement)}")])


def _in_brief(findings: list[Finding], room: int) -> Iterator[str]:
    for finding in findings[:room]:
        width = LONGEST_VALUE if finding.fails else WIDTH + 10
        title = wording.shortened(finding.title_for_traffic, width)
        line = f"{wording.change_word(finding):<14}{title}"
        if len(finding.example.graded.run.plan.models) > 1:
            line += f" [{some(finding.formats, 2)}]"
        if finding.search and finding.search.remedy:
            line += f" Remedy: {finding.search.remedy.text}"
        line += " (your traffic: not affected)" * finding.let_through
        yield from wrapped(line, " " * 14)
        if finding.fails:
            traffic = f"  (your traffic: {wording.affected(finding)})" * bool(finding.impact)
            yield one_line(" " * 14 + wording.acceptance(finding) + traffic)
    if len(findings) > room:
        yield f"... and {len(findings) - room} more that do not fail, in the report"


def _defaults(judgement: Judgement) -> Iterator[str]:
    for engine, changes in changed_defaults(judgement.run).items():
        if changes:
            yield f"{len(changes)} flags, defaults and parsers differ in {engine}, among them:"
            yield from (one_line(f"  {change}", WIDTH) for change in changes[:MOST_DEFAULTS])


def _not_judged(judgement: Judgement) -> Iterator[str]:
    for gap in judgement.gaps[:MOST_GAPS]:
        word = "inconclusive" if gap.blocking else "not judged"
        yield from wrapped(f"{word:<14}{gap.reason} [{some(gap.places, 2)}]", " " * 14)
    for count, noun in (
        (len(judgement.gaps) - MOST_GAPS, "things not judged"),
        (len(judgement.errors) - MOST_ERRORS, "errors"),
    ):
        if count > 0:
            yield f"... and {count} more {noun}, in the report"
    for acceptance in judgement.stale:
        yield one_line(f"{'stale':<14}{acceptance.id} is accepted, and did not occur.")
