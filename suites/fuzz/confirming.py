"""Sending each cause's input again to fresh servers. Only what shows there is recorded."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from enginegate.model.records import Observation
from enginegate.model.results import Fault
from enginegate.util import interrupt

from .causes import Cause
from .inputs import FuzzAbout, Input
from .sides import Answered, Sides

ATTEMPTS = 2
MOST_AMONG_OTHERS = 2
MOST_HALVINGS = 6


@dataclass
class Confirmation:
    unconfirmed: list[Cause] = field(default_factory=list)
    observations: list[Observation] = field(default_factory=list)
    of_baseline: list[Observation] = field(default_factory=list)

    def add(self, answer: Answered, **about: object) -> None:
        for listed, own in (
            (self.observations, answer.observations),
            (self.of_baseline, answer.of_baseline),
        ):
            for each in own:
                marked = FuzzAbout.of(each.case.about).but(confirms=answer.input.id, **about)
                listed.append(each.model_copy(update={"case": each.case.but(about=marked)}))


def confirm(causes: Sequence[Cause], sides: Sides, result: Confirmation) -> None:
    """One pair of servers takes all the inputs, one at a time and twice each."""
    by_input: dict[str, list[Cause]] = defaultdict(list)
    for cause in causes:
        by_input[cause.input.id].append(cause)
    if causes:
        sides.restart()
    for own in by_input.values():
        answers = [sides.send([own[0].input])[0] for _ in range(ATTEMPTS)]
        shown = [cause for cause in own if all(each.shows(cause.symptom) for each in answers)]
        result.unconfirmed += [cause for cause in own if cause not in shown]
        if shown:
            result.add(answers[0], shows=tuple(each.symptom.family for each in shown))
    if not sides.sessions[0].scripted:  # what follows takes many restarts, and theirs are slow
        return
    suspects = [each for each in result.unconfirmed if sides.fails_on(each.symptom)]
    suspects.sort(key=lambda each: (Fault(each.symptom.kind, "").harm, each.input.size))
    explained = set()
    for cause in suspects[:MOST_AMONG_OTHERS]:
        is_new = cause.symptom.family not in explained
        if is_new and not interrupt.requested() and _among_others(cause, sides, result):
            explained.add(cause.symptom.family)
            result.unconfirmed.remove(cause)


def _among_others(cause: Cause, sides: Sides, result: Confirmation) -> bool:
    """Send an input with those that came before and beside it, and then with fewer of them."""
    own, taken = cause.original, {each.case.group for each in result.observations}
    ordered = list({each.id: each for each in cause.neighbours if each.id not in taken}.values())

    def attempt(others: Sequence[Input]) -> tuple[Answered, list[Answered]] | None:
        sides.restart()
        sides.send(others)
        kept = {each.id for each in (own, *others)}
        answers = {e.input.id: e for e in sides.send([e for e in ordered if e.id in kept])}
        answer = answers.pop(own.id)
        return (answer, list(answers.values())) if answer.shows(cause.symptom) else None

    others = [each for each in ordered if each.id != own.id]
    if own.id in taken or not (attempt(others) and (best := attempt(others))):
        return False
    for _ in range(MOST_HALVINGS):
        middle = len(others) // 2
        halves = (others[middle:], others[:middle]) if middle else ()
        if not (found := next(filter(None, map(attempt, halves)), None)):
            break
        best, others = found, [each.input for each in found[1]]
    for each in best[1]:
        result.add(each, shows=(), among_others=True)
    result.add(best[0], shows=(cause.symptom.family,), among_others=True)
    return True
