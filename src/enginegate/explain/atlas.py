"""Which behaviour holds in which release, and where it changed."""

import itertools
from collections.abc import Iterator, Sequence

from enginegate.judge.verdict import Judgement
from enginegate.report.sections import sections
from enginegate.report.wording import markdown, some, spans


def render(judgement: Judgement) -> str:
    releases = [engine.label for engine in judgement.run.plan.engines]
    lines = [line for section in sections() for line in section.atlas(judgement)]
    lines += ["## Faults", "", *_faults(judgement, releases)]
    if judgement.errors:
        lines += ["", "## Could not run", ""]
        lines += [f"- {error.engine}: {markdown(error.cause)}" for error in judgement.errors]
    return "\n".join(lines) + "\n"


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
