"""What speculative decoding really did during a trial."""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

from enginegate.checks import Context
from enginegate.model.about import About
from enginegate.model.cases import Case, Drafts, Server, Want
from enginegate.model.records import Observation
from enginegate.model.results import Result

CONTROL = "rejected-drafts/control"
NOT_SHOWN = (
    "Speculative decoding was not judged: "
    "the engine's metrics do not show drafts both accepted and rejected."
)


def rejected(server: Server) -> Case:
    """Return a control whose drafts are rejected, whatever flags the server has.

    vLLM's metrics leave out a draft that the grammar forbids, so this request has no grammar.
    """
    return Case(
        id=CONTROL,
        server=server,
        drafts=Drafts(kind="wrong"),
        stream=False,
        wants=(Want(text=" ".join("abcdefghijklmnop")),),
        about=About(always=True, edition=11),
    )


def without_controls(observations: Iterable[Observation]) -> list[Observation]:
    return [o for o in observations if not (o.case.id == CONTROL and o.case.about.always)]


def proven(result: Result, observation: Observation, context: Context) -> Result:
    """Mask a pass unless the metrics show both accepted and rejected drafts.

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
    if not 0 < accepted < context.counted(server, context.metrics.drafts_proposed):
        return result.masked(NOT_SHOWN)
    return result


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
