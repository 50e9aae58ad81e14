"""Sending each cause's input again to fresh servers. Only what shows there is recorded."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from enginegate.model.records import Observation
from enginegate.model.results import Fault
from enginegate.util import interrupt

from .causes import DIED, Cause
from .inputs import FuzzAbout, Input
from .sides import Answered, Sides

ATTEMPTS = 2
STEADY_ATTEMPTS = 4
MOST_AMONG_OTHERS = 2
MOST_HALVINGS = 6


@dataclass
class Confirmed:
    observations: list[Observation] = field(default_factory=list)
    of_baseline: list[Observation] = field(default_factory=list)
    failed: list[Cause] = field(default_factory=list)
    persistent: list[Cause] = field(default_factory=list)
    """Those of `failed` that the fuzzed server showed every time, so its state is the cause."""

    def add(self, answer: Answered, **about: object) -> None:
        for listed, own in (
            (self.observations, answer.observations),
            (self.of_baseline, answer.of_baseline),
        ):
            for each in own:
                marked = FuzzAbout.of(each.case.about).but(confirms=answer.input.id, **about)
                listed.append(each.model_copy(update={"case": each.case.but(about=marked)}))


def _shows(cause: Cause, answer: Answered) -> bool:
    return any(each.is_like(cause.symptom) for each in answer.symptoms)


def confirm(causes: Sequence[Cause], sides: Sides, confirmed: Confirmed) -> None:
    """One pair of servers takes all the inputs, one at a time and twice each."""
    by_input: dict[str, list[Cause]] = defaultdict(list)
    for cause in causes:
        by_input[cause.input.id].append(cause)
    failing = "regressed" if len(sides.sessions) > 1 else "still-failing"
    steady = [e for e in causes if e.symptom.change == failing and e.symptom.kind != DIED]
    for _ in range(STEADY_ATTEMPTS):
        answers = sides.send([each.input for each in steady])
        steady = [e for e, answer in zip(steady, answers, strict=True) if _shows(e, answer)]
    if causes:
        sides.restart()
    for own in by_input.values():
        answers = [sides.send([own[0].input])[0] for _ in range(ATTEMPTS)]
        shown = [cause for cause in own if all(_shows(cause, each) for each in answers)]
        confirmed.failed += [cause for cause in own if cause not in shown]
        if shown:
            confirmed.add(answers[0], shows=tuple(each.symptom.family for each in shown))
    suspects = [each for each in confirmed.failed if each.symptom.change == failing]
    suspects.sort(key=lambda each: (Fault(each.symptom.kind, "").harm, each.input.size))
    for cause in suspects[:MOST_AMONG_OTHERS]:
        if not interrupt.requested() and _among_others(cause, sides, confirmed):
            confirmed.failed.remove(cause)
    confirmed.persistent = [each for each in confirmed.failed if each in steady]


def _among_others(cause: Cause, sides: Sides, confirmed: Confirmed) -> bool:
    """Try a symptom with the requests that came before and beside it, and then with fewer."""

    def attempt(others: Sequence[Input]) -> list[Answered] | None:
        sides.restart()
        answers = sides.send(others)
        # Again with the others in flight, in case it needs them in the same batch.
        last = sides.send([*others, cause.original])[-1]
        return [*answers, last] if _shows(cause, last) else None

    taken = {each.case.group for each in confirmed.observations}
    others = [each for each in cause.neighbours if each.id not in {cause.original.id, *taken}]
    if cause.original.id in taken or not (attempt(others) and (answers := attempt(others))):
        return False
    for _ in range(MOST_HALVINGS):
        middle = len(others) // 2
        halves = (others[middle:], others[:middle]) if middle else ()
        if not (found := next(filter(None, map(attempt, halves)), None)):
            break
        answers, others = found, [each.input for each in found[:-1]]
    for each in answers[:-1]:
        confirmed.add(each, shows=(), among_others=True)
    confirmed.add(answers[-1], shows=(cause.symptom.family,), among_others=True)
    return True
