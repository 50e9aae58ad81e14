"""What speculative decoding really did during a trial."""

import dataclasses
from typing import NamedTuple

from enginegate.checks import Context
from enginegate.model.records import Observation
from enginegate.model.results import Result

NOT_SHOWN = (
    "Speculative decoding was not judged: "
    "the engine's metrics do not show drafts both accepted and rejected."
)


def proven(result: Result, observation: Observation, context: Context) -> Result:
    """Mask a pass unless the metrics show accepted drafts, and rejected ones where they can.

    For a failure, add where the marker fell in the draft window.
    """
    server = observation.case.server
    if not server.drafts:
        return result
    if result.fault:
        found = alignment(observation)
        detail = f"{result.detail}. {found or ''}".strip()
        return dataclasses.replace(result, detail=detail, circumstance=found.place if found else "")
    accepted = context.counted(server, context.metrics.drafts_accepted)
    proposed = context.counted(server, context.metrics.drafts_proposed)
    if 0 < accepted < proposed:
        return result
    # vLLM's metrics leave out a draft that the grammar forbids. The scripted drafter's wrong
    # drafts reach the engine as its right ones do, so under a grammar the accepted ones suffice.
    constrained = observation.trace and observation.trace.constraint_kind
    if 0 < accepted == proposed and constrained and context.deployment.evidence == "scripted":
        return dataclasses.replace(result, edition=11)  # older snapshots have no such result
    return result.masked(NOT_SHOWN)


class Alignment(NamedTuple):
    place: str
    """Where the marker fell, such as "</think> was draft 2 of 3"."""
    step: list[str]

    def __str__(self) -> str:
        return f"{self.place}, in the step {self.step}."


def alignment(observation: Observation) -> Alignment | None:
    """Locate the end-of-reasoning marker, or else the first marker, in the draft windows."""
    windows = observation.trace.windows if observation.trace else ()
    marked = [
        (window, position, token.strip("⟦⟧"))
        for window in windows
        for position, token in enumerate(window.tokens)
        if token.startswith("⟦")
    ]
    if not marked:
        return None
    window, position, marker = next((m for m in marked if "/think" in m[2].lower()), marked[0])
    place = f"draft {position + 1} of {window.drafts}"
    if position == len(window.tokens) - 1:
        place = "the token after the accepted drafts"
    step = [token.strip("⟦⟧") for token in window.tokens]
    return Alignment(f"{marker} was {place}", step)
