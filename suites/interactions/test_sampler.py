"""The engine's own sampler, on logits that are known.

With no script, the echo model gives A to Z a logit of 0, and its stop token 50. `logit_bias`
then makes Q, X and Z the only likely tokens, with probabilities of 0.51, 0.31 and 0.19.
"""

import dataclasses
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from enginegate.checks import Context, expectation
from enginegate.model.about import About
from enginegate.model.cases import Case, Expect, Json
from enginegate.model.records import Observation
from enginegate.model.results import Difference, Fault, Result

from .test_engine import OnTheFirstFormat

BIAS: Json = {str(ord(letter)): bias for letter, bias in (("Q", 100), ("X", 99.5), ("Z", 99))}
# So many that a letter which may come is missing less than once in a hundred million runs.
DRAWS = 96
GREEDY: Json = {"temperature": 0, "max_tokens": 9}
DRAWN: Json = {"temperature": 1, "max_tokens": DRAWS}
ALL_THREE, TWO = "(?=.*Q)(?=.*X)(?=.*Z)[QXZ]+", "(?=.*Q)(?=.*X)[QX]+"
CONTROL, LOGPROBS = "logit_bias", "logprobs"
USUAL: Json = {CONTROL: BIAS, "top_p": 1}
# The same three probabilities, from logits that are half as spread out. vLLM's top-p kernel for
# GPUs underflows at the echo model's own spread, which is far wider than a trained model's.
NARROWER: Json = DRAWN | {
    "temperature": 2,
    CONTROL: {token: 2 * bias - 100 for token, bias in BIAS.items()},
}
NO_BIAS = "The sampler was not judged: its cases need `logit_bias`, which has no effect."
EXTENSION = "Sampling fields outside OpenAI's API have no effect, and this engine may lack them."
OTHER_LOGPROBS = Fault("interactions.sampler.logprobs", "The same logits give other logprobs")


class Sampling(NamedTuple):
    request: Json
    reply: str
    """A regular expression."""
    extension: bool = False


SAMPLINGS = {
    CONTROL: Sampling(GREEDY, "Q{9}"),
    "temperature/one": Sampling(DRAWN, ALL_THREE),
    "temperature/low": Sampling(DRAWN | {"temperature": 0.02}, "Q+"),
    "top_p/one-token": Sampling(NARROWER | {"top_p": 0.4}, "Q+"),
    "top_p/two-tokens": Sampling(NARROWER | {"top_p": 0.7}, TWO),
    "top_k/one": Sampling(DRAWN | {"top_k": 1}, "Q+", True),
    "top_k/two": Sampling(DRAWN | {"top_k": 2}, TWO, True),
    "min_p": Sampling(DRAWN | {"min_p": 0.5}, TWO, True),
    # The prompt has a Q, which only the repetition penalty counts.
    "presence_penalty": Sampling(GREEDY | {"presence_penalty": 2}, "QXZQ{6}"),
    "frequency_penalty": Sampling(GREEDY | {"frequency_penalty": 2}, "(QXZ){3}"),
    "repetition_penalty": Sampling(GREEDY | {"repetition_penalty": 1.1}, "XZQ{7}", True),
    "allowed_token_ids": Sampling(GREEDY | {"allowed_token_ids": [ord("Z")]}, "Z{9}", True),
    "bad_words/letter": Sampling(GREEDY | {"bad_words": ["Q"]}, "X{9}", True),
    "bad_words/word": Sampling(GREEDY | {"bad_words": ["QQQ"]}, "(QQX){3}", True),
    "min_tokens": Sampling(GREEDY | {"min_tokens": 5, CONTROL: {str(ord("Q")): 20}}, "Q{5}", True),
    LOGPROBS: Sampling(GREEDY | {"logprobs": True, "top_logprobs": 2, "max_tokens": 2}, "QQ"),
    # Sent last, so that they move to other rows of the batch when the short requests end.
    "seed/first": Sampling(DRAWN | {"seed": 7}, ALL_THREE),
    "seed/again": Sampling(DRAWN | {"seed": 7}, ALL_THREE),
    "seed/another": Sampling(DRAWN | {"seed": 8}, ALL_THREE),
}
# Fields for which an engine keeps state in each row of its batch.
STATEFUL = (CONTROL, "frequency_penalty", "allowed_token_ids", "bad_words/letter", "min_tokens")
PLAIN = "plain"
LEAKED = "Expected the reply that the request's own fields give"


class Sampler(OnTheFirstFormat):
    """Each sampling field does what it says, in a batch in which each request has another."""

    name = "sampler"
    only_echo = True

    def cases(self, context: Context) -> Iterator[Case]:
        for name, sampling in SAMPLINGS.items():
            yield Case(
                id=f"sampler/{name}",
                server=context.server,
                stream=False,
                messages=({"role": "user", "content": "Q"},),
                request=USUAL | sampling.request,
                about=About(together=len(SAMPLINGS)),
            )

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        by_name = {each.case.id.removeprefix("sampler/"): each for each in observations}
        said = {name: each.reply.reasoning + each.reply.content for name, each in by_name.items()}
        for name, observation in by_name.items():
            field, sampling = name.partition("/")[0], SAMPLINGS[name]
            miss = expectation.failure(observation)
            if not (miss or _is_right(name, said)):
                miss = expectation.Miss("content-altered", f"Expected {_expected(name)}")
            logprobs = _logprobs(observation) if name == LOGPROBS else ""
            if logprobs is None and not miss:
                miss = expectation.Miss("field-altered", "Expected logprobs for both tokens")
            topic, subject = f"interactions.sampler.{field}", f"Sampling with {field}"
            result = expectation.of_miss(observation, miss, topic, subject)
            if name != CONTROL and not _is_right(CONTROL, said):
                result = result.masked(NO_BIAS)
            elif miss and sampling.extension and not context.deployment.configurable:
                result = result.masked(EXTENSION)
            elif logprobs and not miss:
                result = dataclasses.replace(result, value=logprobs)
            yield dataclasses.replace(result, features=frozenset())

    def compare(self, before: Result, after: Result) -> Difference | None:
        if before.value and after.value and before.value != after.value:
            return Difference("regressed", OTHER_LOGPROBS, before, after)
        return super().compare(before, after)


class SamplerState(OnTheFirstFormat):
    """A request that takes over a finished one's row in the batch gets none of its settings."""

    name = "sampler-state"
    only_echo = True

    def is_control(self, case: Case) -> bool:
        """`sampler` judges the other fields. Here they only leave state behind."""
        return case.id.rpartition("/")[2] not in (PLAIN, CONTROL)

    def cases(self, context: Context) -> Iterator[Case]:
        ours = context.deployment.configurable
        names = [name for name in STATEFUL if ours or not SAMPLINGS[name].extension]
        # Many short requests, so that some start in the very step in which others end.
        turns = itertools.cycle(each for name in names for each in (name, PLAIN, PLAIN, CONTROL))
        for number, name in zip(range(160), turns, strict=False):
            yield Case(
                id=f"sampler/after-another/{number}/{name}",
                server=context.server,
                stream=False,
                messages=({"role": "user", "content": "Q"},),
                request=GREEDY if name == PLAIN else USUAL | SAMPLINGS[name].request,
                expect=Expect(content="") if name == PLAIN else Expect(),
                about=About(together=24),
            )

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        """Return the worst result, since a fault hits a random request."""
        results, biased = [], False
        for observation in observations:
            name = observation.case.id.split("/", 3)[3]
            text = observation.reply.reasoning + observation.reply.content
            right = not text if name == PLAIN else _is_right(name, {name: text})
            biased |= right and name == CONTROL
            if not self.is_control(observation.case):
                miss = expectation.failure(observation)
                miss = miss or (None if right else expectation.Miss("content-altered", LEAKED))
                topic, subject = "interactions.sampler.state", "After other sampling settings"
                results.append(expectation.of_miss(observation, miss, topic, subject))
        if results:
            worst = expectation.worst_of(results, "sampler/after-another")
            yield worst if biased else worst.masked(NO_BIAS)


def _is_right(name: str, said: dict[str, str]) -> bool:
    repeats = said[name] == said.get("seed/first")
    seeded = {"seed/again": repeats, "seed/another": not repeats}.get(name, True)
    return seeded and bool(re.fullmatch(SAMPLINGS[name].reply, said[name]))


def _expected(name: str) -> str:
    of_seeds = {
        "seed/again": "the same text for one seed",
        "seed/another": "another seed to differ",
    }
    words = {ALL_THREE: "each of Q, X and Z, and no other", TWO: "Q and X, and no other"}
    pattern = SAMPLINGS[name].reply
    return of_seeds.get(name) or words.get(pattern) or f"a text that matches {pattern}"


def _logprobs(observation: Observation) -> str | None:
    """The model's logits are whole numbers, so rounding hides only the arithmetic's noise."""
    try:
        entries = json.loads(observation.exchange.body)["choices"][0]["logprobs"]["content"]
        listed = [each for entry in entries for each in (entry, *entry["top_logprobs"])]
        shape = [(entry["token"], len(entry["top_logprobs"]) >= 2) for entry in entries]
        if shape != [("Q", True)] * 2 or any(each["logprob"] > 0 for each in listed):
            return None
        return " ".join(f"{each['token']!r}={round(each['logprob'])}" for each in listed)
    except (LookupError, TypeError, ValueError, OverflowError):
        return None


test_sampler = Sampler()
test_sampler_state = SamplerState()
