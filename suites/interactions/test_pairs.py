"""For each pair of features, a bad value is refused and the good call comes back intact."""

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

from enginegate.checks import Check, Context, expectation
from enginegate.checks.builders import SET_UNIT, kelvin_then_c, response_format, strict
from enginegate.model.about import About
from enginegate.model.cases import Case, Server, named
from enginegate.model.records import Observation
from enginegate.model.results import Fault, Feature, Result
from enginegate.util.text import listed

from .covering_array import covering_array

OFF = ""
# A token that no reply contains.
UNUSED_STOP_TOKEN = 200
REQUESTS: dict[str, dict[str, Any]] = {
    "required": {"tool_choice": "required"},
    "named": {"tool_choice": named(SET_UNIT.name)},
    "n-2": {"n": 2, "temperature": 1},
    "serial-calls": {"parallel_tool_calls": False},
    "parallel-calls": {"parallel_tool_calls": True},
    "stop-string": {"stop": ["never said"]},
    "stop-token": {"stop_token_ids": [UNUSED_STOP_TOKEN]},
    "response-format": response_format(),
}
FACTORS = {
    "choice": (OFF, "required", "named"),
    "stream": (OFF, "streaming"),
    "n": (OFF, "n-2"),
    "parallel": (OFF, "serial-calls", "parallel-calls"),
    "stop": (OFF, "stop-string", "stop-token"),
    "format": (OFF, "response-format"),
    "tools": (OFF, "8-tools"),
}
THOUGHTS = (OFF, "empty-reasoning", "earlier-reasoning")
SERVER_FLAGS = {
    "stream-interval": "--stream-interval 7",
    "xgrammar": """--structured-outputs-config '{"backend": "xgrammar"}'""",
    "small-chunks": "--max-num-batched-tokens 128 --max-num-seqs 64",
    "no-prefix-cache": "--no-enable-prefix-caching",
    "sync": "--no-async-scheduling",
}


class RowAbout(About):
    on: list[str]


def turned_on(case: Case) -> list[str]:
    return RowAbout.of(case.about).on


def build(features: Sequence[str], server: Server, id: str | None = None) -> Case:
    """Build a case with these features on, in which a value outside the enum must be refused."""
    count = next((int(name.partition("-")[0]) for name in features if name.endswith("-tools")), 1)
    others = (SET_UNIT.model_copy(update={"name": f"set_unit_{n}"}) for n in range(count - 1))
    thought = ("" if "empty-reasoning" in features else "Let me see.") if server.reasoning else None
    case = kelvin_then_c(
        id or f"pairs/{'+'.join(features) or 'plain'}",
        reasoning=thought,
        server=server,
        stream="streaming" in features,
        tools=tuple(map(strict, (*others, SET_UNIT))),
        request={key: value for name in features for key, value in REQUESTS.get(name, {}).items()},
        about=RowAbout(on=list(features)),
    )
    if "earlier-reasoning" in features:
        earlier = {"role": "assistant", "content": "Hello.", "reasoning": "A greeting."}
        case = case.but(messages=(*case.messages, earlier, *case.messages))
    return case


class FeaturePairs(Check):
    """A covering array of features. A failing row is rerun with one feature removed at a time."""

    suite = "interactions"
    name = "pairs"

    def is_control(self, case: Case) -> bool:
        return " without " in case.id

    def cases(self, context: Context) -> Iterator[Case]:
        modes, first_model = context.reasoning_modes, context.rank == 0
        servers = [Server(reasoning=mode) for mode in (modes if context.full else modes[-1:])]
        if first_model or (context.full and context.rank < 3):
            chosen = SERVER_FLAGS if context.full else ["stream-interval"]
            for name in chosen:
                fields = {"reasoning": modes[-1], "name": name, "args": SERVER_FLAGS[name]}
                servers.append(Server.model_validate(fields))
        for server in servers:
            thinking = context.format.thinking
            thoughts = [
                t
                for t in THOUGHTS
                if t != "empty-reasoning" or (thinking and thinking.may_be_empty)
            ]
            factors = FACTORS | ({"thought": tuple(thoughts)} if server.reasoning else {})
            deeper = context.full and first_model and not server.name
            arrays = (
                covering_array(factors, strength) for strength in ((2, 3) if deeper else (2,))
            )
            rows = [list(filter(None, row.values())) for array in arrays for row in array]
            if first_model or context.full:
                rows += [["128-tools"], ["required", "streaming", "128-tools"]]
            yield from (build(row, server) for row in ([], *rows))

    def follow_up(self, observations: Sequence[Observation]) -> Iterator[Case]:
        failing = [each.case for each in observations if expectation.miss(each)]
        if not all(map(turned_on, failing)):
            return  # the plain case fails, so no feature is to blame
        for case in failing:
            for feature in turned_on(case):
                rest = [name for name in turned_on(case) if name != feature]
                yield build(rest, case.server, f"{case.id} without {feature}")

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        misses = {(o.case.id, o.case.server.label): expectation.miss(o) for o in observations}
        rows = [each for each in observations if not self.is_control(each.case)]

        def needed(case: Case) -> list[str]:
            """Return each feature whose removal makes the row pass."""
            reruns = {
                name: (f"{case.id} without {name}", case.server.label) for name in turned_on(case)
            }
            return [name for name, key in reruns.items() if key in misses and not misses[key]]

        causes = sorted(filter(None, (needed(row.case) for row in rows)), key=len)
        for row in rows:
            case, fault = row.case, None
            # A server's flag is to blame only if the same call passes without it.
            fails_without_flag = misses.get(
                ("pairs/plain", Server(reasoning=case.server.reasoning).label)
            )
            if misses["pairs/plain", case.server.label] and (turned_on(case) or fails_without_flag):
                reason = (
                    "Pairs of features were not judged: the call already fails with no feature on."
                )
                yield expectation.grade(row, "interactions.pairs", "A call").masked(reason)
                continue
            if miss := misses[case.id, case.server.label]:
                # In a row with two faults, taking one feature away cures neither.
                known = (cause for cause in causes if set(cause) <= set(turned_on(case)))
                fault = _fault(
                    needed(case) or next(known, turned_on(case)) or [case.server.name], miss.kind
                )
            result = expectation.result(row, fault, miss.detail if miss else "")
            flag = [f"the server setting {case.server.name}"] if case.server.name else []
            features = result.features - {Feature.STREAMING, Feature.NOT_STREAMING}
            yield dataclasses.replace(result, features=features.union(flag))


def _fault(cause: Sequence[str], kind: str) -> Fault:
    topic, subject = f"interactions.{'+'.join(cause)}", f"With {listed(cause)}"
    if kind in (
        "call-lost",
        "call-invented",
        "value-altered",
        "content-altered",
        "reasoning-altered",
    ):
        return Fault(f"{topic}.value-altered", f"{subject}: a reply does not come back intact")
    return expectation.fault(topic, subject, kind)


test_pairs = FeaturePairs()
