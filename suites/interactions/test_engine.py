"""What no format affects: grammar backends, the order of requests, and a scheduler under load."""

import json
import shlex
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import Field

from enginegate.checks import Check, Context, expectation
from enginegate.checks.builders import closed_object, kelvin_then_c, response_format, round_trip
from enginegate.checks.enforced import enforced_case
from enginegate.checks.relevance import users_flags
from enginegate.model import flags
from enginegate.model.about import About
from enginegate.model.cases import Call, Case, Expect, Server, Tool, Want
from enginegate.model.cell import Deployment
from enginegate.model.records import Observation
from enginegate.model.request_shape import RequestShape
from enginegate.model.results import Difference, Result

BACKENDS: dict[str, dict[str, Any]] = {
    "guidance": {"backend": "guidance"},
    "no-any-whitespace": {"backend": "xgrammar", "disable_any_whitespace": True},
    "outlines": {"backend": "outlines"},
    "enable-in-reasoning": {"enable_in_reasoning": True},
}
# So few blocks that the requests cannot all run to their end at once.
SCARCE = (
    "--max-model-len 2048 --num-gpu-blocks-override 140 "
    "--max-num-batched-tokens 256 --max-num-seqs 64"
)
# The echo model's prompts hold its scripts. Every attention back end takes blocks of this size.
SCARCE_FOR_ECHO = (
    "--max-model-len 4096 --block-size 32 --num-gpu-blocks-override 160 "
    "--max-num-batched-tokens 256 --max-num-seqs 64"
)
# vLLM fills masks in threads above 128 requests, 16 at a time.
BATCH_SIZE = 150


def scarce(context: Context) -> str:
    return SCARCE_FOR_ECHO if context.deployment.model.echo else SCARCE


class OnTheFirstFormat(Check):
    suite = "interactions"
    needs_tool_parser = True

    def left_out(self, context: Context) -> str | None:
        if context.rank < (3 if context.full else 1):
            return None
        return "no format affects it, so it runs on the first (with --depth full, the first three)."

    def server(self, context: Context, name: str, **fields: Any) -> Server:
        return Server.model_validate(
            {"reasoning": context.server.reasoning, "name": name, **fields}
        )


class JsonAbout(About):
    right: Any = Field(default=None, alias="json")
    """The value that the reply must hold."""


def json_reply(id: str, schema: dict[str, Any], wrong: object, right: object) -> Case:
    """Build a JSON-reply case that tries spaced and compact JSON, as backends differ."""
    spellings = [(", ", ": "), (",", ":")]
    texts = [json.dumps({"a": value}, separators=s) for value in (wrong, right) for s in spellings]
    return Case(
        id=id,
        stream=False,
        request=response_format(a=schema),
        wants=tuple(Want(text=text) for text in texts),
        about=JsonAbout(json={"a": right}),
    )


def grade_json_or_call(observation: Observation, topic: str, subject: str) -> Result:
    wanted = JsonAbout.of(observation.case.about).right
    if wanted is None or observation.skipped or expectation.failure(observation):
        return expectation.grade(observation, topic, subject)
    if "".join(observation.reply.content.split()) == json.dumps(wanted, separators=(",", ":")):
        return expectation.result(observation, None)
    kind = "valid-refused" if observation.refusal else "invalid-admitted"
    miss = expectation.Miss(kind, f"Expected {json.dumps(wanted)}")
    return expectation.of_miss(observation, miss, topic, subject)


ENUM_REPLY = json_reply("json", {"enum": ["c", "f"]}, "kelvin", "c")
# xgrammar cannot do this one, so `auto` must fall back to another backend.
FALLBACK_REPLY = json_reply("fallback", {"type": "integer", "multipleOf": 5}, 7, 75)
CALL = kelvin_then_c("call", stream=False, request={"tool_choice": "required"})


class Backends(OnTheFirstFormat):
    """A tool call and a JSON reply are enforced under each structured-output backend and option."""

    name = "backends"

    def cases(self, context: Context) -> Iterator[Case]:
        for name in BACKENDS if context.full else list(BACKENDS)[:2]:
            args = ["--structured-outputs-config", json.dumps(BACKENDS[name])]
            for case in (ENUM_REPLY, CALL):
                yield case.but(id=f"{name}/{case.id}", server=self.server(context, name, args=args))

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        for observation in observations:
            name, _, what = observation.case.id.partition("/")
            topic, subject = f"interactions.{name}.{what}", f"A constrained {what} under {name}"
            yield grade_json_or_call(observation, topic, subject)

    def seen_only_with(
        self, difference: Difference, case: Case, sent: RequestShape, deployment: Deployment
    ) -> str:
        args = case.server.args
        return "" if flags.name(args) in users_flags(deployment) else shlex.join(args)


class RequestOrder(OnTheFirstFormat):
    """What a fresh server was asked first does not change what it enforces afterwards."""

    name = "order"

    def cases(self, context: Context) -> Iterator[Case]:
        orders = {
            "call-first": (CALL, FALLBACK_REPLY),
            "fallback-first": (FALLBACK_REPLY, CALL, ENUM_REPLY),
        }
        for name, cases in orders.items():
            server = self.server(context, name, untouched=True)
            yield from (case.but(id=f"{name}/{case.id}", server=server) for case in cases)

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        for observation in observations:
            first, _, what = observation.case.id.partition("/")
            began = "is a call" if first == "call-first" else "needs another backend than xgrammar"
            reply = "call" if what == "call" else "JSON reply"
            subject = f"A constrained {reply} on a server whose first request {began}"
            yield grade_json_or_call(observation, f"interactions.{first}", subject)


class Preemption(OnTheFirstFormat):
    """Many schemas beside free and cancelled requests, with chunking, caching and preemption."""

    name = "crowd"

    def is_control(self, case: Case) -> bool:
        return bool(case.about.hang_up_after)

    def cases(self, context: Context) -> Iterator[Case]:
        server = self.server(context, "crowd", args=scarce(context))
        for number in range(60 if context.full else 24):
            # Long replies outgrow the cache once a few run together, so preemption is no accident.
            long = number % 3 == 1 and number < 24
            own, text = f"u{number}", f"{number} " + "x y " * (105 if long else 30)
            schema = closed_object(text={"type": "string"}, unit={"type": "string", "enum": [own]})
            right, wrong = (
                Call(name="save", arguments={"text": text.strip(), "unit": unit})
                for unit in (own, f"v{number + 1}")
            )
            free = number % 4 == 3
            case = round_trip(
                f"crowd/{number}",
                wrong if free else right,
                tools=(Tool(name="save", parameters=schema, strict=not free),),
                wants=(Want(calls=(wrong,)), Want(calls=(right,))),
                request={"max_tokens": 600},
                server=server,
                stream=number % 3 == 0,
                # Where grammars compile one by one, the first would end before the last begins.
                about=About(together=(8 if number < 14 else 3) if long else 0),
            )
            if free:
                case = case.but(tools=(), wants=(Want(text=text),), expect=Expect(content=text))
            yield case.but(about=About(hang_up_after=600)) if number % 6 == 0 else case

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        proofs = {
            "preemption": context.metrics.preemptions,
            "prefix caching": context.metrics.prefix_cache_hits,
        }
        for observation in observations:
            if self.is_control(observation.case):
                continue
            result = expectation.grade(observation, "interactions.crowd", "Under preemption")
            server = observation.case.server
            missing = [name for name, each in proofs.items() if not context.counted(server, each)]
            if missing and not result.fault:
                result = result.masked(f"The metrics show no {missing[0]}.")
            elif observation.case.tools and expectation.unconstrained(observation):
                result = result.masked("The calls of the preemption check get no grammar.")
            yield result


class LargeBatch(OnTheFirstFormat):
    """Enough constrained requests in one step for the engine to fill their masks in threads."""

    name = "throng"
    echo_limit = "only the scripted model can wait until a large batch has formed."
    edition = 2

    def left_out(self, context: Context) -> str | None:
        return super().left_out(context) if context.full else "it runs with --depth full."

    def cases(self, context: Context) -> Iterator[Case]:
        server = self.server(context, "throng", args="--max-num-seqs 256")
        for number in range(BATCH_SIZE):
            own = {"type": "string", "enum": [f"u{number % 7}"]}
            tool = Tool(name="save", parameters=closed_object(text={"type": "string"}, unit=own))
            text = "x " * (30 + number % 11) + "y"
            wrong, right = (
                [Call(name="save", arguments={"text": text, "unit": unit})]
                for unit in ("v", f"u{number % 7}")
            )
            fields = {"server": server, "stream": False, "about": About(together=BATCH_SIZE)}
            yield enforced_case(f"throng/{number}", [tool], wrong, right, **fields)

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        """Return only the worst result, since a fault hits a random request of the batch."""
        results = [
            expectation.grade(o, "interactions.throng", "In a large batch") for o in observations
        ]
        if not results:
            return
        worst = expectation.worst_of(results, "throng")
        sizes = (each.trace.largest_batch or 0 for each in observations if each.trace)
        if all(map(expectation.unconstrained, observations)):
            worst = worst.masked("The calls of the large batch get no grammar.")
        elif not worst.fault and max(sizes, default=0) < BATCH_SIZE:
            worst = worst.masked("The large batch never shared one step.")
        yield worst


test_throng = LargeBatch()
test_backends = Backends()
test_order = RequestOrder()
test_crowd = Preemption()
