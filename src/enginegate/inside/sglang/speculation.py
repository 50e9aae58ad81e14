"""Scripted drafts for NGRAM and EAGLE.

Drafting and accepting are ours. The masks over the drafts, the grammar's rollback, the overlap
scheduler's barrier and the commit of accepted tokens stay SGLang's.
"""

import contextlib
from types import SimpleNamespace
from typing import Any

import numpy
import torch
from sglang.srt.speculative import eagle_utils
from sglang.srt.speculative.base_spec_worker import EagleDraftWorkerBase
from sglang.srt.speculative.eagle_info import EagleDraftInput, EagleVerifyInput

from .. import trace
from ..generation import Generation, note_batch
from . import hooks, kernels, scripted
from .kernels import SPECULATIVE


class _Verified:
    """The batch whose drafts are being verified, and its masked logits."""

    batch: Any = None
    logits: Any = None


def _generations(batch: Any) -> list[Generation]:
    """A sequence's length leaves out its last token, which is not yet in the KV cache."""
    rows = zip(batch.reqs, batch.seq_lens.tolist(), strict=True)
    own = scripted.model()
    return [own.generation(r, length + 1 - len(r.origin_input_ids)) for r, length in rows]


@trace.own_fault
def _chains(batch: Any, last_tokens: list[int], width: int) -> list[int]:
    """Return each request's last token and then its drafts, all in one list."""
    rows = zip(last_tokens, _generations(batch), strict=True)
    return [token for last, each in rows for token in (last, *each.propose(width - 1))]


@hooks.around("eagle_sample", f"{SPECULATIVE}.eagle_utils")
def _note_batch(sample: Any, drafts: Any, batch: Any, output: Any, *args: Any, **more: Any) -> Any:
    _Verified.batch, _Verified.logits = batch, output.next_token_logits
    return sample(drafts, batch, output, *args, **more)


@hooks.replace("verify_tree_greedy_func", f"{SPECULATIVE}.eagle_utils")
def _accept(
    predicts: Any, accept_index: Any, accept_token_num: Any, candidates: Any, **unused: Any
) -> tuple[Any, Any, Any]:
    batch, width = _Verified.batch, candidates.shape[1]
    masks, generations = scripted.masks(_Verified.logits), _generations(batch)
    note_batch(generations, sum(request.grammar is not None for request in batch.reqs))
    chosen, indices, counts = [], [], []
    for row, (generation, chain) in enumerate(zip(generations, candidates.tolist(), strict=True)):
        first = row * width
        tokens = generation.verify(chain[1:], masks[first : first + width])
        chosen += tokens + [0] * (width - len(tokens))
        indices.append([first + n if n < len(tokens) else -1 for n in range(width)])
        counts.append(len(tokens) - 1)
    scripted.model().force(_Verified.logits, chosen)
    for target, values in ((predicts, chosen), (accept_index, indices), (accept_token_num, counts)):
        target.copy_(torch.tensor(values))
    return predicts, accept_index, accept_token_num


@hooks.replace("_disable_overlap_schedule_for_cpu", "sglang.srt.arg_groups.speculative_hook")
def _keep_overlap(*unused: Any) -> None:
    """A GPU deployment has the overlap scheduler beside drafts."""


# On a CPU, SGLang verifies every request greedily. The other ways need GPU kernels.
eagle_utils._is_cpu = True


@hooks.replace("NgramCorpus", f"{SPECULATIVE}.cpp_ngram.ngram_corpus")
class _ScriptedCorpus:
    """SGLang's own is C++ that it compiles at start."""

    def __init__(self, draft_token_num: int, **unused: Any) -> None:
        self._width = draft_token_num
        self.batch: Any = None

    def batch_get(self, ids: Any, contexts: list[list[int]], lengths: Any) -> tuple[Any, Any]:
        tokens = _chains(self.batch, [context[-1] for context in contexts], self._width)
        ancestors = numpy.tri(self._width, dtype=numpy.int64).flatten()
        return numpy.array(tokens), numpy.tile(ancestors, len(ids))

    def _do_nothing(self, *unused: Any) -> None:
        pass

    synchronize = reset = batch_put = erase_match_state = _do_nothing


@hooks.around("NGRAMWorker._prepare_draft_tokens", f"{SPECULATIVE}.ngram_worker")
def _show_batch_to_corpus(prepare: Any, self: Any, batch: Any) -> Any:
    self.ngram_corpus.batch = batch
    return prepare(self, batch)


@hooks.replace("EagleDraftWorker", f"{SPECULATIVE}.eagle_worker_v2")
class _ScriptedDraftWorker(EagleDraftWorkerBase):
    """EAGLE with no draft model."""

    draft_runners = ()
    draft_extend_attn_backend = None
    parallel_layout = SimpleNamespace(tp_group=None)

    def __init__(self, server_args: Any, *args: Any, **options: Any) -> None:
        super().__init__()
        self.draft_runner = (options.get("target_worker") or args[-1]).model_runner
        self._width: int = server_args.speculative_num_draft_tokens

    @property
    def draft_attn_backend(self) -> Any:
        return self.draft_runner.attn_backend

    def draft_tp_context(self, group: Any) -> Any:
        return contextlib.nullcontext()

    def init_attention_backends(self) -> None:
        pass

    init_cuda_graphs = draft_extend = init_attention_backends

    def draft(self, batch: Any) -> Any:
        width, last_tokens = self._width, batch.spec_info.bonus_tokens.tolist()
        index, children, siblings = kernels.chain_links(len(last_tokens), width)
        unset = ("retrieve_cum_len", "capture_hidden_mode", "seq_lens_sum", "seq_lens_cpu")
        return EagleVerifyInput(
            draft_token=torch.tensor(_chains(batch, last_tokens, width)),
            custom_mask=torch.ones(0, dtype=torch.bool),
            positions=kernels.chain_positions(batch.seq_lens, width),
            retrieve_index=index,
            retrieve_next_token=children,
            retrieve_next_sibling=siblings,
            spec_steps=width - 1,
            topk=1,
            draft_token_num=width,
            **dict.fromkeys(unset),
        )

    def _draft_extend_for_prefill(
        self, batch: Any, hidden_states: Any, tokens: Any, *args: Any, **options: Any
    ) -> Any:
        return _with_empty_state(EagleDraftInput(bonus_tokens=tokens))

    def _draft_extend_for_decode(self, batch: Any, output: Any, **options: Any) -> None:
        _with_empty_state(output.next_draft_input)


def _with_empty_state(draft_input: Any) -> Any:
    """The scheduler carries a draft model's state from one step to the next."""
    requests = len(draft_input.bonus_tokens)
    draft_input.topk_p = torch.zeros(requests, 1)
    draft_input.topk_index = torch.zeros(requests, 1, dtype=torch.int64)
    draft_input.hidden_states = torch.zeros(requests, 1)
    return draft_input
