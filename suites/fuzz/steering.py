"""Choosing inputs to mutate by the engine's coverage, with changed lines first."""

from collections import Counter
from collections.abc import Callable, Sequence
from random import Random

from enginegate.engines.line_coverage import LineCoverage

from .changed_lines import ChangedLines
from .inputs import Input


class Steering:
    def __init__(self, coverage: LineCoverage | None, changed: ChangedLines) -> None:
        self.kept: list[Input] = []
        """Inputs that reached something new."""
        self.near_a_change: list[Input] = []
        self._coverage, self._changed = coverage, changed
        self._targets = {
            point
            for file, statements in changed.statements.items()
            for lines in statements.values()
            for line in lines
            for point in (coverage.points(file, line) if coverage else ())
        }
        self._at_start = coverage.take() if coverage else set()
        self._rounds: Counter[int] = Counter()
        """In how many rounds each point was reached."""
        self._claimed: set[int] = set()

    def take(self) -> set[int]:
        points = self._coverage.take() if self._coverage else set()
        self._rounds.update(points)
        return points

    def claim(self, points: set[int]) -> None:
        """Take note of what any input reaches. A changed line still needs an input to mutate."""
        self._claimed |= points - self._targets

    def news(self, points: set[int]) -> tuple[int, bool] | None:
        """Return the rarest point that no kept input reaches, and whether it is a changed one."""
        new = points - self._claimed
        best = min(new & self._targets or new, key=lambda p: (self._rounds[p], p), default=None)
        return None if best is None else (best, best in self._targets)

    def keep_finder(
        self, point: int, inputs: Sequence[Input], send: Callable[[Sequence[Input]], object]
    ) -> None:
        """Coverage is measured for a whole round, so bisect it for the input that got there."""
        self._claimed.add(point)
        while inputs:
            half = inputs[: max(1, len(inputs) // 2)]
            self.take()
            send(half)
            if point not in (points := self.take()):
                inputs = inputs[len(half) :]
            elif len(inputs := half) == 1:
                self.keep(half[0], near_a_change=point in self._targets)
                self._claimed |= points
                return

    def keep(self, input: Input, *, near_a_change: bool = False) -> None:
        self.kept.append(input)
        self.near_a_change += [input] * near_a_change

    def parent(self, random: Random) -> Input:
        near = self.near_a_change and random.random() < 0.6
        listed = self.near_a_change if near else self.kept
        # Later inputs got further.
        return random.choices(listed, range(1, len(listed) + 1))[0]

    def reached(self) -> dict[str, tuple[int, ...]]:
        """For each changed file that a request entered: its changed statements that ran."""
        if not (coverage := self._coverage):
            return {}
        self.take()
        entered, ran = set(map(coverage.file_of, self._rounds)), {*self._rounds, *self._at_start}
        return {
            file: tuple(line for line in statements if coverage.points(file, line)[0] in ran)
            for file, statements in self._changed.statements.items()
            if file in entered
        }
