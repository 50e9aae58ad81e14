"""The ratio of two engines' times, with an interval."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

ALPHA = 0.01


@dataclass(frozen=True)
class Ratio:
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.2f} ({self.low:.2f} to {self.high:.2f})"


def ratio(own: Sequence[float], other: Sequence[float]) -> Ratio | None:
    """Return the median per-round ratio, with an order-statistic interval robust to outliers."""
    count = len(own)
    tails = (sum(math.comb(count, k) for k in range(n + 1)) / 2**count for n in range(count))
    dropped = sum(tail <= ALPHA for tail in tails) - 1
    if dropped < 0 or count != len(other):
        return None
    ratios = sorted(a / b for a, b in zip(own, other, strict=True))
    return Ratio(median(ratios), ratios[dropped], ratios[-1 - dropped])
