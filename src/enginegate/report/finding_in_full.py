"""What `report --finding` prints: each different way in which a finding shows."""

from collections.abc import Iterator, Sequence

from enginegate.judge.comparison import Occurrence
from enginegate.judge.findings import Finding
from enginegate.judge.verdict import Judgement
from enginegate.model.policy import matches
from enginegate.report import terminal, wording
from enginegate.report.example import value_diff
from enginegate.util.errors import UsageError
from enginegate.util.text import one_line, printable

MOST_EXAMPLES = 12
Part = tuple[Finding, list[str]]
"""One occurrence of a finding, and the lines of its diff that no earlier one has."""


def render(judgement: Judgement, patterns: Sequence[str]) -> str:
    for pattern in patterns:
        if not any(_is_named(each, [pattern]) for each in judgement.findings):
            raise UsageError(
                f"--finding {pattern}: the run has no such finding. Its report.html has every id."
            )
    chosen = (each for each in judgement.findings if _is_named(each, patterns))
    blocks = ["\n".join(lines) for finding in chosen for lines in _blocks(finding)]
    return printable("\n\n".join([*filter(None, blocks), terminal.verdict_line(judgement)]))


def _is_named(finding: Finding, patterns: Sequence[str]) -> bool:
    return any(matches(id, tuple(patterns)) for id in (finding.id, finding.id.partition(":")[0]))


def _blocks(finding: Finding) -> Iterator[Iterator[str]]:
    yield terminal.finding_lines(finding, whole_diff=True)
    if len(finding.occurrences) == 1:
        return
    shown: set[str] = set()
    met = _parts(finding, finding.impact.occurrences if finding.impact else (), shown)
    others = _parts(finding, finding.occurrences, shown)
    headings = "What your traffic can meet:", "The other cases:" if met else "Its cases:"
    for heading, parts in zip(headings, (met, others), strict=True):
        if parts:
            yield iter([heading])
            yield from (_part_lines(*each) for each in parts[:MOST_EXAMPLES])
            yield (one_line(f"  {_heading(each)}") for each, _ in parts[MOST_EXAMPLES:])


def _parts(finding: Finding, occurrences: Sequence[Occurrence], shown: set[str]) -> list[Part]:
    """Keep each occurrence whose title or diff has a line that is not in `shown`, and add it."""
    parts = []
    for part in map(finding.narrowed_to, occurrences):
        edits = [line for line in value_diff(part) if line[0] in "+-" and line not in shown]
        if edits or part.title not in shown:
            parts.append((part, edits))
            shown |= {part.title, *edits}
    return parts


def _heading(part: Finding) -> str:
    observation = part.observations[1]
    return f"{part.title} [{observation.case.id}]" if observation else part.title


def _part_lines(part: Finding, edits: list[str]) -> Iterator[str]:
    yield from wording.wrapped(f"  {_heading(part)}", "  ")
    yield from terminal.example_lines(part, edits)
