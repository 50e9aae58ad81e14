"""The enforcement grids in the reports."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from enginegate.judge.verdict import Judgement
from enginegate.model.squares import SQUARES, STRICTS, TOOL_CHOICES
from enginegate.report.sections import HtmlPart, Section
from enginegate.report.tables import Table, tables
from enginegate.report.wording import some, spans, wrapped
from enginegate.util.text import one_line

from .grading import TABLE

MOST_GRIDS = 2


@dataclass
class GridPair:
    """One engine's grid and its baseline's, with all the settings that gave this same pair."""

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
    """Return the distinct grid pairs: changed ones first, then the fullest and commonest."""
    plan, found = judgement.run.plan, tables(judgement)
    deployments = [each for each in plan.deployments() if each.label in found]
    shown = [each for each in deployments if each.engine.label != plan.baseline] or deployments
    pairs: dict[str, GridPair] = {}
    for deployment in shown:
        other = plan.counterpart(deployment) if deployment.engine.label != plan.baseline else None
        for name, grid in found[deployment.label].items():
            if name.startswith(TABLE):
                before = found.get(other.label, {}).get(name) if other else None
                pair = GridPair(deployment.engine.label, grid, plan.baseline, before, [])
                variant = name.removeprefix(TABLE).replace(" ", "+")
                pairs.setdefault(repr(pair), pair).places.append(deployment.setting + variant)
    return sorted(
        pairs.values(), key=lambda pair: (not pair.changed, -len(pair.grid), -len(pair.places))
    )


def _grid_lines(pair: GridPair) -> Iterator[str]:
    def row(grid: Table, choice: str, *, marked: bool) -> str:
        squares = [(choice, strict) for strict in STRICTS]
        cells = (
            grid.get(s, "-") + "*" * (marked and s in grid and pair.differs(s)) for s in squares
        )
        return "".join(f"{cell:<10} " for cell in cells)

    sides = [(pair.engine, pair.grid, True)]
    if pair.baseline and pair.baseline_grid:
        sides.insert(0, (pair.baseline, pair.baseline_grid, False))
    yield one_line(f"What the grammar enforces in {some(pair.places, 4)}")
    yield (" " * 12 + "".join(f"{label:<46}" for label, _, _ in sides)).rstrip()
    yield ("  strict:   " + ("".join(f"{s:<11}" for s in STRICTS) + "  ") * len(sides)).rstrip()
    for choice in TOOL_CHOICES:
        rows = (row(grid, choice, marked=marked) for _, grid, marked in sides)
        yield f"  {choice:<10}{'  '.join(rows)}".rstrip()


def _probe_lines(judgement: Judgement) -> Iterator[str]:
    for deployment, found in tables(judgement).items():
        used = Counter(found.get("probes", {}).values())
        if used:
            told = "; ".join(f"{count} by {probe}" for probe, count in used.most_common())
            yield from wrapped(f"Squares decided on {deployment}: {told}", "  ")


def _levels(judgement: Judgement, releases: Sequence[str]) -> Iterator[str]:
    found = tables(judgement)
    states: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for deployment in judgement.run.plan.deployments():
        for name in (TABLE, f"{TABLE} reasoning"):
            for (choice, strict), level in found.get(deployment.label, {}).get(name, {}).items():
                where = deployment.setting + " with reasoning" * (name != TABLE)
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


class Grids(Section):
    position = 10

    def terminal(self, judgement: Judgement) -> Iterable[Iterable[str]]:
        pairs = grid_pairs(judgement)
        shown = [pair for pair in pairs if pair.changed][:MOST_GRIDS] or pairs[:1]
        return [*map(_grid_lines, shown), _probe_lines(judgement)]

    def html(self, judgement: Judgement) -> HtmlPart | None:
        grids, axes = grid_pairs(judgement), {"tool_choices": TOOL_CHOICES, "stricts": STRICTS}
        return self.render("grids", "Enforcement", grids=grids, **axes) if grids else None

    def shows_table(self, name: str) -> bool:
        return name.startswith(TABLE)

    def atlas(self, judgement: Judgement) -> Iterable[str]:
        releases = [engine.label for engine in judgement.run.plan.engines]
        return ["## What the grammar enforces", "", *_levels(judgement, releases), ""]


SECTION = Grids()
