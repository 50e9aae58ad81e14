"""The echo model reads its script from the KV cache, so a wrong block shows as wrong text."""

import re
from collections.abc import Iterator, Sequence

from enginegate.checks import Context, expectation
from enginegate.checks.builders import counting
from enginegate.model.about import About
from enginegate.model.cases import Case, Expect, Json, Want
from enginegate.model.records import Observation
from enginegate.model.results import Fault, Result

from .test_engine import OnTheFirstFormat, scarce

MIXED_UP = Fault("interactions.isolation.mixed-up", "A reply has another request's text")
AGAIN = "-again"
NAME = re.compile(r"[A-Z]{2}")


def _name(number: int) -> str:
    return "".join(chr(ord("A") + digit) for digit in divmod(number, 26))


class Isolation(OnTheFirstFormat):
    """Many scripts at once, with shared prefixes, chunked prefill and preemption."""

    name = "isolation"
    only_echo = True

    def cases(self, context: Context) -> Iterator[Case]:
        ours = context.deployment.configurable
        server = self.server(context, "crowd", args=scarce(context)) if ours else context.server
        for number in range(120 if context.full else 40):
            # Requests share a system prompt, and then the start of their script, of many lengths.
            system: Json = {"role": "system", "content": counting(40 + 67 * (number % 4))}
            words = (f"{_name(number)}{n}" for n in range(12 + 7 * (number % 7)))
            text = f"{counting(2 + 31 * (number % 3))} {' '.join(words)}"
            yield Case(
                id=f"isolation/{number}",
                server=server,
                stream=bool(number % 2),
                messages=(system, {"role": "user", "content": "Go ahead."}),
                request={"temperature": number // 2 % 2},
                wants=(Want(text=text),),
                expect=Expect(content=text, finish_reason="stop"),
                about=About(together=32),
            )

    def follow_up(self, observations: Sequence[Observation]) -> Iterator[Case]:
        """Send the latest again, so that whole scripts come from the prefix cache."""
        return (each.case.but(id=each.case.id + AGAIN) for each in observations[:-17:-1])

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        """Return the worst result, since a fault hits a random request, and what was exercised."""
        if not observations:
            return
        yield expectation.worst_of(list(map(_result, observations)), "isolation")
        first, metrics = observations[0], context.metrics
        proofs = {"preemption": metrics.preemptions, "prefix caching": metrics.prefix_cache_hits}
        for feature, counter in proofs.items():
            shown = Result(
                f"isolation under {feature}", "ok", "isolation", trials=(first.case.key,)
            )
            reason = f"Isolation was not judged under {feature}: the metrics show none."
            yield shown if context.counted(first.case.server, counter) else shown.masked(reason)


def _result(observation: Observation) -> Result:
    result = expectation.grade(observation, "interactions.isolation", "Beside other requests")
    own = set(NAME.findall(observation.case.wants[0].text))
    if result.fault and set(re.findall(r"([A-Z]{2})\d", observation.reply.content)) - own:
        return expectation.result(observation, MIXED_UP, result.detail)
    return result


test_isolation = Isolation()
