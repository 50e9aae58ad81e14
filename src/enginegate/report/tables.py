"""The tables that results mark themselves into, such as the enforcement grids."""

from collections import defaultdict
from dataclasses import dataclass

from enginegate.judge.verdict import Judgement

Table = dict[tuple[str, str], str]


def tables(judgement: Judgement) -> dict[str, dict[str, Table]]:
    """By deployment, then by the table's name. Trials that disagree in a square all show."""
    texts: dict[tuple[str, str, str, str], dict[str, None]] = defaultdict(dict)
    for graded in judgement.graded:
        for result in graded.results.values():
            if (mark := result.mark) and not (judgement.withheld and mark.table == "tools"):
                texts[graded.deployment.label, mark.table, mark.row, mark.column][mark.text] = None
                if mark.source:
                    texts[graded.deployment.label, "probes", mark.row, mark.column][mark.source] = (
                        None
                    )
    found: dict[str, dict[str, Table]] = defaultdict(lambda: defaultdict(dict))
    for (deployment, table, row, column), seen in texts.items():
        found[deployment][table][row, column] = "/".join(seen)
    return found


@dataclass
class GridPair:
    """One engine's grid beside its baseline's, for all the settings in which both look so."""

    engine: str
    grid: Table
    baseline: str | None
    baseline_grid: Table | None
    places: list[str]

    def differs(self, square: tuple[str, str]) -> bool:
        return (
            self.baseline_grid is not None and self.baseline_grid.get(square) != self.grid[square]
        )

    @property
    def changed(self) -> bool:
        return any(map(self.differs, self.grid))


def grid_pairs(judgement: Judgement) -> list[GridPair]:
    """Those that differ from the baseline come first, and then the fullest and commonest."""
    plan, found = judgement.run.plan, tables(judgement)
    deployments = [each for each in plan.deployments() if each.label in found]
    shown = [each for each in deployments if each.engine.label != plan.baseline] or deployments
    pairs: dict[str, GridPair] = {}
    for deployment in shown:
        other = plan.counterpart(deployment) if deployment.engine.label != plan.baseline else None
        for name, grid in found[deployment.label].items():
            if name.startswith("enforcement"):
                before = found.get(other.label, {}).get(name) if other else None
                pair = GridPair(deployment.engine.label, grid, plan.baseline, before, [])
                variant = name.removeprefix("enforcement").replace(" ", "+")
                pairs.setdefault(repr(pair), pair).places.append(deployment.setting + variant)
    return sorted(
        pairs.values(), key=lambda pair: (not pair.changed, -len(pair.grid), -len(pair.places))
    )


def keyword_tables(judgement: Judgement) -> dict[str, tuple[list[str], dict[str, dict[str, str]]]]:
    """For each engine, its settings and a row for each keyword. Trouble hides `enforced`."""
    found = tables(judgement)
    by_engine: dict[str, tuple[list[str], dict[str, dict[str, str]]]] = {}
    for deployment in judgement.run.plan.deployments():
        words: dict[str, set[str]] = defaultdict(set)
        for (keyword, _), text in found.get(deployment.label, {}).get("keywords", {}).items():
            words[keyword].update(text.split("/"))
        if words:
            columns, rows = by_engine.setdefault(deployment.engine.label, ([], {}))
            columns.append(deployment.setting)
            for keyword, seen in words.items():
                text = ", ".join(sorted(seen - {"enforced"})) or "enforced"
                rows.setdefault(keyword, {})[deployment.setting] = text
    return by_engine
