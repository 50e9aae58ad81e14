"""`report.html`: one file that works offline."""

from enginegate.judge.verdict import Judgement
from enginegate.report import advice, pages, wording
from enginegate.report.defaults import changed_defaults
from enginegate.report.example import example, value_diff
from enginegate.report.heat import heat_map
from enginegate.report.published import NOTICE
from enginegate.report.sections import sections
from enginegate.report.tables import tables

# The page shows one trial of each finding, and stays small however many were recorded.
MOST_IN_FULL = 200


def render(judgement: Judgement) -> str:
    found = tables(judgement)
    names = {name for own in found.values() for name in own}
    return pages.render(
        "report.html.jinja",
        judgement=judgement,
        wording=wording,
        example=example,
        value_diff=value_diff,
        steps=list(advice.steps(judgement)),
        heat=heat_map(judgement),
        parts=[part for section in sections() if (part := section.html(judgement))],
        defaults=changed_defaults(judgement.run),
        tables=found,
        other_tables={n for n in names if not any(each.shows_table(n) for each in sections())},
        notice=NOTICE,
        most_in_full=MOST_IN_FULL,
    )
