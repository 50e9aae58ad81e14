"""A model with no weights. Its logits are replaced once the engine has masked them."""

from types import SimpleNamespace
from typing import Any

import torch
from sglang.srt.layers.logits_processor import LogitsProcessor, LogitsProcessorOutput


class LlamaForCausalLM(torch.nn.Module):
    def __init__(self, config: Any, **options: Any) -> None:
        super().__init__()
        self.config = config
        self.logits_processor = LogitsProcessor(config)
        # Distinct values, so that the likeliest tokens at a place in the prompt are not a tie.
        ramp = -torch.arange(config.vocab_size, dtype=torch.float32)[:, None] / 8
        self._head = SimpleNamespace(weight=ramp)

    def load_weights(self, weights: Any) -> None:
        pass

    def forward(self, input_ids: Any, positions: Any, forward_batch: Any, **options: Any) -> Any:
        mode = forward_batch.forward_mode
        if forward_batch.return_logprob and mode.is_extend() and not mode.is_target_verify():
            hidden = torch.ones(len(input_ids), 1)
            return self.logits_processor(input_ids, hidden, self._head, forward_batch)
        rows = len(input_ids) if mode.is_target_verify() else forward_batch.batch_size
        return LogitsProcessorOutput(next_token_logits=torch.zeros(rows, self.config.vocab_size))


EntryClass = LlamaForCausalLM
