"""Scripted drafts for speculative decoding. Like a real drafter, it never sees the mask."""

from collections.abc import Mapping
from typing import Any

from .scripted_model import ScriptedModel, State, anything

# Bytes that replace a correct draft: a letter that free text allows, or one that JSON forbids.
SPOILERS = {"wrong": (b"z", b"q"), "forbidden": (b"\x01", b"\x02")}


def propose(
    model: ScriptedModel, state: State, produced: int, window: int, plan: Mapping[str, Any]
) -> list[int]:
    """The next `window` drafts of a request that has produced so many tokens."""
    drafts = []
    for _ in range(window):
        past_the_end = state.stopped
        token, state = model.step(state, anything)
        if past_the_end and plan.get("kind") != "overrun":
            token = _spoil(model, token, "wrong")
        drafts.append(token)

    if produced <= plan.get("shift", 0):
        # A step whose first draft is wrong yields one token, which moves every later window.
        drafts[0] = _spoil(model, drafts[0], "wrong")
    elif plan.get("kind") in SPOILERS:
        position = plan["position"]
        drafts[position] = _spoil(model, drafts[position], plan["kind"])
    return drafts


def _spoil(model: ScriptedModel, right: int, kind: str) -> int:
    tokens = (model.vocabulary.token(piece) for piece in SPOILERS[kind])
    return next(token for token in tokens if token is not None and token != right)
