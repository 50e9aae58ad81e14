"""Causes that are known already, so that they neither bury a new one nor use up the time."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from random import Random

from .choices import without
from .inputs import Input, InputMaker
from .symptoms import Symptom

DIED = "engine-died"


@dataclass(eq=False)
class Cause:
    symptom: Symptom
    input: Input
    """The smallest input that was found to show the symptom."""
    original: Input
    neighbours: Sequence[Input]
    """What was sent before and beside the original, in case the symptom needs that."""
    sightings: int = 1

    def explains(self, symptom: Symptom, input: Input) -> bool:
        own = self.symptom
        # Nearly every input has the common conditions, so those alone say little.
        same = self.input.topics or (own.kind, own.instance) == (symptom.kind, symptom.instance)
        # Findings that are no regression share an id by their topics alone.
        is_old = own.change != "regressed" and own.kind == symptom.kind
        by_topics = self.input.topics if is_old else None
        met = (by_topics or self.input.conditions.keys()) <= input.conditions.keys()
        return own.is_like(symptom) and (own.is_its_own_cause or (met and bool(same)))


class KnownCauses:
    def __init__(self) -> None:
        self.found: list[Cause] = []

    def unexplained(self, symptoms: Iterable[Symptom], input: Input) -> Iterator[Symptom]:
        return (s for s in symptoms if not any(each.explains(s, input) for each in self.found))

    def count(self, symptom: Symptom, input: Input) -> bool:
        """Add a sighting to the cause that explains a symptom. Return False if none does."""
        cause = next((each for each in self.found if each.explains(symptom, input)), None)
        if cause:
            cause.sightings += 1
        return cause is not None

    def avoided(self, input: Input, maker: InputMaker, random: Random) -> Input:
        """Take from an input one unusual condition of each known fault that it would meet."""
        for cause in self.found:
            own = cause.input
            hides_others = cause.symptom.change != "fixed" and not cause.symptom.is_its_own_cause
            if hides_others and own.topics and own.conditions.keys() <= input.conditions.keys():
                paths = input.conditions[random.choice(sorted(own.topics))]
                input = maker.of(without(input.choices, paths))
        return input
