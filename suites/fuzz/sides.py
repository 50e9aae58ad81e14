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
from enginegate.util.errors import CouldNotRun

from . import symptoms
from .inputs import Input
from .symptoms import Symptom

T = TypeVar("T")


@dataclass(frozen=True)
class Answered:
    input: Input
    observations: Sequence[Observation]
    of_baseline: Sequence[Observation]
    symptoms: Sequence[Symptom]

    @property
    def is_usable(self) -> bool:
        """Whether each engine gave a reply that could be judged."""
        firsts = (*self.observations[:1], *self.of_baseline[:1])
        return all(each.reply.status == 200 and not each.skipped for each in firsts)

    def shows(self, symptom: Symptom) -> bool:
        return any(each.is_like(symptom) for each in self.symptoms)


class Sides:
    def __init__(self, sessions: Sequence[ServerSession], plan: Plan) -> None:
        """`sessions` holds the candidate's, and then the baseline's if there is one."""
        self.sessions, self.requests = sessions, 0
        self._contexts = [Context(plan, each.cell.deployment) for each in sessions]
        self.compares = len(sessions) > 1

    def fails_on(self, symptom: Symptom) -> bool:
        """Whether a symptom would keep the run from passing."""
        return symptom.change == "regressed" or symptom.undecided or not self.compares

    def _on_each(self, work: Callable[[ServerSession], T]) -> list[T]:
        def blamed(session: ServerSession) -> T:
            try:
                return work(session)
            except CouldNotRun as error:
                if session is self.sessions[0]:
                    raise
                raise CouldNotRun(f"On the baseline: {error.cause}", error.log) from None

        with ThreadPoolExecutor(len(self.sessions)) as threads:
            return list(threads.map(blamed, self.sessions))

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
            found = symptoms.of_observations(own, self._contexts[0], baseline)
            answers.append(Answered(input, own, other[0] if other else (), found))
        return answers
