"""How much was fuzzed on each engine, and how many of its changed lines that reached."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from enginegate import adapters
from enginegate.judge.grading import Graded

from . import SUITE


@dataclass(frozen=True)
class Fuzzed:
    engine: str
    formats: list[str]
    seeds: list[int]
    inputs: int
    changed: int | None
    """The changed statements of the files that a request entered, if both sources are known."""
    missed: dict[str, list[int]]
    elsewhere: int
    """The changed statements of other files, such as the parsers of other formats."""
    in_front: tuple[int, int]
    """The reached and the changed statements of parsers and request handling alone."""

    @property
    def reached(self) -> int:
        return (self.changed or 0) - sum(map(len, self.missed.values()))


def of_run(every: Sequence[Graded]) -> Iterator[Fuzzed]:
    for engine in dict.fromkeys(g.deployment.engine.label for g in every if g.check.name == SUITE):
        own = [each for each in every if each.deployment.engine.label == engine]
        if found := _of_engine(engine, own):
            yield found


def _of_engine(engine: str, own: Sequence[Graded]) -> Fuzzed | None:
    totals, formats = [], []
    ran: dict[str, set[int]] = defaultdict(set)
    for graded in own:
        for batch in map(graded.run.batch, graded.recorded):
            fuzzed = batch.fuzzed
            for file, lines in (fuzzed.reached if fuzzed else batch.covered).items():
                ran[file].update(lines)
            if fuzzed and fuzzed.inputs:
                totals.append(fuzzed)
                formats.append(graded.deployment.model.format)
    if not totals:
        return None
    changed = next((each.changed for each in totals if each.changed is not None), None)
    entered = {file for each in totals for file in each.reached}
    counted = {file: lines for file, lines in (changed or {}).items() if file in entered}
    missed = {file: sorted(set(lines) - ran[file]) for file, lines in counted.items()}
    count = sum(map(len, counted.values()))
    core = adapters.of(own[0].deployment.engine).project.engine_core
    front = [file for file in counted if not core.match(file)]
    in_front = sum(len(counted[file]) for file in front)
    return Fuzzed(
        engine,
        list(dict.fromkeys(formats)),
        sorted({each.seed for each in totals}),
        sum(each.inputs for each in totals),
        None if changed is None else count,
        {file: lines for file, lines in missed.items() if lines},
        sum(map(len, (changed or {}).values())) - count,
        (in_front - sum(len(missed[file]) for file in front), in_front),
    )
