"""Covering arrays: few rows, in which every pair of values of two factors meets."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")


def covering_array(factors: Mapping[str, Sequence[T]], strength: int = 2) -> Iterator[dict[str, T]]:
    """Greedy and deterministic. With `strength` 3, every triple meets."""
    names, size = list(factors), min(strength, len(factors))
    uncovered = {
        tuple(zip(chosen, values, strict=True))
        for chosen in itertools.combinations(range(len(names)), size)
        for values in itertools.product(*(range(len(factors[names[n]])) for n in chosen))
    }

    def gain(row: dict[int, int]) -> int:
        return sum(each in uncovered for each in itertools.combinations(sorted(row.items()), size))

    while uncovered:
        row = dict(min(uncovered))
        for factor, name in enumerate(names):
            if factor not in row:
                row = max(({**row, factor: v} for v in range(len(factors[name]))), key=gain)
        uncovered -= set(itertools.combinations(sorted(row.items()), size))
        yield {name: factors[name][row[factor]] for factor, name in enumerate(names)}
