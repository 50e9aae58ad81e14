"""The enforcement grid of an engine with a real model, measured by probes."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

from enginegate.checks import Context, expectation
from enginegate.model.cases import Case
from enginegate.model.records import Observation
from enginegate.model.results import Result, TableEntry
from enginegate.model.squares import LEVELS, SQUARES, Square

from . import probes
from .grading import TABLE, WEAKER, EnforcementCheck, demands, rank


def bounds(square: Square, seen: Mapping[str, Observation]) -> probes.Bounds:
    evidence = probes.evidence(square, seen)
    every = [probes.Bounds(), *evidence.values()]
    # A violation that came back outweighs what other probes only infer.
    shown = evidence.get(probes.TEMPTED, probes.Bounds()).high
    low = min(max(each.low for each in every), shown)
    return probes.Bounds(low, min(each.high for each in every))


class Probes(EnforcementCheck):
    """Measures the grid on a real model. A square names its deciding probe, or is `unknown`."""

    name = "probes"
    scripted = False
    rounds = 2

    def is_control(self, case: Case) -> bool:
        return case.group == "probe" or not case.id.endswith("/logprobs")

    def cases(self, context: Context) -> Iterator[Case]:
        controls = (probes.logprobs_control(), probes.flood_token())
        for square in SQUARES:
            case = probes.tempting(square, "logprobs", **probes.LOGPROBS)
            yield case.but(server=context.server)
        # Every square needs the controls, so `--case` must not filter them out.
        for control in controls:
            yield control.but(server=context.server, about=control.about.but(always=True))

    def follow_up(self, observations: Sequence[Observation]) -> Iterator[Case]:
        seen = {each.case.id: each for each in observations}
        tried = [square for square in SQUARES if f"{square.id}/logprobs" in seen]
        undecided = [square for square in tried if len(set(bounds(square, seen))) > 1]
        # A server may refuse logprobs, and take the same request without them.
        rejected = [square for square in tried if _rejected(seen[f"{square.id}/logprobs"])]
        cases = [probes.tempting(square, "plain") for square in rejected]
        if undecided:
            more = probes.renderings if "probe/render" in seen else probes.fallbacks
            cases += more(undecided, seen)
        yield from (case.but(server=observations[0].case.server) for case in cases)

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        seen = {each.case.id: each for each in observations}
        for square in SQUARES:
            if first := seen.get(f"{square.id}/logprobs"):
                yield _answered(first, seen.get(f"{square.id}/plain"))
                measured = _measure(square, first, seen)
                yield measured
                yield from demands(measured, context)


def _rejected(observation: Observation) -> bool:
    return 400 <= observation.reply.status < 500


def _answered(first: Observation, without_logprobs: Observation | None) -> Result:
    if _rejected(first) and without_logprobs is None:
        return expectation.unjudged(first, "A request with logprobs was rejected.")
    shown = without_logprobs or first
    result = expectation.of_miss(
        shown, expectation.failure(shown), "enforcement.probe", "A small request"
    )
    return dataclasses.replace(result, key=first.case.key)


def _measure(square: Square, first: Observation, seen: Mapping[str, Observation]) -> Result:
    low, high = bounds(square, seen)
    by = " and ".join(probes.evidence(square, seen))
    broken = low <= high < rank(square.promised)
    level = LEVELS[high] if low == high else "unknown"
    detail = f"Decided by {by}."
    if low != high:
        detail = "No probe could decide these entries of the grid on this server."
    result = dataclasses.replace(
        expectation.result(first, WEAKER[LEVELS[high]] if broken else None),
        key=square.id,
        value=level if low == high else "",
        detail=f"It is at most {LEVELS[high]}, by {by}." if broken and low != high else detail,
        mark=TableEntry(TABLE, square.tool_choice, square.strict, level, by if low == high else ""),
    )
    return result if low == high or broken else dataclasses.replace(result, status="unjudged")


test_probes = Probes()
