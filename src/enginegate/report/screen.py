"""The one screen that ends a command: the decision, what will break, and what to set."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from enginegate.config.direct import Settings
from enginegate.judge import startup
from enginegate.judge.findings import Finding
from enginegate.judge.verdict import Judgement
from enginegate.model.records import Bisection
from enginegate.report import advice, terminal, wording
from enginegate.report.sections import sections
from enginegate.report.wording import counted, some
from enginegate.util.text import one_line

MOST_BREAKING = 7
MOST_SPARING = 2
MOST_REMEDIES = 3
MOST_NOTICES = 3
MOST_PROBLEMS = 2
LONGEST_TITLE = 140

Row = tuple[str, str]
"""A short label, and its text."""
Block = tuple[str, list[Row]]


def show(judgement: Judgement, folder: Path) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console(highlight=False)
    if not (console.is_terminal and console.file.isatty()):
        print(render(judgement, folder))
        return
    colour = {"pass": "green", "regressed": "red"}.get(judgement.verdict, "yellow")
    for number, (heading, rows) in enumerate(_blocks(judgement, folder)):
        console.print(Text(one_line(heading), style="bold" if number else f"bold {colour}"))
        table = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
        table.add_column(style="dim", no_wrap=True)
        table.add_column(overflow="fold")
        for row in rows:
            table.add_row(*(Text(one_line(cell)) for cell in row))
        if rows:
            console.print(table)


def render(judgement: Judgement, folder: Path | None = None) -> str:
    lines = []
    for heading, rows in _blocks(judgement, folder or judgement.run.folder):
        width = max((len(label) for label, _ in rows), default=0)
        lines += [
            heading,
            *(f"  {label:<{width}}{'  ' * bool(width)}{text}" for label, text in rows),
        ]
    return "\n".join(map(one_line, lines))


def _blocks(judgement: Judgement, folder: Path) -> Iterator[Block]:
    yield (
        terminal.verdict_line(judgement),
        [("", advice.decision(judgement)), ("", wording.basis(judgement))],
    )
    failing = [each for each in judgement.findings if each.fails or each.let_through]
    breaking = [each for each in failing if not each.spares_traffic]
    sparing = [each for each in failing if each.spares_traffic]
    room = MOST_SPARING * (len(breaking) < MOST_BREAKING - 1)
    known = bool(judgement.run.plan.shapes)
    blocks: list[Block] = [
        (
            "What affects your traffic" if known else "What will break",
            _findings(breaking, MOST_BREAKING),
        ),
        ("What does not affect your traffic", _findings(sparing, room)),
        ("What to set", list(_remedies(failing))),
        ("What could not be tested", list(_problems(judgement))),
        ("Also", _limited([("", each) for each in _notices(judgement)], MOST_NOTICES)),
    ]
    yield from (block for block in blocks if block[1])
    bisection = wording.bisection_lines(judgement.run.explanations.bisection or Bisection())
    for lines in (bisection, *(b for each in sections() for b in each.brief(judgement))):
        yield from ((line, []) for line in lines)
    yield f"Report: {folder / 'report.html'}", []
    again = f"enginegate report {shlex.quote(str(judgement.run.folder))}"
    options = "[--verbose] [--finding ID] [--accept ID]" + " [--gate-on traffic]" * known
    yield f"With no engine: {again} {options}", []


def _limited(rows: list[Row], most: int) -> list[Row]:
    return [*rows[:most], *[("", f"... and {len(rows) - most} more")] * (len(rows) > most)]


def _findings(findings: Sequence[Finding], most: int) -> list[Row]:
    rows: list[Row] = []
    for finding in findings[:most]:
        whole = finding.example.graded.check is startup.CHECK
        title = wording.shortened(finding.title_for_traffic, None if whole else LONGEST_TITLE)
        if len(finding.example.graded.run.plan.models) > 1:
            title += f" [{some(finding.formats, 2)}]"
        affects = finding.example.graded.run.plan.shapes and not finding.spares_traffic
        rows.append((wording.affected(finding) if affects else wording.change_word(finding), title))
        rows += [("", wording.acceptance(finding))] * finding.fails
    noun = "regression" if all(each.change == "regressed" for each in findings) else "finding"
    more = f"... and {len(findings) - most} more" if most else counted(len(findings), noun)
    return [*rows, *[("", f"{more}, listed by --verbose")] * (len(findings) > most)]


def _remedies(findings: Sequence[Finding]) -> Iterator[Row]:
    for finding in findings:
        if flag := startup.lost_flag(finding):
            origins = finding.example.graded.deployment.origins
            places = (f", at {each.flag_places.get(flag, each.where)}" for each in origins)
            yield "remove", flag + next(places, "")
    # Giving up a feature is not worth a line, where the finding does not affect the user.
    groups = [
        (remedy, cured)
        for remedy, cured in advice.by_remedy(findings)
        if not (remedy.drop and all(each.spares_traffic for each in cured))
    ]
    for remedy, cured in groups[:MOST_REMEDIES]:
        if not remedy.advised:
            yield "not advised", f"{remedy.text}. {remedy.why_not}"
            yield from [("instead", remedy.instead)] * bool(remedy.instead)
            continue
        effects = len(remedy.also_changes)
        also = f". The report has its {counted(effects, 'other effect')}" * bool(effects)
        yield "advised", f"{remedy.text}, for {some([each.id for each in cured], 2)}{also}"
        yield from (("write", line) for line in remedy.edit.splitlines())
        graded = cured[0].example.graded
        if graded.deployment.engine.flags_from and "diff" in graded.run.plan.command[:2]:
            options = Settings(args=remedy.args, env=remedy.env).options("--candidate-")
            yield from [("to confirm", f"Add {shlex.join(options)}")] * bool(options)
    if len(groups) > MOST_REMEDIES:
        yield "", f"... and {len(groups) - MOST_REMEDIES} more"
    searches = (each.search for each in findings if each.search and not each.spares_traffic)
    if cut_short := sum(bool(each.untried) for each in searches if not each.remedy):
        cure = "--remedy-seconds gives it longer."
        yield "none yet", f"The search ran out of time on {counted(cut_short, 'finding')}. {cure}"


def _problems(judgement: Judgement) -> Iterator[Row]:
    yield from _limited(
        [("error", f"{e.engine}: {e.cause}") for e in judgement.errors], MOST_PROBLEMS
    )
    for error in judgement.errors[:1]:
        yield from (("", f"| {line}") for line in error.log.splitlines()[-4:])
    gaps = [
        ("inconclusive", f"{gap.reason} [{one_line(some(gap.places, 2), LONGEST_TITLE)}]")
        for gap in judgement.gaps
        if gap.blocking
    ]
    yield from _limited(gaps, MOST_PROBLEMS)


def _notices(judgement: Judgement) -> Iterator[str]:
    yield from judgement.notices
    if untested := list(judgement.run.plan.untested_tools):
        yield f"{counted(len(untested), 'tool')} of yours could not be tested: {some(untested, 4)}."
    old = [e for e in judgement.findings if e.change == "still-failing" and not e.fails]
    if met := [each for each in old if wording.amount(each) and not each.accepted]:
        first = f"One is: {met[0].title}. `report --finding {met[0].id}` shows it."
        yield f"Faults of both engines that your traffic can meet: {len(met)}. {first}"
    yield from (f"{each.id} is accepted, and did not occur." for each in judgement.stale)
