"""Sentences that several reports share."""

import itertools
import re
import shlex
import textwrap
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from enginegate import adapters
from enginegate.checks import suites
from enginegate.judge.findings import CHANGES, Finding
from enginegate.judge.verdict import Judgement
from enginegate.model.records import Bisection
from enginegate.util.text import one_line as one_line

# `server` is the version that a served engine states.
REPORTED = (
    *dict.fromkeys(n for a in adapters.ADAPTERS.values() for n in a.project.reported),
    "server",
)
WIDTH = 100
EVIDENCE = {
    "scripted": "a real engine with a scripted model",
    "echo": "the unmodified engine with the echo model",
    "cpu": "a real engine with real weights on a CPU",
    "served": "the engine as it is served",
}


def evidence(judgement: Judgement) -> str:
    return " and ".join(EVIDENCE[kind] for kind in judgement.evidence)


def basis(judgement: Judgement) -> str:
    return f"{counted(judgement.requests, 'request')} to {evidence(judgement)}."


def beyond_the_run(judgement: Judgement) -> Iterator[str]:
    """What this kind of run cannot show, whatever it finds."""
    if judgement.evidence == ["echo"]:
        yield "A real model's architecture, and what it prefers to say, were not tested."
    elif not {"served", "echo"} & set(judgement.evidence):
        yield "The GPU worker, the sampler and the kernels did not run."
    ran = {each.check.suite for each in judgement.graded}
    if others := [suite for suite in suites() if suite not in ran]:
        yield f"These suites did not run: {', '.join(others)}."


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def some(names: Sequence[str], most: int = 6) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def verdict_word(judgement: Judgement) -> str:
    regressed = any(each.fails and each.change == "regressed" for each in judgement.findings)
    return "failed" if judgement.verdict == "regressed" and not regressed else judgement.verdict


def change_word(finding: Finding) -> str:
    if finding.accepted:
        return "accepted"
    if finding.undecided:
        return "undecided"
    return "failed" if finding.change == "still-failing" and finding.fails else finding.change


def amount(finding: Finding) -> str:
    """How much of the user's traffic a finding affects, such as "up to 12 requests"."""
    impact = finding.impact
    counts = ((impact.requests, "request"), (impact.tools, "tool")) if impact else ()
    # A request is counted where that is in doubt.
    bound = "up to " * bool(impact and impact.requests)
    return bound + ", ".join(counted(count, noun) for count, noun in counts if count)


def affected(finding: Finding) -> str:
    if finding.impact is None:
        return ""
    return (amount(finding) or "may be affected") if finding.impact.affects else "not affected"


def shortened(title: str, width: int | None) -> str:
    """Cut a long title, and keep the conditions at its end."""
    found = re.search(r"( \((seen )?only with |; seen with ).*\)$", title)
    ending = found[0] if found else ""
    return one_line(title.removesuffix(ending), width) + one_line(ending)


def acceptance(finding: Finding) -> str:
    return f"--accept {shlex.quote(finding.example.difference.fault.id)}"


def acceptance_of_all(judgement: Judgement) -> str:
    """A cause that is listed under another finding needs an option of its own."""
    found = (each.difference for f in judgement.findings if f.fails for each in f.occurrences)
    ids = dict.fromkeys(each.own_id or each.fault.id for each in found)
    return " ".join(f"--accept {shlex.quote(id)}" for id in ids)


def subject(judgement: Judgement) -> str:
    plan = judgement.run.plan
    others = [engine.label for engine in plan.engines if engine.label != plan.baseline]
    return (
        f"{plan.baseline} -> {some(others)}"
        if plan.baseline and others
        else some(others or [plan.engines[0].label])
    )


def tally(judgement: Judgement) -> str:
    counts = Counter(map(change_word, judgement.findings))
    order = ("failed", "undecided", *CHANGES, "accepted")
    nothing = "no findings" if judgement.verdict == "pass" else "no verdict"
    return ", ".join(f"{counts[word]} {word}" for word in order if counts[word]) or nothing


def versions_line(versions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {versions[name]}" for name in REPORTED if name in versions)


def engine_line(judgement: Judgement, label: str) -> str:
    facts = judgement.run.engine(label)
    parts = [versions_line(facts.versions)]
    if facts.image:
        parts.append(facts.image)
    if facts.differing:
        parts.append(f"differs from {facts.base} in {some(facts.differing, 3)}")
    if any(g.reused for g in judgement.graded if g.deployment.engine.label == label):
        parts.append("reused from an earlier run")
    return "; ".join(filter(None, parts)) or "did not run"


def markdown(text: str, width: int | None = None) -> str:
    """Escape text for a Markdown paragraph or table, and disable GitHub mentions and links."""
    escaped = re.sub(
        r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", one_line(text, width)
    )
    return re.sub(r"@(?=\w)|#(?=\d)|:(?=//)|www(?=\.)", r"\g<0>&#8288;", escaped)


def fenced(text: str, language: str = "") -> str:
    """Put text in a code fence longer than any run of backticks inside it."""
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`+", text + "`")))
    return f"{fence}{language}\n{text.rstrip()}\n{fence}"


def remedy_notes(finding: Finding) -> Iterator[tuple[str, str]]:
    """Labelled lines about the search for a remedy."""
    if finding.search is None:
        return
    remedy, search = finding.search.remedy, finding.search
    if remedy is None:
        late = f"; no time for {search.untried} more (--remedy-seconds)" if search.untried else ""
        yield "remedy", f"none found. Tried: {some(search.tried, 4) or 'nothing'}{late}"
        return
    yield (
        "remedy",
        remedy.text
        + (f", but not wholly in {some(remedy.not_cured_in)}" if remedy.not_cured_in else ""),
    )
    yield "advised", "yes" if remedy.advised else f"no. {remedy.why_not}".rstrip()
    if remedy.instead:
        yield "instead", remedy.instead
    for line in remedy.edit.splitlines():
        yield "edit", line
    if remedy.command and not remedy.pins:
        yield "command", remedy.command
    for damage in remedy.damages:
        yield "damages", damage
    for change in remedy.also_changes:
        yield "changes", change
    effects = "Its side effects, and its effect on answer quality, are unmeasured."
    if remedy.checked_on and not remedy.drop:
        harm = "" if remedy.damages else ", and it damaged nothing"
        yield "", f"The suites ran again with it on {some(remedy.checked_on)}{harm}."
        effects = "Its effect on answer quality is unmeasured."
    yield "", effects


def bisection_lines(bisection: Bisection) -> Iterator[str]:
    if bisection.first_bad:
        yield f"First bad for {bisection.finding}: {bisection.first_bad}"
    elif bisection.suspects:
        yield f"The first bad is one of {some(bisection.suspects, 20)}: not all can run."
    yield from (f"  {name[:12]:<12}  {outcome}" for name, outcome in bisection.tried.items())
    if bisection.xgrammar:
        yield bisection.xgrammar


def wrapped(text: str, indent: str = "") -> list[str]:
    lines = textwrap.wrap(
        one_line(text),
        WIDTH,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return list(map(one_line, lines))  # wrapping can bring `::` to the start of a line


def spans(releases: Sequence[str], states: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield (state, "A to B") for each range of consecutive releases in the same state."""
    for state, run in itertools.groupby(
        releases, lambda release: states.get(release, "not judged")
    ):
        first, *rest = run
        yield state, f"{first} to {rest[-1]}" if rest else first
