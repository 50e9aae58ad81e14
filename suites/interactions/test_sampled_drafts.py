"""A real rejection sampler has one path for greedy requests, and another for the rest."""

import itertools
from collections.abc import Iterator, Sequence

from enginegate.checks import Context, drafts, expectation
from enginegate.checks.builders import counting
from enginegate.model.about import About
from enginegate.model.cases import Case, Expect, Json, Want
from enginegate.model.records import Observation
from enginegate.model.results import Result

from .test_drafts import plans, servers
from .test_engine import OnTheFirstFormat

SAMPLINGS: tuple[Json, ...] = (
    {"temperature": 1},
    {"temperature": 0.7, "top_p": 0.9, "top_k": 20},
    {"temperature": 0},
)


class SampledDrafts(OnTheFirstFormat):
    """The model is certain of each token, so sampling must not change a reply that has drafts."""

    name = "sampled-drafts"
    only_echo = True

    def cases(self, context: Context) -> Iterator[Case]:
        for server, _ in servers(context):
            tried = itertools.product(plans(server.drafts, thorough=True), SAMPLINGS)
            for number, (plan, request) in enumerate(tried):
                text = counting(50 + number)
                yield Case(
                    id=f"sampled-drafts/{number}",
                    server=server,
                    drafts=plan,
                    stream=bool(number % 2),
                    request=request,
                    wants=(Want(text=text),),
                    expect=Expect(content=text, finish_reason="stop"),
                    about=About(load=True),
                )

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        """Return each server's worst result, since a fault hits a random request."""
        for label, group in itertools.groupby(observations, lambda each: each.case.server.label):
            own = list(group)
            subject = "With drafts and sampling"
            results = [expectation.grade(o, "interactions.sampled-drafts", subject) for o in own]
            worst = expectation.worst_of(results, f"sampled-drafts {label}")
            yield drafts.proven(worst, own[0], context)


test_sampled_drafts = SampledDrafts()
