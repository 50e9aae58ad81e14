"""`summary.md`: the verdict for a job summary or an issue."""

from collections.abc import Iterable, Iterator

from enginegate.judge.findings import Finding
from enginegate.judge.verdict import Judgement
from enginegate.report import advice, terminal, wording
from enginegate.report.heat import heat_map
from enginegate.report.published import NOTICE
from enginegate.report.sections import sections
from enginegate.report.wording import markdown as text

# GitHub takes 1 MiB for a step's summary, and 65,536 characters for an issue.
MOST_BYTES = 60_000
MOST_IN_FULL = 10
MOST_ROWS = 40
LONGEST_LINE = 1000
CUT = "The rest is too long for this page, and is in report.html."


def fenced(lines: Iterable[str]) -> str:
    body = "\n".join(wording.one_line(line, LONGEST_LINE) for line in lines)
    return wording.fenced(body, "text")


def table(head: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    titles, listed = list(head), list(rows)
    lines = [
        "| " + " | ".join(text(cell, LONGEST_LINE) for cell in row) + " |"
        for row in (titles, *listed[:MOST_ROWS])
    ]
    lines.insert(1, "|" + "---|" * len(titles))
    return "\n".join(lines) + f"\n\nAnd {len(listed) - MOST_ROWS} more." * (len(listed) > MOST_ROWS)


def within_limit(blocks: Iterable[str], most_bytes: int = MOST_BYTES) -> str:
    """Join as many whole blocks as fit, so that no fence or table is left open."""
    kept, size = [], len(CUT)
    for block in blocks:
        if (size := size + len(block.encode()) + 2) > most_bytes:
            kept.append(CUT)
            break
        kept.append(block)
    return "\n\n".join(kept) + "\n"


def render(judgement: Judgement) -> str:
    return within_limit(blocks(judgement))


def blocks(judgement: Judgement) -> Iterator[str]:
    word = wording.verdict_word(judgement).upper()
    yield f"## {word}: {text(wording.subject(judgement))}"
    yield f"{wording.tally(judgement).capitalize()}. {wording.basis(judgement)}"
    for step in advice.steps(judgement):
        yield f"**To do.** {text(step.text, LONGEST_LINE)}"
        if step.command:
            yield fenced([step.command])
    yield from (
        f"**Note.** {text(notice, LONGEST_LINE)}" for notice in judgement.notices[:MOST_ROWS]
    )
    if judgement.withheld:
        yield NOTICE
    if judgement.findings:
        yield "### Findings"
        head = ["", "Finding", "Formats", *["Your traffic"] * bool(judgement.run.plan.shapes)]
        yield table(head, (_row(each)[: len(head)] for each in judgement.findings))
    for finding in [each for each in judgement.findings if each.fails][:MOST_IN_FULL]:
        yield fenced(terminal.finding_lines(finding))
    for error in judgement.errors[:MOST_IN_FULL]:
        yield fenced(terminal.error_lines(error))
    yield from (fenced(block) for section in sections() for block in section.markdown(judgement))
    engines = [engine.label for engine in judgement.run.plan.engines]
    rows = (
        [setting, *(str(row[e][1]) if e in row else "not run" for e in engines)]
        for setting, row in heat_map(judgement).items()
    )
    yield "### Where"
    yield table(["Model and flags", *engines], rows)
    if judgement.gaps:
        yield "### Not tested"
        yield table(
            ("Why", "Where"), ((g.reason, wording.some(g.places, 3)) for g in judgement.gaps)
        )


def _row(finding: Finding) -> tuple[str, ...]:
    formats = wording.some(finding.formats, 3)
    return wording.change_word(finding), finding.title, formats, wording.affected(finding)
