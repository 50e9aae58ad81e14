"""The geometry of a trend line. A run with no value breaks the line."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from enginegate.report.sections import Point

LEFT, RIGHT, TOP, BOTTOM = 56, 310, 10, 80


class Dot(NamedTuple):
    x: float
    y: float
    low: float
    high: float
    label: str


@dataclass(frozen=True)
class Chart:
    title: str
    dots: list[Dot]
    lines: list[str]
    gaps: list[float]
    ticks: list[tuple[float, str]]
    latest: str


def chart(title: str, series: Sequence[tuple[str, Point | None]], style: str) -> Chart:
    """Lay out a trend chart. `style` is the format spec for its values."""
    points = [point for _, point in series if point]
    least, most = min(p[1] for p in points), max(p[2] for p in points)
    step = (RIGHT - LEFT) / max(len(series) - 1, 1)

    def height(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (value - least) / ((most - least) or 1), 1)

    def words(point: Point | None) -> str:
        return "{} ({} to {})".format(*(format(v, style) for v in point)) if point else "missing"

    places = [round(LEFT + number * step, 1) for number in range(len(series))]
    dots = [
        point
        and Dot(x, height(point[0]), height(point[1]), height(point[2]), f"{day}: {words(point)}")
        for x, (day, point) in zip(places, series, strict=True)
    ]
    runs = (list(filter(None, run)) for _, run in itertools.groupby(dots, bool))
    return Chart(
        title=title,
        dots=list(filter(None, dots)),
        lines=[" ".join(f"{dot.x},{dot.y}" for dot in run) for run in runs if run],
        gaps=[x for x, dot in zip(places, dots, strict=True) if not dot],
        ticks=[(height(value), format(value, style)) for value in (least, most)],
        latest=words(series[-1][1]),
    )
