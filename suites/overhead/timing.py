"""Timing an engine and its baseline in turns, so that noise affects both equally."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence

from enginegate.model.cell import Cell
from enginegate.model.plan import SLOWDOWN
from enginegate.model.records import Batch, Timing
from enginegate.runner.recorder import Recording
from enginegate.runner.server_session import ServerSession
from enginegate.util import secrets
from enginegate.util.errors import CouldNotRun, tail

from .probes import ROUNDS, Probe, probes
from .ratios import ratio

# For probes whose first rounds neither prove a slowdown nor rule one out.
MORE_ROUNDS = 40
Repeat = Callable[[Callable[[], None]], object]
"""Calls a round once to warm up, and then once for each measured round."""


def record(recording: Recording) -> Batch:
    """Time the probes with pytest-benchmark, and store their times in its `extra_info` too."""
    plan, cell = recording.plan, recording.job.cell
    benchmark = recording.recorder.fixtures["benchmark"]
    if plan.is_baseline_of_others(cell.engine.label):
        benchmark.skipped = True  # it is timed beside each of the others
        return Batch()
    other = None if cell.engine.label == plan.baseline else plan.counterpart(cell.deployment)
    repeat = functools.partial(benchmark.pedantic, rounds=ROUNDS, warmup_rounds=1)
    beside = Cell(other, cell.server) if other else None
    # Fresh servers, so that the caches of both are cold.
    with recording.recorder.fresh_sessions(cell, beside) as sessions:
        own, *others = time_in_turns(sessions, repeat, plan.slowdown)
    command = tuple(secrets.hide_in_args(sessions[0].server.command))
    batch = Batch(timings=own, baseline_timings=next(iter(others), {}), command=command)
    benchmark.extra_info.update(batch.model_dump(include={"timings", "baseline_timings"}))
    return batch


def time_in_turns(
    sessions: Sequence[ServerSession], repeat: Repeat, slowdown: float = SLOWDOWN
) -> list[dict[str, Timing]]:
    seconds: dict[tuple[int, str], list[float]] = defaultdict(list)
    constrained: dict[tuple[int, str], bool] = {}
    listed, rounds = list(probes(sessions[0].cell.server)), itertools.count()

    def one_round() -> None:
        number = next(rounds)
        for probe in listed:
            for side in range(len(sessions))[:: -1 if number % 2 else 1]:
                if taken := _time(sessions[side], probe, number):
                    constrained[side, probe.name] = taken[1]
                    seconds[side, probe.name] += [taken[0]] * bool(number)

    def undecided(probe: Probe) -> bool:
        found = ratio(seconds.get((0, probe.name), ()), seconds.get((1, probe.name), ()))
        return found is not None and found.low <= slowdown < found.high

    repeat(one_round)
    listed[:] = filter(undecided, listed)
    for _ in range(MORE_ROUNDS if listed else 0):
        one_round()
    return [
        {
            name: Timing(seconds=tuple(taken), constrained=constrained[side, name])
            for (own, name), taken in seconds.items()
            if own == side
        }
        for side in range(len(sessions))
    ]


def _time(session: ServerSession, probe: Probe, round: int) -> tuple[float, bool] | None:
    """Return (seconds, had a grammar), or None for a failed request, which would look fast."""
    observation = session.send(probe.case(round))
    tokens = observation.reply.usage.get("completion_tokens")
    if observation.reply.status == 200 and observation.trace and tokens:
        share = tokens if probe.per_token else 1
        return observation.exchange.seconds / share, observation.trace.constraint_kind is not None
    if session.server.died():
        raise CouldNotRun("The engine died while it was timed.", tail(session.server.log()))
    return None
