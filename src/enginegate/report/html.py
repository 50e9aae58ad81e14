"""`report.html`: one file that works offline."""

from enginegate.judge.verdict import Judgement
from enginegate.model.squares import STRICTS, TOOL_CHOICES
from enginegate.report import accuracy, advice, pages, wording
from enginegate.report.defaults import changed_defaults
from enginegate.report.example import example, value_diff
from enginegate.report.heat import heat_map
from enginegate.report.published import NOTICE
from enginegate.report.tables import grid_pairs, keyword_tables, tables

# The page shows one trial of each finding, and stays small however many were recorded.
MOST_IN_FULL = 200
MOST_ROWS = 300


def render(judgement: Judgement) -> str:
    return pages.render(
        "report.html.jinja",
        judgement=judgement,
        wording=wording,
        accuracy=accuracy,
        example=example,
        value_diff=value_diff,
        steps=list(advice.steps(judgement)),
        heat=heat_map(judgement),
        grids=grid_pairs(judgement),
        defaults=changed_defaults(judgement.run),
        tables=tables(judgement),
        keywords=keyword_tables(judgement),
        tool_choices=TOOL_CHOICES,
        stricts=STRICTS,
        notice=NOTICE,
        most_in_full=MOST_IN_FULL,
        most_rows=MOST_ROWS,
    )
