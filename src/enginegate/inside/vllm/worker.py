"""The base of our replacement for vLLM's GPU worker. Subclasses supply the model."""

from collections import deque
from dataclasses import dataclass
from typing import Any

import torch
from vllm.v1.outputs import DraftTokenIds
from vllm.v1.worker.worker_base import CompilationTimes, WorkerBase

from ..trace import own_fault
from . import compat
from .platform import BLOCK_SIZE

CACHED_TOKENS = 1 << 19
PLACEHOLDER = -1


@dataclass(frozen=True)
class Step:
    requests: list[str]
    ready: dict[str, list[int]]
    """The requests whose prompt is all computed, each with the drafts to verify."""
    masks: dict[str, Any]
    """For each constrained request, one row of bits for each draft and one more."""


class Worker(WorkerBase):
    def begin(self, prompt: list[int], params: Any, cached: int) -> Any:
        """A new request's state, with `prompt_length`, `produced`, `drafts` and `rewind`."""
        raise NotImplementedError

    def answer(self, step: Step) -> tuple[dict[str, list[int]], Any]:
        """The tokens of each ready request, and the logprobs of the step."""
        raise NotImplementedError

    def prompt_logprobs(self, step: Step) -> dict[str, Any]:
        return {}

    def init_device(self) -> None:
        self.device = torch.device("cpu")
        speculation = self.speculative_config
        self.window: int = speculation.num_speculative_tokens if speculation else 0
        self.generations: dict[str, Any] = {}
        self.steps: deque[tuple[dict[str, int], dict[str, list[int]]]] = deque()
        self.last_sampled: list[str] = []

    def get_supported_tasks(self) -> tuple[str, ...]:
        return ("generate",)

    def get_kv_cache_spec(self) -> dict[str, Any]:
        # One tiny layer, so that the real scheduler allocates, shares and preempts blocks.
        spec = compat.attention_spec()
        layer = spec(block_size=BLOCK_SIZE, num_kv_heads=1, head_size=8, dtype=torch.float16)
        return {"layers.0.attn": layer}

    def get_kv_cache_layer_configs(self) -> dict[str, Any]:
        manager = compat.find("FullAttentionManager", "vllm.v1.core.single_type_kv_cache_manager")
        return {name: manager.layer_config(spec) for name, spec in self.get_kv_cache_spec().items()}

    def get_supported_kv_cache_layouts(self) -> list[str]:
        layouts = compat.find("KVCacheLayout", "vllm.v1.kv_cache_interface")
        return [layout.name for layout in layouts]

    def determine_available_memory(self) -> int:
        (layer,) = self.get_kv_cache_spec().values()
        tokens = max(CACHED_TOKENS, 2 * self.model_config.max_model_len)
        return int(layer.page_size_bytes * (tokens // BLOCK_SIZE))

    def initialize_from_config(self, kv_cache_config: Any) -> None:
        """Allocate nothing: only the scheduler's block accounting is needed."""

    def update_max_model_len(self, max_model_len: int) -> None:
        self.model_config.max_model_len = max_model_len

    def compile_or_warm_up_model(self) -> Any:
        return CompilationTimes(0.0, 0.0)

    @own_fault
    def execute_model(self, scheduler_output: Any) -> Any:
        for request_id in scheduler_output.finished_req_ids:
            self.generations.pop(request_id, None)
        computed = self._admit(scheduler_output)
        if not scheduler_output.total_num_scheduled_tokens:
            return compat.runner_output([], [])
        reach = {r: computed[r] + n for r, n in scheduler_output.num_scheduled_tokens.items()}
        drafts = {r: list(d) for r, d in scheduler_output.scheduled_spec_decode_tokens.items()}
        self.steps.append((reach, drafts))
        return None

    def _admit(self, step: Any) -> dict[str, int]:
        """Take in new requests, and return how many tokens of each are already computed."""
        computed = {}
        for new in step.scheduled_new_reqs:
            if new.req_id not in self.generations:
                self.generations[new.req_id] = self.begin(
                    new.prompt_token_ids, new.sampling_params, new.num_computed_tokens
                )
            self.generations[new.req_id].rewind(compat.tokens_already_produced(new))
            computed[new.req_id] = new.num_computed_tokens
        cached = step.scheduled_cached_reqs
        for index, request_id in enumerate(cached.req_ids):
            self.generations[request_id].rewind(cached.num_output_tokens[index])
            computed[request_id] = cached.num_computed_tokens[index]
        return computed

    @own_fault
    def sample_tokens(self, grammar_output: Any) -> Any:
        reach, scheduled = self.steps.popleft()
        ready = {}
        for request_id, reached in reach.items():
            generation = self.generations[request_id]
            if reached >= generation.prompt_length + generation.produced:
                drafts = scheduled.get(request_id, [])
                # Under async scheduling the worker verifies the drafts that it kept.
                own = generation.drafts[: len(drafts)]
                ready[request_id] = own if PLACEHOLDER in drafts else drafts
        step = Step(list(reach), ready, self._masks(grammar_output, scheduled))
        sampled, logprobs = self.answer(step)
        self.last_sampled = list(sampled)
        output = compat.runner_output(step.requests, [sampled.get(r, []) for r in reach], logprobs)
        output.prompt_logprobs_dict = self.prompt_logprobs(step)
        return output

    def _masks(self, grammar: Any, scheduled: dict[str, list[int]]) -> dict[str, Any]:
        if grammar is None:
            return {}
        request_ids, bitmask = grammar.structured_output_request_ids, grammar.grammar_bitmask
        counts = [len(scheduled.get(request_id, ())) for request_id in request_ids]
        starts = compat.first_mask_rows(counts, self.window, len(bitmask))
        return {
            request_id: bitmask[start : start + count + 1]
            for request_id, start, count in zip(request_ids, starts, counts, strict=True)
        }

    @own_fault
    def take_draft_token_ids(self) -> Any:
        asked = self.generations if self.scheduler_config.async_scheduling else self.last_sampled
        request_ids = [r for r in asked if r in self.generations and self.generations[r].drafts]
        return DraftTokenIds(request_ids, [list(self.generations[r].drafts) for r in request_ids])
