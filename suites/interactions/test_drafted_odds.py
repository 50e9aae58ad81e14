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
from enginegate.echo.vocabulary import CLOSER_LOGITS
from enginegate.model.about import About
from enginegate.model.cases import Case, Drafts, Json, Server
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
BROKEN = Fault(f"{TOPIC}.regex-broken", "With drafts and sampling, a reply breaks its regex")
NO_REGEX = "The odds of drafted tokens were not judged: their regex fails even without drafts."
TOO_FEW = "The odds of drafted tokens were not judged: only some of their requests ran."


class DraftedOdds(OnTheFirstFormat):
    """The rejection sampler accepts a draft as often as the model would have drawn it."""

    name = "drafted-odds"
    only_echo = factorial = True

    def cases(self, context: Context) -> Iterator[Case]:
        request: Json = {"temperature": TEMPERATURE, "top_p": 1, "max_tokens": 3 * DRAWS + 1}
        request["structured_outputs"] = {"regex": REPLY}
        if switch := context.format.thinking_switch(on=False):  # no mask applies while it thinks
            request["chat_template_kwargs"] = dict(switch)
        case = Case(
            id="drafted-odds/control",
            stream=False,
            messages=({"role": "user", "content": PROMPT},),
            request=request,
        )
        drafting = [server for server, _ in servers(context)]
        for reasoning in dict.fromkeys(server.reasoning for server in drafting):
            yield case.but(server=Server(reasoning=reasoning), about=About(always=True))
        for server, number in itertools.product(drafting, range(REQUESTS)):
            id = f"drafted-odds/{number}"
            yield case.but(id=id, server=server, drafts=Drafts(), about=About(load=True))

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        controls = {o.case.server.reasoning: o for o in observations if not o.case.server.drafts}
        drafted = (each for each in observations if each.case.server.drafts)
        for label, group in itertools.groupby(drafted, lambda each: each.case.server.label):
            own = list(group)
            answers = [
                expectation.of_miss(each, expectation.server_fault(each), TOPIC, "With drafts")
                for each in own
            ]
            result = expectation.worst_of(answers, f"drafted-odds {label}")
            if result.status == "ok":
                control = controls.get(own[0].case.server.reasoning)
                result = drafts.proven(_by_the_draws(result, own, control), own[0], context)
            yield result


def _text(observation: Observation) -> str:
    return observation.reply.reasoning + observation.reply.content


def _by_the_draws(
    result: Result, observations: list[Observation], control: Observation | None
) -> Result:
    if not (control and re.fullmatch(REPLY, _text(control))):
        return result.masked(NO_REGEX)
    for each in observations:
        if not re.fullmatch(REPLY, _text(each)):
            return dataclasses.replace(
                result, status="failed", fault=BROKEN, detail=f"Got {str(each.reply)[:200]}"
            )
    if len(texts := list(map(_text, observations))) < REQUESTS:
        return result.masked(TOO_FEW)
    draws = len(texts) * DRAWS
    share = "".join(texts).count(RARE) / draws
    if abs(share - ODDS) <= TOLERANCE:
        return result
    detail = f"A token of probability {ODDS:.2f} made up {share:.2f} of {draws} draws"
    return dataclasses.replace(result, status="failed", fault=SKEWED, detail=detail)


test_drafted_odds = DraftedOdds()
