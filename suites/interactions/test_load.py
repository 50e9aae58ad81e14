"""A bounded load on a container that we started, with whatever drafter its flags turn on."""

import dataclasses
from collections.abc import Iterator, Sequence

from enginegate.checks import Check, Context, expectation
from enginegate.checks.builders import closed_object
from enginegate.model.about import About
from enginegate.model.cases import Case, Tool
from enginegate.model.records import Observation
from enginegate.model.results import Result
from enginegate.schemas.oracle import Oracle


class Load(Check):
    """Many constrained requests at once, with different schemas: none fails or is invalid."""

    suite = "interactions"
    name = "load"
    scripted = False

    def left_out(self, context: Context) -> str | None:
        ours = context.deployment.engine.source.kind == "docker"
        return None if ours else "a load is put only on a container that enginegate started."

    def cases(self, context: Context) -> Iterator[Case]:
        for number in range(320 if context.full else 32):
            schema = closed_object(unit={"type": "string", "enum": [f"u{number}", f"v{number}"]})
            yield Case(
                id=f"load/{number}",
                server=context.server,
                stream=bool(number % 2),
                tools=(Tool(name="set_unit", parameters=schema, strict=True),),
                messages=({"role": "user", "content": "Set the unit to kelvin."},),
                request={
                    "tool_choice": "required",
                    "max_tokens": 2048 if context.server.reasoning else 48,
                },
                about=About(load=True),
            )

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        """Return only the worst result, since a fault hits a random request of the load."""
        results = list(map(_result, observations))
        proposed = context.counted(context.server, context.metrics.drafts_proposed)
        if results:
            worst = expectation.worst_of(results, "load")
            drafted = f"{proposed:g} draft tokens were proposed."
            yield dataclasses.replace(worst, detail=f"{worst.detail} {drafted}".strip())


def _result(observation: Observation) -> Result:
    miss, oracle = expectation.failure(observation), Oracle(observation.case.tools[0].parameters)
    finished = observation.reply.finish_reason in ("stop", "tool_calls")
    if (
        not miss
        and finished
        and not all(oracle.valid(call.parsed) for call in observation.reply.calls)
    ):
        miss = expectation.Miss("invalid-admitted", "A strict tool's call came back invalid.")
    return expectation.of_miss(observation, miss, "interactions.load", "Under load")


test_load = Load()
