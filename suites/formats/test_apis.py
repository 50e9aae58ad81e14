"""Chat completions, Responses and Anthropic Messages: each on its own, and against each other."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from enginegate.checks import Check, Context, expectation
from enginegate.checks.builders import SET_UNIT, round_trip, save, unit
from enginegate.model import squares
from enginegate.model.apis import APIS
from enginegate.model.cases import Case, Expect, Want, named
from enginegate.model.records import Observation
from enginegate.model.results import Difference, Fault, Result
from enginegate.util.text import listed

from ..enforcement.grading import GridCheck, read_value
from ..enforcement.violations import LEVEL_VIOLATIONS, square_cases
from . import official_clients

QUICK_VIOLATIONS = ("enum", "invented-name", "prose")
DISAGREE = Fault("formats.apis.grids-disagree", "The APIs enforce the same request differently")
UNREADABLE = Fault("formats.apis.official-client", "An official client cannot read the reply")


def _on_each_api(context: Context, stricts: tuple[str, ...], *, full: bool) -> Iterator[Case]:
    for square in squares.SQUARES:
        if full or (square.tool_choice != "none" and square.strict in stricts):
            yield from square_cases(
                square,
                context.format,
                reasoning=False,
                violations=LEVEL_VIOLATIONS if full else QUICK_VIOLATIONS,
                server=context.server,
                api=tuple(APIS),
                stream=None if full else False,
            )


class ApiGrids(GridCheck):
    """The enforcement grid on each API, which must be the grid of chat completions."""

    suite = "formats"
    name = "api-grids"

    def is_control(self, case: Case) -> bool:
        return case.api == ("chat",)

    def cases(self, context: Context) -> Iterator[Case]:
        stricts = ("unset", "true") if context.thorough else ("true",)
        return _on_each_api(context, stricts, full=context.full)

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        cases = {each.case.key: each.case for each in observations}
        results = [(cases[each.trials[0]], each) for each in super().grade(observations, context)]
        levels = {
            (r.case, case.stream): read_value(r).level
            for case, r in results
            if r.mark and self.is_control(case)
        }
        for case, result in results:
            if self.is_control(case):
                continue  # the enforcement suite reports these, from more violations
            yield result
            level, expected = read_value(result).level, levels.get((result.case, case.stream))
            if result.mark and level and expected:
                yield Result(
                    key=f"agreement {result.key}",
                    status="ok" if level == expected else "failed",
                    case=result.case,
                    fault=None if level == expected else DISAGREE,
                    detail=f"It is {level} here, and {expected} on chat completions.",
                    trials=result.trials,
                    features=result.features,
                )

    def headline(self, differences: Sequence[Difference]) -> str:
        words = {word for each in differences for word in each.after.key.split()}
        apis = listed([api for api in APIS if api in words] or ["other APIs than chat"])
        return super().headline(differences).replace(": ", f" on {apis}: ", 1)


class UnsetApiGrids(ApiGrids):
    """The squares with `strict` unset, which a quick `api-grids` tries only on the first format."""

    # A check of its own, so that older runs and snapshots are not expected to have them.
    name = "api-grids-unset"
    edition = 7

    def cases(self, context: Context) -> Iterator[Case]:
        return _on_each_api(context, ("unset",) if context.rank else (), full=False)


class ApiRoundTrips(Check):
    """The same reply comes back through each API, and its official client can read it."""

    suite = "formats"
    name = "apis"

    def cases(self, context: Context) -> Iterator[Case]:
        call = save('é "x"\ny')
        cases = [
            round_trip("text", text="It is warm."),
            round_trip("call", call),
            round_trip("named", unit("c"), request={"tool_choice": named(SET_UNIT.name)}),
        ]
        if context.full:
            cases.append(round_trip("required", call, request={"tool_choice": "required"}))
            cut: dict[str, Any] = {
                "request": {"max_tokens": 45},
                "expect": Expect(finish_reason="length"),
            }
            cases.append(round_trip("cut-short", save("one two " * 40), **cut))
            if not context.format.one_call:
                cases.append(round_trip("two-calls", call, unit("c")))
            if context.format.text_beside_calls:
                cases.append(round_trip("text-and-call", call, text="Let me see."))
        for case in cases:
            for api in APIS:
                if (case.id, api) != ("named", "chat"):  # chat completions says `stop` on purpose
                    yield case.but(id=f"api-{case.id}", api=(api,), server=context.server)
        if context.full and True in context.reasoning_modes:
            yield round_trip(
                "api-reasoning",
                wants=(Want(reasoning="Let me see.", calls=(call,)),),
                expect=Expect(calls=(call,), reasoning="Let me see.", content=""),
                api=tuple(APIS),
                server={"reasoning": True},
            )

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        for observation in observations:
            api = observation.case.api[0]
            subject = f"{api.capitalize()} API, {observation.case.id.removeprefix('api-')}"
            yield expectation.grade(observation, f"formats.{api}", subject)
            if observation.reply.finish_reason in ("stop", "tool_calls"):
                yield _read_officially(observation)


def _read_officially(observation: Observation) -> Result:
    try:
        names = official_clients.call_names(observation)
        trouble = "" if names == [c.name for c in observation.reply.calls] else f"It sees {names}."
    except ImportError:
        raise
    except Exception as error:
        trouble = f"It raises {type(error).__name__}: {error}"
    result = expectation.result(observation, UNREADABLE if trouble else None, trouble)
    return dataclasses.replace(result, key=f"official client {result.key}", paired=False)


test_api_grids = ApiGrids()
test_api_grids_unset = UnsetApiGrids()
test_apis = ApiRoundTrips()
