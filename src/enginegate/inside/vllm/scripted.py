"""The worker whose model is the script."""

import time
from typing import Any

from vllm.tokenizers import cached_tokenizer_from_config

from ..generation import Generation, ModelRequest
from ..scripted_model import Allowed, anything
from ..sweep import Sweeper
from ..vocabulary import read_vocabulary
from .worker import Step, Worker, own_fault

# Delay per awaited request in each step, so that a large batch has time to form.
GATHERING_SECONDS = 0.0013
CONSTRAINT_KINDS = ("structural_tag", "json", "json_object", "grammar", "regex", "choice")


def _allowed_by(row: Any) -> Allowed:
    bits = row.astype("<i4", copy=False).tobytes()
    return lambda token: token >> 3 < len(bits) and bool(bits[token >> 3] >> (token & 7) & 1)


class ScriptedWorker(Worker):
    @own_fault
    def load_model(self, **options: Any) -> None:
        tokenizer = cached_tokenizer_from_config(self.model_config)
        self.vocabulary = read_vocabulary(tokenizer)
        self.stop: int = tokenizer.eos_token_id
        self.sweeper = Sweeper(tokenizer, self.vocab_size, self.vocabulary, self.stop)

    def begin(self, prompt: list[int], params: Any) -> Generation:
        carried = (params.extra_args or {}).get("kv_transfer_params") or {}
        asked = params.structured_outputs
        kind = next((each for each in CONSTRAINT_KINDS if getattr(asked, each, None)), None)
        constraint = getattr(asked, kind) if kind else None
        request = ModelRequest(
            prompt, carried.get("enginegate"), params.max_tokens, kind, constraint
        )
        return Generation(request, self.vocabulary, self.stop, self.sweeper)

    def answer(self, step: Step) -> tuple[dict[str, list[int]], Any]:
        sampled = {}
        generations = [self.generations[request] for request in step.ready]
        for generation in generations:
            generation.largest_batch = max(generation.largest_batch, len(step.masks))
        if awaited := min((each.awaited for each in generations), default=0):
            time.sleep(awaited * GATHERING_SECONDS)
        for request, drafts in step.ready.items():
            rows = [anything] * (len(drafts) + 1)
            masks = list(map(_allowed_by, step.masks[request])) if request in step.masks else rows
            sampled[request] = self.generations[request].sample(drafts, masks, self.window)
        return sampled, None
