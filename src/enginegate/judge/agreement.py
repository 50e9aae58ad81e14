"""Where a run with the scripted model and one with the echo model disagree about one engine."""

from collections.abc import Iterator
from typing import NamedTuple

from enginegate.judge.verdict import Judgement
from enginegate.model.results import Result
from enginegate.model.squares import LEVELS


class Outcomes(NamedTuple):
    place: str
    scripted: str
    echo: str


def _outcome(result: Result | None) -> str:
    """Values that only the scripted model can record, such as a prompt, are left out."""
    if result is None:
        return "not judged"
    level = result.value if result.value in LEVELS else ""
    return " ".join(filter(None, (level, result.fault.kind if result.fault else "ok")))


def _judged(judgement: Judgement) -> dict[str, Result]:
    return {
        f"{graded.deployment.setting} {graded.check.suite}.{graded.check.name} {key}": result
        for graded in judgement.graded
        for key, result in graded.results.items()
        if result.status != "unjudged"
    }


def side_by_side(scripted: Judgement, echo: Judgement) -> Iterator[Outcomes]:
    """Yield the outcomes of each result that both runs judged, and of each other failure."""
    first, second = _judged(scripted), _judged(echo)
    for place in first | second:
        both = first.get(place), second.get(place)
        if all(both) or any(each and each.fault for each in both):
            yield Outcomes(place, *map(_outcome, both))
