"""Whether a proven remedy is worth taking, and how it is written in the user's file."""

import json
import re
import shlex
from collections.abc import Iterator, Sequence

from enginegate.judge.findings import Finding
from enginegate.judge.verdict import Judgement
from enginegate.model import flags
from enginegate.model.origin import Origin
from enginegate.model.records import Remedy
from enginegate.report.wording import counted, some


def damages_of_theirs(against_candidate: Judgement, against_baseline: Judgement) -> list[str]:
    """Name what a remedy breaks in the user's traffic, and what worked before the upgrade."""
    worse = {
        (finding.id, each.difference.after.key)
        for finding in against_baseline.findings
        if finding.change == "regressed"
        for each in finding.occurrences
    }
    found = []
    for finding in against_candidate.findings:
        if finding.change == "regressed" and finding.impact and finding.impact.seen:
            own = [e for e in finding.occurrences if (finding.id, e.difference.after.key) in worse]
            tools = dict.fromkeys(
                e.difference.after.case for e in own if e.graded.check.cases_are_tools
            )
            if own:
                found.append(finding.title + (f": {some(list(tools))}" if tools else ""))
    return found


def advise(
    remedy: Remedy, cured: Sequence[Finding], judgement: Judgement, theirs: Sequence[str] = ()
) -> Remedy:
    """`cured` has every finding that the remedy cures, and `theirs` its damage to their traffic."""
    example = cured[0].example.graded
    own = (each for each in judgement.graded if each.deployment == example.deployment)
    strict = {
        k: v for each in own for k, v in each.check.take_strict(each.results.values()).items()
    }
    reasons = list(_against(remedy, cured, judgement, theirs, strict))
    able = [tool for tool, works in strict.items() if works]
    instead = ""
    if reasons and able and any(map(_strict_cures, cured)):
        instead = (
            f"Set strict: true on the {counted(len(able), 'tool')} that can take it: {some(able)}"
        )
    # After a move, the user's file is still written for the other engine.
    moved = example.deployment.engine.flags_from
    origin = None if moved else next(iter(example.deployment.origins), None)
    return remedy.model_copy(
        update={
            "advised": not reasons,
            "why_not": " ".join(reasons),
            "instead": instead,
            "edit": "\n".join(_edit(remedy, origin)) if origin else "",
        }
    )


def beside(remedy: Remedy, advised: Sequence[Remedy]) -> Remedy:
    """Withdraw the advice if a remedy for a worse finding gives the same flag another value."""
    for other in advised:
        if remedy.advised and _settings(remedy) & _settings(other):
            why_not = f"It would undo {other.text}."
            return remedy.model_copy(update={"advised": False, "why_not": why_not})
    return remedy


def _settings(remedy: Remedy) -> set[str]:
    return {*map(flags.name, flags.grouped(remedy.args)), *remedy.env}


def _strict_cures(finding: Finding) -> bool:
    """Whether the run shows a lost constraint, which a tool can ask for by itself."""
    lost = finding.example.difference.fault.kind == "arguments-unconstrained"
    return lost or finding.example.graded.check.cases_are_tools


def _against(
    remedy: Remedy,
    cured: Sequence[Finding],
    judgement: Judgement,
    theirs: Sequence[str],
    strict: dict[str, bool],
) -> Iterator[str]:
    if all(each.spares_traffic for each in cured):
        yield "It restores nothing that your clients use."
    if remedy.drop:
        yield f"It gives up {remedy.drop}."
    elif remedy.request:
        if unable := [tool for tool, works in strict.items() if not works]:
            yield f"It would damage valid calls of {some(unable)}."
        elif not strict and any(".valid-refused" in each.id for each in judgement.findings):
            yield "Strict tools refuse some valid calls. Give yours with --tools to see if they do."
    elif not remedy.checked_on:
        yield "Its side effects could not be measured."
    elif damages := theirs if judgement.run.plan.shapes else remedy.damages:
        yield f"It would break: {'; '.join(damages[:2])}" + "; and more" * (len(damages) > 2) + "."


def _scalar(text: str) -> str:
    return text if re.fullmatch(r"[\w./=-]+", text) else json.dumps(text)


def _edit(remedy: Remedy, origin: Origin) -> Iterator[str]:
    for group in flags.grouped(remedy.args):
        flag, value = group[0], " ".join(group[1:])
        if origin.flag_style == "line":
            yield shlex.join(group)
        elif origin.flag_style == "list":
            yield f"- {_scalar(f'{flag}={value}' if value else flag)}"
        elif value:
            yield f"{flag[2:]}: {_scalar(value)}"
        else:
            yield f"{flag[2:].removeprefix('no-')}: {json.dumps(not flag.startswith('--no-'))}"
    for name, value in remedy.env.items():
        yield {
            "shell": f"export {name}={shlex.quote(value)}",
            "compose": f"environment: {{{name}: {json.dumps(value)}}}",
            "kubernetes": f"- {{name: {name}, value: {json.dumps(value)}}}",
        }[origin.variable_style]
