"""How much was fuzzed on each engine, and how many of its changed lines that reached."""

import re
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
    parts: dict[str, tuple[int, int]]
    """By part of the engine, its reached and its changed statements."""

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
    parts = {}
    for part, pattern in adapters.of(own[0].deployment.engine).project.fuzzed.items():
        files = [file for file in counted if re.match(pattern, file)]
        if lines_in_part := sum(len(counted[file]) for file in files):
            parts[part] = lines_in_part - sum(len(missed[file]) for file in files), lines_in_part
    return Fuzzed(
        engine,
        list(dict.fromkeys(formats)),
        sorted({each.seed for each in totals}),
        sum(each.inputs for each in totals),
        None if changed is None else count,
        {file: lines for file, lines in missed.items() if lines},
        sum(map(len, (changed or {}).values())) - count,
        parts,
    )
