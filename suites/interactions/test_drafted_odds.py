"""Drafts must not change the probability with which a token is drawn.

With no script, the echo model gives `"` a logit of 12 and `}` one of 10. A regex makes it choose
between them again and again, and the prompt makes an n-gram drafter propose the rarer each time.
"""

import dataclasses
import itertools
import math
import re
from collections.abc import Iterator, Sequence

from enginegate.checks import Context, drafts, expectation
from enginegate.echo.weights import CLOSER_LOGITS
from enginegate.model.about import About
from enginegate.model.cases import Case, Drafts, Json
from enginegate.model.records import Observation
from enginegate.model.results import Fault, Result

from .test_drafts import servers
from .test_engine import OnTheFirstFormat

RARE, USUAL, TEMPERATURE = "}", '"', 2
ODDS = 1 / (1 + math.exp((CLOSER_LOGITS[USUAL] - CLOSER_LOGITS[RARE]) / TEMPERATURE))
REQUESTS, DRAWS = 12, 50
# Chance exceeds this less than once in a hundred million runs.
TOLERANCE = 6 * math.sqrt(ODDS * (1 - ODDS) / (REQUESTS * DRAWS))
REPLY = rf'(QX["}}]){{{DRAWS}}}'
# A drafter takes the earliest match of the last few tokens, so each history stands here once.
PROMPT = "|".join(
    "QX".join(("", *reversed(history), RARE, RARE))
    for history in itertools.product((RARE, USUAL), repeat=3)
)
TOPIC = "interactions.sampled-drafts"
SKEWED = Fault(f"{TOPIC}.skewed", "With drafts, tokens are drawn with the wrong probabilities")
NO_REGEX = "The odds of drafted tokens were not judged: the regex that they need had no effect."


class DraftedOdds(OnTheFirstFormat):
    """The rejection sampler accepts a draft as often as the model would have drawn it."""

    name = "drafted-odds"
    only_echo = True

    def cases(self, context: Context) -> Iterator[Case]:
        request: Json = {"temperature": TEMPERATURE, "top_p": 1, "max_tokens": 3 * DRAWS + 1}
        request["structured_outputs"] = {"regex": REPLY}
        if switch := context.format.thinking_switch(on=False):  # no mask applies while it thinks
            request["chat_template_kwargs"] = dict(switch)
        for (server, _), number in itertools.product(servers(context), range(REQUESTS)):
            yield Case(
                id=f"drafted-odds/{number}",
                server=server,
                drafts=Drafts(),
                stream=False,
                messages=({"role": "user", "content": PROMPT},),
                request=request,
                about=About(load=True),
            )

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        for label, group in itertools.groupby(observations, lambda each: each.case.server.label):
            own = list(group)
            answers = [
                expectation.of_miss(each, expectation.server_fault(each), TOPIC, "With drafts")
                for each in own
            ]
            result = expectation.worst_of(answers, f"drafted-odds {label}")
            yield result if result.fault else drafts.proven(_counted(result, own), own[0], context)


def _counted(result: Result, observations: list[Observation]) -> Result:
    texts = [each.reply.reasoning + each.reply.content for each in observations]
    if len(texts) < REQUESTS or not all(re.fullmatch(REPLY, text) for text in texts):
        return result.masked(NO_REGEX)
    draws = len(texts) * DRAWS
    share = "".join(texts).count(RARE) / draws
    if abs(share - ODDS) <= TOLERANCE:
        return result
    detail = f"A token of probability {ODDS:.2f} made up {share:.2f} of {draws} draws"
    return dataclasses.replace(result, status="failed", fault=SKEWED, detail=detail)


test_drafted_odds = DraftedOdds()
