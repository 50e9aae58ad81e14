"""Grading the grid by what the mask refused, since parsers also repair and drop calls."""

import dataclasses
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from enginegate.checks import Check, Context, expectation, ledger
from enginegate.judge.comparison import Gaps
from enginegate.judge.completeness import accepted_trials
from enginegate.judge.findings import Finding
from enginegate.judge.grading import Graded
from enginegate.judge.hooks import NotesGaps
from enginegate.model.cases import Case
from enginegate.model.records import Observation
from enginegate.model.request_shape import RequestShape
from enginegate.model.results import Difference, Fault, Result, TableEntry
from enginegate.model.squares import LEVELS, Level, Square
from enginegate.store.run import Run

from .violations import (
    ARGUMENT_VIOLATIONS,
    CONTROL,
    ENVELOPE_VIOLATIONS,
    STRICT_NEIGHBOUR,
    VIOLATIONS,
)
from .wording import describe

TABLE = "enforcement"
UNFINISHED = "The scripted reply ended before it was complete."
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
    """Return the enforcement level, given whether each violation that was tried was refused."""
    if not all(refused.get(violation, True) for violation in ENVELOPE_VIOLATIONS):
        return "none"
    return (
        "arguments"
        if all(refused.get(violation, True) for violation in ARGUMENT_VIOLATIONS)
        else "envelope"
    )


def weaker(level: str, refused: Collection[str]) -> Fault:
    """Return the fault for a level that is too low. Any refusal shows that a grammar is on."""
    return ANY_NAME if level == "none" and refused else WEAKER[level]


class Measure(NamedTuple):
    level: str
    refuses: set[str]
    admits: set[str]


def write_value(level: Level, refused: Mapping[str, bool]) -> str:
    violations = (
        ("-" if refused[violation] else "+") + violation
        for violation in VIOLATIONS
        if violation in refused
    )
    return " ".join([level, *violations])


def read_value(result: Result) -> Measure:
    """Parse a value: the level, then `-NAME` if a violation was refused, `+NAME` if admitted."""
    level, *violations = result.value.split() or [""]
    return Measure(
        level,
        *({violation[1:] for violation in violations if violation[0] == sign} for sign in "-+"),
    )


def rank(level: str) -> int:
    return [str(each) for each in LEVELS].index(level)


class GridCheck(Check):
    root_causes = ("enforcement.control.request-rejected", "enforcement.control.server-error")

    def must_work(self, fault: Fault) -> bool:
        return fault.id.startswith(f"{TABLE}.")

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterable[Result]:
        by_square: dict[tuple[str, str], dict[str, Observation]] = defaultdict(dict)
        for observation in observations:
            square, _, violation = observation.case.id.partition("/")
            by_square[square, observation.case.variant][violation] = observation
        for (square, variant), violations in by_square.items():
            control = violations.pop(CONTROL)
            yield expectation.grade(control, "enforcement.control", "A valid reply")
            yield from _replies(Square.of(square), variant, violations)
            measured = _measure(Square.of(square), control, violations)
            yield measured
            yield from demands(measured, context)

    def compare(self, before: Result, after: Result) -> Difference | None:
        if not (before.value and after.value):
            return super().compare(before, after)
        was, now = read_value(before), read_value(after)
        # Runs of different depth try different violations. Only those that both tried can differ.
        lost, gained = was.refuses & now.admits, was.admits & now.refuses
        rise = rank(now.level) - rank(was.level)
        if was.refuses | was.admits and not (lost or gained):
            rise = 0

        def showing(violations: set[str]) -> str | None:
            trials = (
                t
                for violation in VIOLATIONS
                if violation in violations
                for t in after.trials
                if f"/{violation}" in t
            )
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

    def concerns(self, difference: Difference, case: Case, sent: RequestShape) -> bool:
        """Every square is tried, so only those that show the difference are affected."""
        same_api = case.api == ("chat",) or sent.api in (None, *case.api)
        return same_api and Square.of(case.group) in sent.squares

    def headline(self, differences: Sequence[Difference]) -> str:
        first = differences[0]
        if not first.after.value:
            return first.fault.title
        by_movement: dict[str, list[Square]] = defaultdict(list)
        whole_levels = [each for each in differences if _is_about_the_level(each)]
        for difference in whole_levels or differences:
            by_movement[_movement(difference)].append(Square.of(difference.after.case))
        clauses = "; ".join(describe(found, moved) for moved, found in by_movement.items())
        title = "A promise of the API is now kept" if first.change == "fixed" else first.fault.title
        return f"{title}: {clauses}"


class EnforcementCheck(GridCheck, NotesGaps):
    """Blocks a pass if no square could be measured, or most plain, valid calls were lost."""

    suite = "enforcement"
    needs_tool_parser = True

    def note_gaps(
        self, run: Run, every: Sequence[Graded], findings: Sequence[Finding], gaps: Gaps
    ) -> None:
        accepted = accepted_trials(findings)
        for graded in (each for each in every if each.check is self and not each.problems):
            results, label = graded.results.values(), graded.deployment.label
            statuses = {result.status for result in results if result.mark}
            if statuses == {"unjudged"} and any(each.status != "unjudged" for each in results):
                gaps.add(
                    "No entry of the enforcement grid could be measured.", label, blocking=True
                )
            controls = [each for each in results if f"/{CONTROL}" in each.key and each.trials]
            lost = sum(
                (id(graded), each.trials[0]) not in accepted
                for each in controls
                if each.fault and each.fault.kind == "call-lost"
            )
            if 2 * lost > len(controls):
                reason = "Most of the plain, valid calls of enforcement were lost."
                gaps.add(reason, label, blocking=True)


def _is_about_the_level(difference: Difference) -> bool:
    """False where the level is the same, and only single violations differ."""
    before, after = difference.before, difference.after
    if before is None or difference.change == "still-failing":
        return True
    return read_value(before).level != read_value(after).level


def _movement(difference: Difference) -> str:
    now, refuses, admits = read_value(difference.after)
    if difference.before is None or difference.change == "still-failing":
        return f"are enforced only at the {now} level" if now != "none" else "admit any tool"
    was, refused_before, admitted = read_value(difference.before)
    if now != was:
        return f"{'fell' if rank(now) < rank(was) else 'rose'} from {was} to {now}"
    if lost := refused_before & admits:
        return f"now admit {', '.join(sorted(lost))}"
    return f"now refuse {', '.join(sorted(refuses & admitted))}"


def _replies(
    square: Square, variant: str, violations: Mapping[str, Observation]
) -> Iterator[Result]:
    """Check that no violation makes the request fail, or returns a forbidden call."""
    graded = []
    for observation in violations.values():
        result = expectation.after_a_wrong_call(observation)
        if not result.fault and square.tool_choice == "none" and observation.reply.calls:
            result = expectation.result(observation, CALL_UNDER_NONE, str(observation.reply))
        graded.append(result)
    worst = min(graded, key=expectation.severity)
    yield dataclasses.replace(worst, key=f"{square.id}/replies {variant}".rstrip())
    for each in (each for each in graded if each.server_fault):
        yield dataclasses.replace(each, key=ledger.answer_key(each.key), paired=False)


def _measure(square: Square, control: Observation, violations: Mapping[str, Observation]) -> Result:
    case = control.case
    api = "" if case.api == ("chat",) else f" {case.api[0]}"
    mark = TableEntry(
        f"{TABLE}{api} {case.server.label}".rstrip(), square.tool_choice, square.strict, "?"
    )
    result = Result(
        key=f"{square.id} {case.variant}".rstrip(),
        status="unjudged",
        case=square.id,
        trials=tuple(each.case.key for each in violations.values()),
        features=expectation.features(case),
        mark=mark,
    )
    if control.refusal:
        return dataclasses.replace(
            result, detail="The grammar refused the valid call too, so a refusal shows nothing."
        )
    ran = {name: each for name, each in violations.items() if _came_to_an_end(each)}
    if control.trace is None or len(ran) < len(violations):
        so_far = dataclasses.replace(_level(square, result, ran), partial=True)
        seen = so_far if ran and control.trace else None
        return dataclasses.replace(result, detail=UNFINISHED, seen=seen)
    return _level(square, result, violations)


def _came_to_an_end(observation: Observation) -> bool:
    """An engine may also end a reply itself, with a stop string after the calls."""
    trace, reply = observation.trace, observation.reply
    ended = trace and (trace.said is not None or reply.finish_reason == "tool_calls")
    return bool(ended or observation.refusal)


def _level(square: Square, result: Result, violations: Mapping[str, Observation]) -> Result:
    assert result.mark
    refused = {
        violation: observation.refusal is not None for violation, observation in violations.items()
    }
    level = level_of(refused)
    admitted = [violation for violation in VIOLATIONS if refused.get(violation) is False]
    fault = None
    if rank(level) < rank(square.promised):
        fault = weaker(level, [violation for violation in violations if refused[violation]])
    elif STRICT_NEIGHBOUR in admitted:
        fault = NEIGHBOUR if any(refused.values()) else WEAKER["none"]
    return dataclasses.replace(
        result,
        status="failed" if fault else "ok",
        fault=fault,
        value=write_value(level, refused),
        detail=f"The mask admits: {', '.join(admitted)}." if admitted else "",
        trials=tuple(
            violations[violation].case.key
            for violation in sorted(violations, key=lambda violation: refused[violation])
        ),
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
