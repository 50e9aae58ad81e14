"""The worker whose model is the script."""

from collections.abc import Callable
from typing import Any

from vllm import envs
from vllm.tokenizers import cached_tokenizer_from_config

from .. import NOT_PASSED_ON
from ..generation import Generation, ModelRequest, note_batch
from ..plain_values import flattened
from ..scripted_model import Allowed, anything
from ..sweep import Sweeper
from ..trace import own_fault
from ..vocabulary import read_vocabulary
from . import logprobs
from .worker import Step, Worker

CONSTRAINT_KINDS = ("structural_tag", "json", "json_object", "grammar", "regex", "choice")
SCRIPT_FIELD = "kv_transfer_params"
# The front end applies these. The Rust one does not pass them on, so here they have no meaning.
FRONT_END_FIELDS = (
    *("stop", "include_stop_str_in_output", "detokenize", "skip_special_tokens"),
    *("spaces_between_special_tokens", "ignore_eos", "bad_words"),
)


def _allowed_by(row: Any) -> Allowed:
    bits = row.astype("<i4", copy=False).tobytes()
    return lambda token: token >> 3 < len(bits) and bool(bits[token >> 3] >> (token & 7) & 1)


def _sampling(params: Any) -> dict[str, Any]:
    sampling = dict(flattened(params))
    if getattr(envs, "VLLM_USE_RUST_FRONTEND", False):
        sampling |= dict.fromkeys(FRONT_END_FIELDS, NOT_PASSED_ON)
    extra = sampling.pop("extra_args", None) or {}
    return sampling | {f"extra_args.{k}": v for k, v in extra.items() if k != SCRIPT_FIELD}


class VllmGeneration(Generation):
    wants_logprobs = False
    prompt_logprobs: tuple[list[int], int] | None = None
    """The prompt and the count that was asked for, until they have been sent."""


class ScriptedWorker(Worker):
    @own_fault
    def load_model(self, **options: Any) -> None:
        tokenizer = cached_tokenizer_from_config(self.model_config)
        self.vocabulary = read_vocabulary(tokenizer)
        self.stop: int = tokenizer.eos_token_id
        self.sweeper = Sweeper(tokenizer, self.vocab_size, self.vocabulary, self.stop)

    def begin(self, prompt: list[int], params: Any, cached: int) -> Generation:
        carried = (params.extra_args or {}).get(SCRIPT_FIELD) or {}
        asked = params.structured_outputs
        kind = next((each for each in CONSTRAINT_KINDS if getattr(asked, each, None)), None)
        constraint = getattr(asked, kind) if kind else None
        recordable: dict[str, Callable[[], dict[str, Any]]] = {
            "sampling": lambda: {"sampling": _sampling(params), "cached_tokens": cached},
            "config": lambda: {"config": dict(flattened(self.vllm_config))},
        }
        request = ModelRequest(
            prompt, carried.get("enginegate"), params.max_tokens, kind, constraint, recordable
        )
        generation = VllmGeneration(request, self.vocabulary, self.stop, self.sweeper)
        listed = getattr(params, "logprob_token_ids", None)
        generation.wants_logprobs = bool(listed) or params.logprobs is not None
        if params.prompt_logprobs is not None:
            generation.prompt_logprobs = prompt, params.prompt_logprobs
        return generation

    def answer(self, step: Step) -> tuple[dict[str, list[int]], Any]:
        sampled = {}
        generations = [self.generations[request] for request in step.ready]
        note_batch(generations, len(step.masks))
        for request, drafts in step.ready.items():
            rows = [anything] * (len(drafts) + 1)
            masks = list(map(_allowed_by, step.masks[request])) if request in step.masks else rows
            sampled[request] = self.generations[request].sample(drafts, masks, self.window)
        if not any(each.wants_logprobs for each in generations):
            return sampled, None
        # A GPU gives all as many as any request asks for. Always giving the most is repeatable.
        most = self.model_config.max_logprobs
        tokens = [sampled.get(request, []) for request in step.requests]
        return sampled, logprobs.of_step(tokens, most)

    def prompt_logprobs(self, step: Step) -> dict[str, Any]:
        asked = {}
        for request in step.ready:
            generation = self.generations[request]
            if generation.prompt_logprobs:
                asked[request], generation.prompt_logprobs = generation.prompt_logprobs, None
        return logprobs.of_prompts(asked)
