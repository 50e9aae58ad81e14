"""Sending inputs to the candidate and its baseline at once."""

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar

from enginegate.checks import Context
from enginegate.model.plan import Plan
from enginegate.model.records import Observation
from enginegate.runner.server_session import ServerSession

from . import differences
from .differences import Symptom
from .inputs import Input

T = TypeVar("T")


@dataclass(frozen=True)
class Answered:
    input: Input
    observations: Sequence[Observation]
    of_baseline: Sequence[Observation]
    symptoms: Sequence[Symptom]


class Sides:
    def __init__(self, sessions: Sequence[ServerSession], plan: Plan) -> None:
        """`sessions` holds the candidate's, and then the baseline's if there is one."""
        self.sessions, self.requests = sessions, 0
        self._contexts = [Context(plan, each.cell.deployment) for each in sessions]

    def _on_each(self, work: Callable[[ServerSession], T]) -> list[T]:
        with ThreadPoolExecutor(len(self.sessions)) as threads:
            return list(threads.map(work, self.sessions))

    def restart(self) -> None:
        """A server that the user started stays as it is."""
        self._on_each(lambda session: session.restart() if session.server.restartable else None)

    def send_to_candidate(self, inputs: Sequence[Input]) -> None:
        self.requests += len(self.sessions[0].observe([each.trials[0] for each in inputs]))

    def send(self, inputs: Sequence[Input]) -> list[Answered]:
        trials = [trial for each in inputs for trial in each.trials]
        self.requests += len(trials) * len(self.sessions)
        sides = list(map(iter, self._on_each(lambda each: each.observe(trials) if trials else [])))
        answers = []
        for input in inputs:
            own, *other = (list(itertools.islice(side, len(input.trials))) for side in sides)
            baseline = (other[0], self._contexts[1]) if other else None
            found = differences.of_observations(own, self._contexts[0], baseline)
            answers.append(Answered(input, own, other[0] if other else (), found))
        return answers
