"""Python in place of the GPU kernels that sampling and speculative decoding call.

Drafts are always a chain here, and never a tree.
"""

import sys
from types import ModuleType
from typing import Any

import torch

from ..trace import own_fault
from . import hooks

OPS = "sglang.kernels.ops.speculative"
SPECULATIVE = "sglang.srt.speculative"


def chain_links(requests: int, width: int) -> tuple[Any, Any, Any]:
    """Return the index of each node, its first child and its next sibling. -1 means none."""
    children = torch.tensor([*range(1, width), -1]).repeat(requests, 1)
    index = torch.arange(requests * width).view(requests, width)
    return index, children, torch.full_like(children, -1)


def chain_positions(lengths: Any, width: int) -> Any:
    return (lengths[:, None] + torch.arange(width)).flatten()


def _link_drafts(mask: Any, lengths: Any, positions: Any, *rest: Any) -> None:
    *links, requests, width = rest
    positions.copy_(chain_positions(lengths, width))
    for target, values in zip(links, chain_links(requests, width), strict=True):
        target.copy_(values)


# SGLang imports this one as it loads its NGRAM worker.
_stub = sys.modules["sgl_kernel.speculative"] = ModuleType("sgl_kernel.speculative")
vars(_stub)["reconstruct_indices_from_tree_mask"] = own_fault(_link_drafts)

# It keeps a tensor's memory for a CUDA stream, and fails on a CPU.
torch.Tensor.record_stream = lambda self, stream: None


def _spans(rows: Any, starts: Any, ends: Any) -> list[tuple[int, slice]]:
    listed = zip(rows.tolist(), starts.tolist(), ends.tolist(), strict=True)
    return [(row, slice(start, end)) for row, start, end in listed]


@hooks.replace("assign_extend_cache_locs_func", f"{OPS}.cache_locs")
def _read_slots(
    req_pool_indices: Any, req_to_token: Any, start_offset: Any, end_offset: Any, **unused: Any
) -> Any:
    spans = _spans(req_pool_indices, start_offset, end_offset)
    return torch.cat([req_to_token[span] for span in spans]).long()


@hooks.replace("assign_req_to_token_pool_func", "sglang.srt.mem_cache.allocation")
def _write_slots(rows: Any, table: Any, starts: Any, ends: Any, slots: Any, count: int) -> None:
    parts = slots.split((ends - starts).tolist())
    for span, part in zip(_spans(rows, starts, ends), parts, strict=True):
        table[span] = part


@hooks.replace("fill_bonus_tokens_func", f"{OPS}.eagle")
def _last_accepted(tokens: Any, counts: Any, bonus: Any, width: int, requests: int) -> None:
    bonus.copy_(tokens.view(requests, width)[torch.arange(requests), counts - 1])


@hooks.replace("gather_spec_extras", f"{OPS}.gather_spec_extras")
def _gather(indices: Any, *buffers: Any) -> tuple[Any, ...]:
    return tuple(None if each is None else each[indices] for each in buffers)


@hooks.replace("move_accept_tokens_to_target_kvcache", f"{SPECULATIVE}.spec_utils")
@hooks.replace("MHATokenToKVPool._init_kv_copy_and_warmup", "sglang.srt.mem_cache.memory_pool")
def _move_nothing(*unused: Any) -> None:
    """The accepted drafts of a chain are already in their place in the KV cache."""


@hooks.replace("multinomial_with_seed", "sglang.srt.layers.sampler")
def _draw_with_seed(logprobs: Any, *unused: Any) -> Any:
    """One token is certain, so any seed draws it."""
    return logprobs.argmax(dim=1, keepdim=True)
