"""The table of JSON Schema keywords in the HTML report."""

from collections import defaultdict

from enginegate.judge.verdict import Judgement
from enginegate.report.sections import HtmlPart, Section
from enginegate.report.tables import tables

TABLE = "keywords"


def keyword_tables(judgement: Judgement) -> dict[str, tuple[list[str], dict[str, dict[str, str]]]]:
    """For each engine, the columns and rows. A row shows `enforced` only with no fault."""
    found = tables(judgement)
    by_engine: dict[str, tuple[list[str], dict[str, dict[str, str]]]] = {}
    for deployment in judgement.run.plan.deployments():
        words: dict[str, set[str]] = defaultdict(set)
        for (keyword, _), text in found.get(deployment.label, {}).get(TABLE, {}).items():
            words[keyword].update(text.split("/"))
        if words:
            columns, rows = by_engine.setdefault(deployment.engine.label, ([], {}))
            columns.append(deployment.setting)
            for keyword, seen in words.items():
                text = ", ".join(sorted(seen - {"enforced"})) or "enforced"
                rows.setdefault(keyword, {})[deployment.setting] = text
    return by_engine


class KeywordsSection(Section):
    position = 20

    def html(self, judgement: Judgement) -> HtmlPart | None:
        keywords = keyword_tables(judgement)
        return self.render(TABLE, "Keywords", keywords=keywords) if keywords else None

    def shows_table(self, name: str) -> bool:
        return name == TABLE


SECTION = KeywordsSection()
