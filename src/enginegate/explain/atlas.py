"""Which behaviour holds in which release, and where it changed."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from enginegate.judge.verdict import Judgement
from enginegate.model.squares import SQUARES
from enginegate.report.tables import tables
from enginegate.report.wording import markdown, some


def spans(releases: Sequence[str], states: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Each run of neighbouring releases in one state."""
    for state, run in itertools.groupby(
        releases, lambda release: states.get(release, "not judged")
    ):
        first, *rest = run
        yield state, f"{first} to {rest[-1]}" if rest else first


def render(judgement: Judgement) -> str:
    releases = [engine.label for engine in judgement.run.plan.engines]
    lines = ["## What the grammar enforces", "", *_levels(judgement, releases)]
    lines += ["", "## Faults", "", *_faults(judgement, releases)]
    if judgement.errors:
        lines += ["", "## Could not run", ""]
        lines += [f"- {error.engine}: {markdown(error.cause)}" for error in judgement.errors]
    return "\n".join(lines) + "\n"


def _levels(judgement: Judgement, releases: Sequence[str]) -> Iterator[str]:
    found = tables(judgement)
    states: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for deployment in judgement.run.plan.deployments():
        for name in ("enforcement", "enforcement reasoning"):
            for (choice, strict), level in found.get(deployment.label, {}).get(name, {}).items():
                where = deployment.setting + " with reasoning" * ("reasoning" in name)
                states[f"{choice}-strict-{strict}", where][deployment.engine.label] = level
    yield from ("| `tool_choice` | `strict` | Where | Level, by release |", "|---|---|---|---|")
    for square in (each for each in SQUARES if each.tool_choice != "none"):
        alike: dict[str, list[str]] = defaultdict(list)
        for (id, where), levels in states.items():
            if id == square.id:
                alike["; ".join(f"**{s}** {span}" for s, span in spans(releases, levels))].append(
                    where
                )
        for history, places in alike.items():
            yield f"| {square.tool_choice} | {square.strict} | {some(places, 3)} | {history} |"


def _faults(judgement: Judgement, releases: Sequence[str]) -> Iterator[str]:
    yield from ("| Fault | Formats | Fails in | Not judged in |", "|---|---|---|---|")
    by_place = {(g.check.name, g.deployment.label): g for g in judgement.graded}
    for finding in judgement.findings:
        tried = {
            (o.graded.check.name, o.graded.deployment.setting, o.difference.after.key)
            for o in finding.occurrences
        }
        states = dict.fromkeys(finding.engines, "fails")
        for release, (check, setting, key) in itertools.product(releases, tried):
            graded = by_place.get((check, f"{release}-{setting}"))
            if graded and key in graded.results and graded.results[key].status != "unjudged":
                states.setdefault(release, "holds")
        listed = list(spans(releases, states))
        columns = [
            ", ".join(span for s, span in listed if s == state) for state in ("fails", "not judged")
        ]
        title = markdown(finding.example.difference.fault.title)
        yield f"| {title} | {some(finding.formats, 3)} | {' | '.join(columns)} |"
