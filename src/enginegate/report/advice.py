"""What to do about a verdict."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from enginegate.judge.findings import Finding
from enginegate.judge.verdict import Judgement
from enginegate.report.wording import counted, some

MOST_OF_A_KIND = 3


class NextStep(NamedTuple):
    text: str
    command: str = ""


def steps(judgement: Judgement) -> Iterator[NextStep]:
    failing = [finding for finding in judgement.findings if finding.fails]
    by_remedy: dict[str, list[Finding]] = defaultdict(list)
    for finding in failing:
        remedy = finding.search and finding.search.remedy
        by_remedy[remedy.text if remedy else ""].append(finding)
    uncured = by_remedy.pop("", [])
    yield from map(_remedy, by_remedy.values())
    if uncured:
        yield NextStep(
            f"No remedy is proven for {counted(len(uncured), 'finding')}. The worst: "
            f"{uncured[0].title}. Hold the change, or accept what you can live with (--accept ID)."
        )
    for error in judgement.errors[:MOST_OF_A_KIND]:
        yield NextStep(
            f"Fix this and run again, since {error.engine} was not fully tested: {error.cause}"
        )
    for gap in [gap for gap in judgement.gaps if gap.blocking][:MOST_OF_A_KIND]:
        yield NextStep(f"Inconclusive in {some(gap.places, 2)}: {gap.reason}")
    if judgement.verdict == "pass":
        known = sum(each.change in ("still-failing", "regressed") for each in judgement.findings)
        also = f" Known or accepted faults remain: {known}." * bool(known)
        yield NextStep(f"Nothing that was tested blocks this change.{also}")


def _remedy(cured: list[Finding]) -> NextStep:
    remedy = cured[0].search and cured[0].search.remedy
    assert remedy
    text = f"Use the remedy for {counted(len(cured), 'finding')}: {remedy.text}."
    if remedy.not_cured_in:
        text += f" It does not wholly work in {some(remedy.not_cured_in, 3)}."
    if remedy.damages:
        text += f" It also damages {counted(len(remedy.damages), 'other thing')}; read the finding."
    return NextStep(text, remedy.command if remedy.command and not remedy.pins else "")
