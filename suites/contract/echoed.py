"""The facts of a reply from the echo model, which runs on real kernels and at its own pace."""

import re

from enginegate.model.records import Observation

from . import replies
from .table import Facts

# With these the sampler may leave the script, and what it says then is a matter of chance.
LEAVING_THE_SCRIPT = (
    *("logit_bias", "allowed_token_ids", "ignore_eos", "min_tokens", "use_beam_search"),
    *("truncate_prompt_tokens", "truncation", "repetition_penalty", "thinking_token_budget"),
)
# Logprobs are real numbers with ties, and an engine merges the deltas that it has not yet sent.
UNSTEADY = re.compile(r"logprob|^deltas$|text_offset")
# Requests share their scripts, so what is cached depends on which of them arrives first.
CACHED = re.compile(r"cache|usage\.input_tokens$")
RUNNING_COUNT = re.compile(r"usage.*tokens$")
SCRIPT, FOLLOWED, LEFT = "script", "what the model was told to say", "another text"
TYPES = "types "
UNKNOWN_LENGTH = "of unknown length"
SEVERAL_PROMPTS = "several-prompts"


def facts(observation: Observation) -> Facts:
    """Values are compared only where the reply is known to follow the script."""
    case, trace = observation.case, observation.trace
    steady = not any(case.request.get(name) for name in LEAVING_THE_SCRIPT)
    exact = bool(trace and trace.on_script and steady)
    found = {SCRIPT: FOLLOWED if exact else LEFT} | _of_reply(observation, values=exact)
    if exact:  # the other engine's reply may leave its script
        found |= {TYPES + k: v for k, v in _of_reply(observation, values=False).items()}
    prompts = case.request.get("prompt")
    if isinstance(prompts, list) and sum(not isinstance(each, int) for each in prompts) > 1:
        found[SEVERAL_PROMPTS] = "yes"
    counted = trace and trace.prompt_tokens
    return found | {"prompt": f"{counted} tokens" if counted else UNKNOWN_LENGTH}


def without_values(found: Facts) -> Facts:
    """Return a reply's facts as they would be if it had left its script."""
    if found[SCRIPT] == LEFT:
        return found
    types = {k.removeprefix(TYPES): v for k, v in found.items() if k.startswith(TYPES)}
    return types | {"prompt": found["prompt"]}


def _of_reply(observation: Observation, *, values: bool) -> Facts:
    found = {}
    for name, value in replies.facts(observation.exchange, values=values).items():
        if CACHED.search(name) and not observation.case.server.untouched:
            continue
        if not UNSTEADY.search(name):
            found[name] = value.rpartition(", ")[2] if RUNNING_COUNT.search(name) else value
        elif name.endswith("logprobs"):
            found[name] = ", ".join(sorted(set(value.split(", ")) - {"null"})) or "null"
    return found
