"""Removing choices from an input for as long as it still fails."""

import itertools
from collections.abc import Callable, Iterator, Sequence

from .choices import Choices, is_below, without
from .inputs import SHIFT, Input, InputMaker

StillFail = Callable[[Sequence[Input]], Sequence[bool]]
"""Sends inputs together, and says of each whether it fails in the same way."""


class Shrinker:
    def __init__(self, maker: InputMaker, still_fail: StillFail, go_on: Callable[[], bool]) -> None:
        self._maker, self._still_fail, self._go_on = maker, still_fail, go_on
        self._tried: dict[str, bool] = {}
        self._shifts: list[Choices] = [{}]

    def shrunk(self, input: Input) -> Input:
        input = self._smallest(input)
        if (window := self._maker.server.drafts) and len(input.topics) > 1:
            # A part may be needed only because it moves the text against the draft windows.
            self._shifts = [{SHIFT: str(shift)} for shift in range(window + 1)]
            input = self._smallest(input)
        return input

    def _smallest(self, input: Input) -> Input:
        while self._go_on():
            start = input
            for depth in range(1, max((path.count(".") + 2 for path in input.choices), default=1)):
                input = self._without_parts(input, depth)
            hoisted = list(_hoisted(input))
            input = min([input, *self._failing(hoisted).values()], key=lambda each: each.size)
            if input.size >= start.size:
                break
        return input

    def _without_parts(self, input: Input, depth: int) -> Input:
        """Try each part at this depth alone, and then all that could go, together."""
        split = (path.split(".") for path in input.choices)
        parts = list(dict.fromkeys(".".join(each[:depth]) for each in split if len(each) >= depth))
        alone = self._failing([without(input.choices, [part]) for part in parts])
        spare = [parts[index] for index in alone]
        best = self._failing([without(input.choices, spare)]) if spare else {}
        if not best:
            best = self._failing([without(input.choices, spare[:n]) for n in range(2, len(spare))])
        return min([input, *alone.values(), *best.values()], key=lambda each: each.size)

    def _failing(self, candidates: Sequence[Choices]) -> dict[int, Input]:
        inputs = [
            (index, self._maker.of({**each, **shift}))
            for index, each in enumerate(candidates if self._go_on() else ())
            for shift in reversed(self._shifts)  # so that the least shift that fails is kept
        ]
        new = {e.id: e for _, e in inputs if e.id not in self._tried and self._maker.can_send(e)}
        self._tried |= zip(new, self._still_fail(list(new.values())), strict=True)
        return {index: each for index, each in inputs if self._tried.get(each.id)}


def _hoisted(input: Input) -> Iterator[Choices]:
    """Yield the choices with an inner value in the place of a value that holds it."""
    for outer, inner in itertools.permutations(input.values, 2):
        if is_below(inner, outer):
            own = {k: v for k, v in input.choices.items() if k.startswith(inner + ".")}
            kept = {k: v for k, v in input.choices.items() if not k.startswith(outer + ".")}
            yield kept | {outer + k.removeprefix(inner): v for k, v in own.items()}
