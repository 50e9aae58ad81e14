"""What speculative decoding really did during a trial."""

import dataclasses
import re

from enginegate.checks import Context
from enginegate.model.records import Observation
from enginegate.model.results import Result

ALIGNMENT = re.compile(r"\S+ was (draft \d+ of \d+|the token after the accepted drafts)")


def proven(result: Result, observation: Observation, context: Context) -> Result:
    """A pass counts only if the engine's own metrics saw drafts accepted and rejected."""
    server = observation.case.server
    if not server.drafts:
        return result
    if result.fault:
        return dataclasses.replace(
            result, detail=f"{result.detail}. {alignment(observation)}".strip()
        )
    accepted = context.counted(server, context.metrics.drafts_accepted)
    if not 0 < accepted < context.counted(server, context.metrics.drafts_proposed):
        return result.masked("The engine's metrics do not show drafts both accepted and rejected.")
    return result


def alignment(observation: Observation) -> str:
    """The step in which the reasoning ended, or else the first that held a marker."""
    windows = observation.trace.windows if observation.trace else ()
    marked = [
        (window, position, token.strip("⟦⟧"))
        for window in windows
        for position, token in enumerate(window.tokens)
        if token.startswith("⟦")
    ]
    if not marked:
        return ""
    window, position, marker = next((m for m in marked if "/think" in m[2].lower()), marked[0])
    place = f"draft {position + 1} of {window.drafts}"
    if position == len(window.tokens) - 1:
        place = "the token after the accepted drafts"
    step = [token.strip("⟦⟧") for token in window.tokens]
    return f"{marker} was {place}, in the step {step}."
