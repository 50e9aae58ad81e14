"""The fuzzing loop on one server: draw a round of inputs, and shrink what is new."""

import contextlib
import itertools
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from random import Random

from enginegate.util import interrupt, progress

from . import FOUND, corpus
from .causes import DIED, Cause, KnownCauses
from .choices import YES, Choices
from .inputs import FuzzAbout, Input, InputMaker
from .judging import fault_id
from .shrinking import Shrinker
from .sides import Answered, Sides
from .steering import Steering
from .symptoms import Symptom

ROUND = 64
LEAST_ROUNDS = 2
REPEATS = 3
RARE_OPTIONS = 0.3
"""The share of inputs that try a rare option, until each has been tried once."""
# The most of the time so far that each side task may have taken.
SHARES = {
    "steering": 0.12,
    "steering to a change": 0.25,
    "shrinking": 0.2,
    "only shrinking": 0.6,
    "regressions": 0.3,
}
SHRUNK_AT_ONCE = 3
"""A server's first regressions are shrunk however long that takes."""
LONGEST_SHRINK_SECONDS = 20
OVERTIME_SECONDS = 15
CONFIRMING_SECONDS = 5


def plainest() -> Iterator[Choices]:
    """These go first, so that what affects every request is known by its simplest form."""
    for call, stream, api in itertools.product(("", YES), ("", YES), ("", "responses", "messages")):
        yield {"call0": call, "stream": stream, "api": api}


class Campaign:
    def __init__(
        self, sides: Sides, maker: InputMaker, steering: Steering, seed: int, deadline: float
    ) -> None:
        self.sides, self.maker, self.steering = sides, maker, steering
        self.known, self.inputs, self.answered = KnownCauses(), 0, 0
        self.irregular: list[Cause] = []
        """Symptoms that did not show each time that their input was sent again."""
        self._put_off: list[Cause] = []
        self._deadline, self._started = deadline, time.monotonic()
        self._drawn = (maker.drawn(seed, number) for number in itertools.count())
        self._rare = maker.with_each_rare_option(seed)
        self._random = Random(seed)
        self._spent: dict[str, float] = defaultdict(float)
        self._previous: Sequence[Input] = ()
        self._rounds = 0

    def has_time(self) -> bool:
        left = self._deadline - time.monotonic() - CONFIRMING_SECONDS * bool(self.known.found)
        return left > 0 and not interrupt.requested()

    def run(self, failing: Sequence[Choices], covering: Sequence[Choices]) -> None:
        """It can be called again after an error, and then goes on."""
        if not self._rounds:
            self._round(list(map(self.maker.of, plainest())), steer=False)
            for start in (each for each in range(0, len(failing), ROUND) if self.has_time()):
                self._round(list(map(self.maker.of, failing[start : start + ROUND])), steer=False)
            self.steering.kept += map(self.maker.of, reversed(covering))
        while self.has_time() or (self._rounds < LEAST_ROUNDS and not interrupt.requested()):
            self._round([self._next() for _ in range(ROUND)])

    def _next(self) -> Input:
        random, steering = self._random, self.steering
        if random.random() < RARE_OPTIONS and (input := next(self._rare, None)):
            return input
        if steering.kept and random.random() < 0.45:
            input = self.maker.mutated(steering.parent(random), steering.parent(random), random)
        else:
            input = next(self._drawn)
        # A comparison also sees a change within a fault that both engines have, so it avoids less.
        avoids = random.random() < (0.5 if self.sides.compares else 0.85)
        return self.known.avoided(input, self.maker, random) if avoids else input

    def _round(self, inputs: Sequence[Input], *, steer: bool = True) -> None:
        inputs = list({each.id: each for each in inputs if self.maker.can_send(each)}.values())
        self._rounds += 1
        self.steering.take()
        answers = self.sides.send(inputs)
        points = self.steering.take()
        self.inputs += len(answers)
        self.answered += sum(each.is_usable for each in answers)
        neighbours, self._previous = [*self._previous, *inputs], inputs
        found = [(symptom, each) for each in answers for symptom in each.symptoms]
        found.sort(key=lambda pair: (pair[0].change != "regressed", pair[1].input.size))
        for symptom, answer in found:
            if not self.known.count(symptom, answer.input):
                self._follow(symptom, answer, neighbours, always=not steer)
        if not steer:
            self.steering.claim(points)
        elif (news := self.steering.news(points)) and self.has_time():
            task = "steering to a change" if news[1] else "steering"
            if self._may(task):
                with self._timed(task):
                    self.steering.keep_finder(news[0], inputs, self.sides.send_to_candidate)

    def _may(self, task: str) -> bool:
        return self._spent[task] <= SHARES[task] * (time.monotonic() - self._started)

    @contextlib.contextmanager
    def _timed(self, task: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        self._spent[task] += time.monotonic() - started

    def _follow(
        self, symptom: Symptom, answer: Answered, neighbours: Sequence[Input], *, always: bool
    ) -> None:
        """Shrink a new symptom, if its share of the time allows."""
        task = "shrinking" if self.sides.compares else "only shrinking"
        fails = self.sides.fails_on(symptom)
        is_first = not any(each.symptom.is_like(symptom) for each in self.known.found)
        if symptom.change == "regressed":
            few = sum(e.symptom.change == "regressed" for e in self.known.found) < SHRUNK_AT_ONCE
            task, may = "regressions", self.has_time() and (few or self._may("regressions"))
        else:
            may = always or (self.has_time() and self._may(task))
        cause = Cause(symptom, answer.input, answer.input, neighbours)
        if not (may or (fails and is_first)):
            if fails:
                self._put_off.append(cause)
            return
        with self._timed(task):
            if not self._repeats(cause):
                self.irregular.append(cause)
                return
            small = self._shrunk(symptom, answer.input, neighbours)
            cause = small if small.input is cause.input or self._repeats(small) else cause
        cause.sightings += 0 if symptom.kind == DIED else REPEATS
        self.known.found.append(cause)
        if symptom.change == "regressed":
            id = fault_id(cause.symptom, FuzzAbout.of(cause.input.trials[0].about))
            progress.say(f"{FOUND} {id}, to be confirmed")
        if symptom.change == "changed":
            self.steering.keep(cause.input, near_a_change=True)
        corpus.add(self.maker.format.name, failing=[cause.input.choices])

    def _repeats(self, cause: Cause) -> bool:
        """A cause that shows only now and then must not explain other inputs."""
        if cause.symptom.kind == DIED:  # the session has seen that on a fresh server already
            return True
        return all(each.shows(cause.symptom) for each in self.sides.send([cause.input] * REPEATS))

    def not_shrunk(self) -> list[Cause]:
        """Return the failures for which there was no time, and that no later cause explains."""
        return [e for e in self._put_off if any(self.known.unexplained([e.symptom], e.input))]

    def _shrunk(self, symptom: Symptom, input: Input, neighbours: Sequence[Input]) -> Cause:
        # Each death takes restarts, so try one input at a time, and for longer.
        slow = symptom.kind == DIED
        end = time.monotonic() + LONGEST_SHRINK_SECONDS * (4 if slow else 1)
        end, shown = min(end, self._deadline + OVERTIME_SECONDS), {input.id: symptom}

        def go_on() -> bool:
            return time.monotonic() < end and not interrupt.requested()

        def still_fail(inputs: Sequence[Input]) -> list[bool]:
            for group in [[each] for each in inputs] if slow else [inputs]:
                for each in self.sides.send(group) if go_on() else ():
                    # It must not turn into a fault that is known already.
                    new = self.known.unexplained(each.symptoms, each.input)
                    if same := next((s for s in new if s.is_like(symptom)), None):
                        shown[each.input.id] = same
            return [each.id in shown for each in inputs]

        small = Shrinker(self.maker, still_fail, go_on).shrunk(input)
        return Cause(shown[small.id], small, input, neighbours)
