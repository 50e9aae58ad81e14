"""What to do about a verdict."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from enginegate.judge import startup
from enginegate.judge.findings import Finding
from enginegate.judge.verdict import Judgement
from enginegate.model.records import Remedy
from enginegate.report.wording import counted, some

MOST_OF_A_KIND = 3


class NextStep(NamedTuple):
    text: str
    command: str = ""


def decision(judgement: Judgement) -> str:
    failing = [finding for finding in judgement.findings if finding.fails]
    if refused := [each for each in failing if each.example.graded.check is startup.CHECK]:
        return f"Do not deploy this as it is. {refused[0].title}"
    theirs = [each for each in failing if not each.spares_traffic]
    kind = "that affect your traffic" if judgement.run.plan.shapes else "that fail"
    if uncured := [each for each in theirs if not _is_cured(each)]:
        if not any(each.change == "regressed" for each in uncured):
            return "Fix what fails, or accept the findings that you can live with."
        hold = "Hold the change, or accept what you can live with."
        if not any(each.search for each in theirs):
            return f"{hold} This run did not search for remedies."
        count = f"{len(uncured)} of {len(theirs)}"
        return f"{hold} Of the findings {kind}, {count} have no advised remedy."
    if judgement.errors or any(gap.blocking for gap in judgement.gaps):
        return "Do not decide on this run: it could not test all that it should."
    if theirs:
        return f"Deploy with the advised settings, which cure all the findings {kind}."
    if failing:
        return "No regression affects the traffic that you gave. --gate-on traffic passes this."
    if ungated := sum(each.let_through for each in judgement.findings):
        return f"Only your traffic was gated. Regressions that do not affect it remain: {ungated}."
    known = sum(each.change in ("still-failing", "regressed") for each in judgement.findings)
    also = f" Known or accepted faults remain: {known}." * bool(known)
    return f"Nothing that was tested blocks this change.{also}"


def _is_cured(finding: Finding) -> bool:
    remedy = finding.search and finding.search.remedy
    return bool(remedy and remedy.advised and not remedy.not_cured_in)


def by_remedy(findings: Sequence[Finding]) -> list[tuple[Remedy, list[Finding]]]:
    """Return each remedy with the findings that it cures, those that are advised first."""
    found: dict[str, tuple[Remedy, list[Finding]]] = {}
    for finding in findings:
        if remedy := finding.search and finding.search.remedy:
            found.setdefault(remedy.text, (remedy, []))[1].append(finding)
    return sorted(found.values(), key=lambda pair: not pair[0].advised)


def steps(judgement: Judgement) -> Iterator[NextStep]:
    yield NextStep(decision(judgement))
    failing = [finding for finding in judgement.findings if finding.fails]
    yield from (_remedy(*pair) for pair in by_remedy(failing))
    for error in judgement.errors[:MOST_OF_A_KIND]:
        yield NextStep(
            f"Fix this and run again, since {error.engine} was not fully tested: {error.cause}"
        )
    for gap in [gap for gap in judgement.gaps if gap.blocking][:MOST_OF_A_KIND]:
        yield NextStep(f"Inconclusive in {some(gap.places, 2)}: {gap.reason}")


def _remedy(remedy: Remedy, cured: list[Finding]) -> NextStep:
    if not remedy.advised:
        return NextStep(f"Not advised: {remedy.text}. {remedy.why_not} {remedy.instead}".rstrip())
    text = f"Use the remedy for {counted(len(cured), 'finding')}: {remedy.text}."
    if remedy.not_cured_in:
        text += f" It does not wholly work in {some(remedy.not_cured_in, 3)}."
    return NextStep(text, remedy.edit or ("" if remedy.pins else remedy.command or ""))
