"""In the scheduler: choose each token among those that SGLang's own mask has left."""

import functools
import json
import os
from collections.abc import Callable, Sequence
from typing import Any

import torch
from sglang.srt.sampling.sampling_params import TOP_K_ALL

from .. import SCRIPT_FIELD, trace
from ..generation import Generation, ModelRequest, note_batch
from ..plain_values import flattened
from ..scripted_model import Allowed
from ..sweep import Sweeper
from ..vocabulary import FIRST_OTHER, read_vocabulary
from . import hooks

# SGLang's names, and those under which a trace has them for every engine.
CONSTRAINT_KINDS = {
    "structural_tag": "structural_tag",
    "json_schema": "json",
    "ebnf": "grammar",
    "regex": "regex",
}
SAMPLING_NAMES = {
    "max_new_tokens": "max_tokens",
    "min_new_tokens": "min_tokens",
    "sampling_seed": "seed",
    "stop_strs": "stop",
    "no_stop_trim": "include_stop_str_in_output",
}
# Each other token gets its own logit, so far down that no sampler picks it.
RUNNER_UP, LOGIT_STEP, LOWEST = -40.0, 1 / 8, -80.0


class SglangModel:
    """What the requests of one server share."""

    def __init__(self, worker: Any) -> None:
        self.settings, size = worker.server_args, worker.model_config.vocab_size
        self.vocabulary = read_vocabulary(worker.tokenizer)
        self.stop: int = worker.tokenizer.eos_token_id
        self.sweeper = Sweeper(worker.tokenizer, size, self.vocabulary, self.stop)
        ranks = (torch.arange(size) - FIRST_OTHER) % size
        self._others = (RUNNER_UP - ranks * LOGIT_STEP).clamp(min=LOWEST)

    def generation(self, request: Any, produced: int) -> Generation:
        """Return a request's generation as it was after so many tokens."""
        if not hasattr(request, SCRIPT_FIELD):
            setattr(request, SCRIPT_FIELD, self._begin(request))
        generation: Generation = getattr(request, SCRIPT_FIELD)
        generation.rewind(produced)
        return generation

    def _begin(self, request: Any) -> Generation:
        params = request.sampling_params
        script = json.loads((params.custom_params or {}).get(SCRIPT_FIELD, "null"))
        if params.n > 1 and not params.max_new_tokens:
            script = None  # SGLang's own request, which caches the prompt for the choices
        field = next((each for each in CONSTRAINT_KINDS if getattr(params, each)), "")
        recordable: dict[str, Callable[[], dict[str, Any]]] = {
            "sampling": lambda: {
                "sampling": _sampling(request, self.stop),
                "cached_tokens": request.cached_tokens,
            },
            "config": lambda: {"config": dict(flattened(self.settings))},
        }
        # With a reasoning parser, the grammar is wrapped in one that waits for the answer.
        grammar = getattr(request.grammar, "grammar", None) or request.grammar
        own = ModelRequest(
            prompt=list(request.origin_input_ids),
            script=script,
            max_tokens=params.max_new_tokens,
            constraint_kind=CONSTRAINT_KINDS.get(field),
            constraint=getattr(params, field, None),
            recordable=recordable,
            compiled=getattr(grammar, "ctx", None),
        )
        return Generation(own, self.vocabulary, self.stop, self.sweeper)

    def force(self, logits: Any, tokens: Sequence[int]) -> None:
        """Make each row's token certain. What the engine has masked stays masked."""
        logits.copy_(torch.where(logits.isneginf(), logits, self._others))
        logits.scatter_(1, torch.tensor(tokens)[:, None], 0.0)


class _Scheduled:
    """The model, and each request of the running step with the length of its sequence."""

    worker: Any = None
    rows: Sequence[tuple[Any, int]] = ()


@functools.cache
def model() -> SglangModel:
    # A step costs the same for one request as for many, so let the API server gather them first.
    os.nice(5)
    return SglangModel(_Scheduled.worker)


def masks(logits: Any) -> list[Allowed]:
    """Return what each row of logits allows."""
    return [row.tobytes().__getitem__ for row in (logits > -torch.inf).numpy()]


def _sampling(request: Any, stop: int) -> dict[str, Any]:
    params = request.sampling_params
    left_out = (*CONSTRAINT_KINDS, "stop", "stop_regex", "custom_params", "is_normalized")
    found = {SAMPLING_NAMES.get(k, k): v for k, v in flattened(params) if k not in left_out}
    custom = (params.custom_params or {}).items()
    found |= {f"extra_args.{k}": v for k, v in custom if k not in (SCRIPT_FIELD, "__req__")}
    of_model = set() if params.ignore_eos else set(request.eos_token_ids or ()) - {stop}
    top = request.logprob.top_logprobs_num if request.return_logprob else None
    return found | {
        "top_k": 0 if params.top_k == TOP_K_ALL else params.top_k,
        "stop_token_ids": sorted({*(params.stop_token_ids or ()), *of_model}),
        "logprobs": top,
    }


@hooks.around("TpModelWorker.forward_batch_generation", "sglang.srt.managers.tp_worker")
def _note_rows(forward: Any, self: Any, batch: Any, *args: Any, **options: Any) -> Any:
    """The sampler is told nothing of requests, and may run after the batch has been changed."""
    _Scheduled.worker = self
    if batch is not None:
        _Scheduled.rows = list(zip(batch.reqs, batch.seq_lens.tolist(), strict=True))
        for request in (each for each in batch.reqs if not each.sampling_params.max_new_tokens):
            model().generation(request, 0)  # it reaches the sampler only beside other requests
    return forward(self, batch, *args, **options)


@trace.own_fault
def _choose(logits: Any) -> None:
    tokens, own = [], model()
    produced = [length - len(request.origin_input_ids) for request, length in _Scheduled.rows]
    rows = list(zip(_Scheduled.rows, produced, masks(logits), strict=True))
    generations = []
    for (request, _), count, allowed in rows:
        if count < len(request.output_ids):
            # The step only reads a chunk of the prompt, and the engine drops its token.
            tokens.append(own.stop)
        else:
            generations.append(generation := own.generation(request, count))
            tokens += generation.verify((), [allowed])
    note_batch(generations, sum(request.grammar is not None for request, _ in _Scheduled.rows))
    own.force(logits, tokens)


@hooks.around("Sampler.forward", "sglang.srt.layers.sampler")
def _sample(sample: Any, self: Any, output: Any, info: Any, *args: Any, **options: Any) -> Any:
    _choose(output.next_token_logits)
    output.next_token_logits *= info.temperatures
    tokens = sample(self, output, info, *args, **options)
    round_logprobs(output)
    return tokens


def round_logprobs(output: Any) -> None:
    """Their last digits depend on whether another request of the batch is greedy."""
    rows = (*(output.next_token_top_logprobs_val or ()), output.next_token_logprobs)
    for row in (each for each in rows if isinstance(each, torch.Tensor)):
        row.div_(LOGIT_STEP).round_().mul_(LOGIT_STEP).add_(0.0)
