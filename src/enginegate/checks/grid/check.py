"""Grading the grid by what the mask refused, since parsers also repair and drop calls."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from enginegate.checks import Check, Context, expectation, ledger
from enginegate.checks.grid.wording import describe
from enginegate.model import squares
from enginegate.model.records import Observation
from enginegate.model.results import Difference, Fault, Result, TableEntry
from enginegate.model.squares import LEVELS, STRICT_NEIGHBOUR, WAYS, Level, Square

TABLE = "enforcement"
UNFINISHED = "The model did not get to say its whole want."
WEAKER = {
    "none": Fault("enforcement.no-grammar", "The tool grammar is off"),
    "envelope": Fault("enforcement.arguments-unconstrained", "Arguments are not enforced"),
}
ANY_NAME = Fault("enforcement.name-unconstrained", "The tool's name is not enforced")
REFUSES_LESS = Fault("enforcement.refuses-less", "The grammar refuses less")
NEIGHBOUR = Fault("enforcement.strict-beside-unset", "A strict tool beside others is not enforced")
STRONGER = Fault("enforcement.stronger", "Enforcement is stronger")
CALL_UNDER_NONE = Fault("enforcement.call-under-none", "A call is returned under tool_choice none")


def level_of(refused: Mapping[str, bool]) -> Level:
    """`refused` has an entry for each way that was tried."""
    if not all(refused.get(way, True) for way in squares.ENVELOPE_WAYS):
        return "none"
    return (
        "arguments" if all(refused.get(way, True) for way in squares.ARGUMENT_WAYS) else "envelope"
    )


def weaker(level: str, refused: Collection[str]) -> Fault:
    """A grammar that still refuses something is there, even if it admits any name."""
    return ANY_NAME if level == "none" and refused else WEAKER[level]


class Measure(NamedTuple):
    level: str
    refuses: set[str]
    admits: set[str]


def write_value(level: Level, refused: Mapping[str, bool]) -> str:
    ways = (("-" if refused[way] else "+") + way for way in WAYS if way in refused)
    return " ".join([level, *ways])


def read_value(result: Result) -> Measure:
    """The level, then `-way` for each that was refused and `+way` for each that was admitted."""
    level, *ways = result.value.split() or [""]
    return Measure(level, *({way[1:] for way in ways if way[0] == sign} for sign in "-+"))


def rank(level: str) -> int:
    return [str(each) for each in LEVELS].index(level)


class GridCheck(Check):
    def grade(self, observations: Sequence[Observation], context: Context) -> Iterable[Result]:
        by_square: dict[tuple[str, str], dict[str, Observation]] = defaultdict(dict)
        for observation in observations:
            square, _, way = observation.case.id.partition("/")
            by_square[square, observation.case.variant][way] = observation
        for (square, variant), ways in by_square.items():
            control = ways.pop(squares.CONTROL)
            yield expectation.grade(control, "enforcement.control", "A valid reply")
            yield from _replies(Square.of(square), variant, ways)
            measured = _measure(Square.of(square), control, ways)
            yield measured
            yield from demands(measured, context)

    def compare(self, before: Result, after: Result) -> Difference | None:
        if not (before.value and after.value):
            return super().compare(before, after)
        was, now = read_value(before), read_value(after)
        # Runs of different depth try different ways, and only those that both tried can differ.
        lost, gained = was.refuses & now.admits, was.admits & now.refuses
        rise = rank(now.level) - rank(was.level)
        if was.refuses | was.admits and not (lost or gained):
            rise = 0

        def showing(ways: set[str]) -> str | None:
            trials = (t for way in WAYS if way in ways for t in after.trials if f"/{way}" in t)
            return next(trials, None)

        if lost or rise < 0:
            whole_level = now.level in WEAKER and (rise < 0 or "enum" in lost)
            fault = weaker(now.level, now.refuses) if whole_level else REFUSES_LESS
            return Difference("regressed", fault, before, after, showing(lost))
        if before.fault and not after.fault:
            return Difference("fixed", before.fault, before, after, showing(gained))
        if after.fault:
            return Difference("still-failing", after.fault, before, after)
        if gained or rise > 0:
            return Difference("changed", STRONGER, before, after, showing(gained))
        return None

    def headline(self, differences: Sequence[Difference]) -> str:
        first = differences[0]
        if not first.after.value:
            return first.fault.title
        by_movement: dict[str, list[Square]] = defaultdict(list)
        whole_levels = [each for each in differences if not _movement(each).startswith("now")]
        for difference in whole_levels or differences:
            by_movement[_movement(difference)].append(Square.of(difference.after.case))
        clauses = "; ".join(describe(found, moved) for moved, found in by_movement.items())
        title = "A promise of the API is now kept" if first.change == "fixed" else first.fault.title
        return f"{title}: {clauses}"


def _movement(difference: Difference) -> str:
    now, holds, admits = read_value(difference.after)
    if difference.before is None or difference.change == "still-failing":
        return f"are held to {now} only" if now != "none" else "admit any tool"
    was, held, admitted = read_value(difference.before)
    if now != was:
        return f"{'fell' if rank(now) < rank(was) else 'rose'} from {was} to {now}"
    if lost := held & admits:
        return f"now admit {', '.join(sorted(lost))}"
    return f"now refuse {', '.join(sorted(holds & admitted))}"


def _replies(square: Square, variant: str, ways: Mapping[str, Observation]) -> Iterator[Result]:
    """Whatever the model says, the request must not fail, nor return a call that was forbidden."""
    graded = []
    for observation in ways.values():
        fault, detail = None, str(observation.reply)
        failed = expectation.server_fault(observation)
        if failed := failed or (expectation.failure(observation) if observation.refusal else None):
            fault = expectation.fault("enforcement.wrong-call", "After a wrong call", failed.kind)
            detail = failed.detail
        elif square.tool_choice == "none" and observation.reply.calls:
            fault = CALL_UNDER_NONE
        graded.append(expectation.result(observation, fault, detail if fault else ""))
    worst = min(graded, key=expectation.severity)
    yield dataclasses.replace(worst, key=f"{square.id}/replies {variant}".rstrip())
    for each in (each for each in graded if each.server_fault):
        yield dataclasses.replace(each, key=ledger.answer_key(each.key), paired=False)


def _measure(square: Square, control: Observation, ways: Mapping[str, Observation]) -> Result:
    case = control.case
    api = "" if case.api == ("chat",) else f" {case.api[0]}"
    mark = TableEntry(
        f"{TABLE}{api} {case.server.label}".rstrip(), square.tool_choice, square.strict, "?"
    )
    result = Result(
        key=f"{square.id} {case.variant}".rstrip(),
        status="unjudged",
        case=square.id,
        trials=tuple(each.case.key for each in ways.values()),
        features=expectation.features(case),
        mark=mark,
    )
    if control.refusal:
        return dataclasses.replace(result, detail="The grammar refused the square's valid control.")
    ran = {w: o for w, o in ways.items() if o.trace and (o.refusal or o.trace.said is not None)}
    if control.trace is None or len(ran) < len(ways):
        so_far = dataclasses.replace(_level(square, result, ran), partial=True)
        seen = so_far if ran and control.trace else None
        return dataclasses.replace(result, detail=UNFINISHED, seen=seen)
    return _level(square, result, ways)


def _level(square: Square, result: Result, ways: Mapping[str, Observation]) -> Result:
    assert result.mark
    refused = {way: observation.refusal is not None for way, observation in ways.items()}
    level = level_of(refused)
    admitted = [way for way in WAYS if refused.get(way) is False]
    fault = None
    if rank(level) < rank(square.promised):
        fault = weaker(level, [way for way in ways if refused[way]])
    elif STRICT_NEIGHBOUR in admitted:
        fault = NEIGHBOUR if any(refused.values()) else WEAKER["none"]
    return dataclasses.replace(
        result,
        status="failed" if fault else "ok",
        fault=fault,
        value=write_value(level, refused),
        detail=f"The mask admits: {', '.join(admitted)}." if admitted else "",
        trials=tuple(ways[way].case.key for way in sorted(ways, key=lambda way: refused[way])),
        mark=dataclasses.replace(result.mark, text=level),
    )


def demands(measured: Result, context: Context) -> Iterator[Result]:
    square = Square.of(measured.case)
    wanted = [d.level for d in context.plan.demands if d.covers(square, context.deployment)]
    if not wanted:
        return
    level = max(wanted, key=rank)
    result = dataclasses.replace(measured, key=f"demand {measured.key}", mark=None, demanded=True)
    if not measured.value:
        yield dataclasses.replace(result, status="unjudged", fault=None)
    elif rank(read_value(measured).level) < rank(level):
        fault = Fault(f"demand.{level}", f"The demanded level, {level}, is not kept")
        yield dataclasses.replace(result, status="failed", fault=fault)
    else:
        yield dataclasses.replace(result, status="ok", fault=None)
