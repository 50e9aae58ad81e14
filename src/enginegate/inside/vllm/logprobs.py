"""Fixed logprobs for the scripted model, so that the engine has some to put in its replies."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy
import torch
from vllm.v1.outputs import LogprobsLists, LogprobsTensors

from ..vocabulary import FIRST_OTHER

MOST = 128
# The last is what a masked token gets, and JSON cannot hold it.
VALUES = (-0.25, -2.0, -3.0, -numpy.inf)


def _rows(tokens: Sequence[int], top: int) -> tuple[Any, Any, Any]:
    """Each row has the token, then the `top` likeliest: the token again, and some others."""
    places = numpy.array([0, *range(top if 0 <= top <= MOST else MOST)])
    ids = numpy.where(places, FIRST_OTHER + places, numpy.array(tokens, dtype=numpy.int64)[:, None])
    values = numpy.array(VALUES, dtype=numpy.float32)[numpy.minimum(places, len(VALUES) - 1)]
    ranks = numpy.ones(len(tokens), dtype=numpy.int32)
    return ids.astype(numpy.int32), numpy.tile(values, (len(tokens), 1)), ranks


def of_step(sampled: Sequence[Sequence[int]], top: int) -> Any:
    """`sampled` has the tokens of each request in the step."""
    starts = [0, *numpy.cumsum([len(tokens) for tokens in sampled]).tolist()]
    flat = [token for tokens in sampled for token in tokens]
    return LogprobsLists(*_rows(flat, top), starts)


def of_prompts(asked: Mapping[str, tuple[list[int], int]]) -> dict[str, Any]:
    """`asked` has each request's prompt and count. The first token of a prompt has no logprob."""
    return {
        request: LogprobsTensors(*map(torch.from_numpy, _rows(prompt[1:], top)))
        for request, (prompt, top) in asked.items()
    }
