"""The `cpu` model: real small weights, run by transformers under the engine's real mask."""

from dataclasses import dataclass, field
from typing import Any

import numpy
import torch
import transformers
from vllm.v1.outputs import LogprobsLists

from ..trace import own_fault
from .worker import Step, Worker

ATTENTION = "enginegate"


@dataclass
class Sequence:
    tokens: list[int]
    params: Any
    prompt_length: int
    random: Any
    cached: int = 0
    layers: dict[int, tuple[Any, Any]] = field(default_factory=dict)
    drafts: tuple[int, ...] = ()

    @property
    def produced(self) -> int:
        return len(self.tokens) - self.prompt_length

    def rewind(self, produced: int) -> None:
        del self.tokens[self.prompt_length + produced :]
        self.cached = min(self.cached, len(self.tokens) - 1)

    def remember(self, layer: int, key: Any, value: Any) -> tuple[Any, Any]:
        """Append to this sequence's own cache, which grows in steps so that it is seldom copied."""
        end = self.cached + key.shape[2]
        old = self.layers.get(layer)
        if old is None or old[0].shape[2] < end:
            grown = [key.new_empty(1, key.shape[1], end + 64, key.shape[3]) for _ in range(2)]
            for target, source in zip(grown, old or (), strict=False):
                target[:, :, : self.cached] = source[:, :, : self.cached]
            self.layers[layer] = grown[0], grown[1]
        for store, new in zip(self.layers[layer], (key, value), strict=True):
            store[:, :, self.cached : end] = new
        return self.layers[layer][0][:, :, :end], self.layers[layer][1][:, :, :end]


class WeightsWorker(Worker):
    """All requests of a step go through the model as one row. Only attention tells them apart."""

    @own_fault
    def load_model(self, **options: Any) -> None:
        if self.speculative_config:
            raise NotImplementedError(
                "the cpu model has no drafter; leave out --speculative-config"
            )
        transformers.AttentionInterface.register(ATTENTION, self._attend)
        self.model = transformers.AutoModelForCausalLM.from_pretrained(
            self.model_config.model, attn_implementation=ATTENTION
        )
        fast_halves = getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
        self.model.to(torch.bfloat16 if fast_halves else torch.float32).eval()
        self.model.requires_grad_(False)
        self.batch: list[Sequence] = []

    def begin(self, prompt: list[int], params: Any, cached: int) -> Sequence:
        seed = params.seed if params.seed is not None else torch.seed()
        return Sequence(list(prompt), params, len(prompt), torch.Generator().manual_seed(seed))

    def _attend(
        self, module: Any, query: Any, key: Any, value: Any, mask: Any, **options: Any
    ) -> tuple[Any, None]:
        outputs, start = [], 0
        for sequence in self.batch:
            total = len(sequence.tokens)
            own = slice(start, start := start + total - sequence.cached)
            keys, values = sequence.remember(module.layer_idx, key[:, :, own], value[:, :, own])
            behind = torch.arange(sequence.cached, total)[:, None] - torch.arange(total)
            visible = (behind >= 0) & (behind < (options.get("sliding_window") or total))
            outputs.append(
                torch.nn.functional.scaled_dot_product_attention(
                    query[:, :, own],
                    keys,
                    values,
                    visible,
                    scale=options.get("scaling"),
                    enable_gqa=True,
                )
            )
        return torch.cat(outputs, dim=2).transpose(1, 2).contiguous(), None

    def answer(self, step: Step) -> tuple[dict[str, list[int]], Any]:
        self.batch = [self.generations[request] for request in step.ready]
        if not self.batch:
            return {}, None
        spans = [range(each.cached, len(each.tokens)) for each in self.batch]
        logits = (
            self.model(
                input_ids=torch.tensor(
                    [[t for each in self.batch for t in each.tokens[each.cached :]]]
                ),
                position_ids=torch.tensor([[position for span in spans for position in span]]),
                logits_to_keep=torch.tensor([len(span) for span in spans]).cumsum(0) - 1,
                use_cache=False,
            )
            .logits[0]
            .float()
        )

        sampled, logprobs = {}, {}
        for request, sequence, row in zip(step.ready, self.batch, logits, strict=True):
            if request in step.masks:
                words = step.masks[request][0].astype("<i4").view(numpy.uint8)
                allowed = numpy.unpackbits(words, count=len(row), bitorder="little")
                row = row.masked_fill(torch.from_numpy(allowed == 0), -torch.inf)
            token = _sample(row, sequence)
            sequence.cached = len(sequence.tokens)
            sequence.tokens.append(token)
            sampled[request] = [token]
            if sequence.params.logprobs is not None:
                logprobs[request] = token, row.log_softmax(-1)
        return sampled, _logprob_lists(step.requests, logprobs, self.model_config.max_logprobs)


def _sample(masked: Any, sequence: Sequence) -> int:
    """Sample in vLLM's order: mask, bias, penalties, temperature, min-p, top-k and top-p."""
    params, row, seen = sequence.params, masked.clone()[None], torch.tensor([sequence.tokens])
    for token, bias in (params.logit_bias or {}).items():
        row[0, int(token)] += bias
    row = transformers.RepetitionPenaltyLogitsProcessor(float(params.repetition_penalty))(seen, row)
    counts = seen[0, sequence.prompt_length :].bincount(minlength=row.shape[1])
    row -= params.frequency_penalty * counts + params.presence_penalty * (counts > 0)
    if params.temperature < 1e-5 or row.max() == -torch.inf:
        return int(row.argmax())
    for warper in (
        transformers.TemperatureLogitsWarper(float(params.temperature)),
        transformers.MinPLogitsWarper(params.min_p),
        transformers.TopKLogitsWarper(params.top_k if params.top_k > 0 else row.shape[1]),
        transformers.TopPLogitsWarper(params.top_p),
    ):
        row = warper(seen, row)
    return int(torch.multinomial(row.softmax(-1), 1, generator=sequence.random))


def _logprob_lists(requests: list[str], wanted: dict[str, tuple[int, Any]], most: int) -> Any:
    """Build a step's logprobs. They are taken right after masking, so masked tokens show."""
    if not wanted:
        return None
    ids = numpy.zeros((len(requests), most + 1), dtype=numpy.int32)
    values, ranks = numpy.zeros(ids.shape, numpy.float32), numpy.zeros(len(requests), numpy.int32)
    for index, request in enumerate(requests):
        if request in wanted:
            token, row = wanted[request]
            ids[index] = [token, *row.topk(most).indices.tolist()]
            values[index] = row[torch.from_numpy(ids[index]).long()].numpy()
            ranks[index] = int((row >= row[token]).sum())
    return LogprobsLists(ids, values, ranks)
