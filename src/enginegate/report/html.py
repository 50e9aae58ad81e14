"""`report.html`: one file that works offline."""

import json
import re
from pathlib import Path

import jinja2

from enginegate.explain.defaults import changed_defaults
from enginegate.grid.squares import STRICTS, TOOL_CHOICES
from enginegate.judge.verdict import Judgement
from enginegate.report import wording
from enginegate.report.example import example, value_diff
from enginegate.report.tables import grid_pairs, keyword_tables, tables

_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def render(judgement: Judgement) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["pretty"] = lambda value: json.dumps(value, indent=1, ensure_ascii=False)
    page = environment.get_template("report.html.jinja").render(
        judgement=judgement,
        wording=wording,
        example=example,
        value_diff=value_diff,
        grids=grid_pairs(judgement),
        defaults=changed_defaults(judgement.run),
        tables=tables(judgement),
        keywords=keyword_tables(judgement),
        tool_choices=TOOL_CHOICES,
        stricts=STRICTS,
    )
    return _INVISIBLE.sub(lambda found: found[0].encode("unicode_escape").decode(), page)
