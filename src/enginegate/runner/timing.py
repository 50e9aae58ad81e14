"""Timing an engine and its baseline in turns, so that the machine's moods fall on both."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Sequence

from enginegate.model.plan import SLOWDOWN
from enginegate.model.records import Timing
from enginegate.overhead.probes import Probe, probes
from enginegate.overhead.ratios import ratio
from enginegate.runner.server_session import ServerSession
from enginegate.util.errors import CouldNotRun, tail

# For probes whose first rounds neither prove a slowdown nor rule one out.
MORE_ROUNDS = 40
Repeat = Callable[[Callable[[], None]], object]
"""Calls a round once to warm up, and then as often as it counts."""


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
    """None where the request failed, since a failure is quick."""
    observation = session.send(probe.case(round))
    tokens = observation.reply.usage.get("completion_tokens")
    if observation.reply.status == 200 and observation.trace and tokens:
        share = tokens if probe.per_token else 1
        return observation.exchange.seconds / share, observation.trace.constraint_kind is not None
    session.server.raise_own_fault()
    if not session.server.healthy():
        raise CouldNotRun("The engine died while it was timed.", tail(session.server.log()))
    return None
