"""Speculative decoding: drafts must change nothing, wherever their window falls."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

from enginegate.checks import Check, Context, drafts, expectation
from enginegate.checks.builders import (
    ANSWER,
    SET_UNIT,
    kelvin_then_c,
    response_format,
    strict,
    unit,
)
from enginegate.model.about import About
from enginegate.model.cases import Case, Drafts, Expect, Server, Want
from enginegate.model.records import Observation
from enginegate.model.results import SERVER_FAULTS, Difference, Fault, Result

METHODS = ("ngram", "eagle", "eagle3", "mtp", "dflash")
# Longer than the largest window in any tokenizer, so that a shift can put its end anywhere.
REASONING = "a b c d e f g h i j"
SUBJECTS = {"call": "a call", "json": "a JSON reply", "free": "a free reply"}
OF_A_CALL = About(topic="call", features=("a tool grammar",))


class DraftAbout(About):
    cut: bool = False
    """The reply is cut short, and must be cut at the same place with drafts."""


def subjects(context: Context, reasoning: str | None) -> Iterator[Case]:
    required = {"tool_choice": "required"}
    tool = {"about": OF_A_CALL}

    def said(id: str, want: Want, **fields: object) -> Case:
        wants = (want.model_copy(update={"reasoning": reasoning}),)
        expect = Expect(calls=want.calls, content=want.text, reasoning=reasoning)
        return Case.model_validate({"id": id, "wants": wants, "expect": expect} | fields)

    calls = (unit("c"),) if context.format.one_call else (unit("c"), unit("f"))
    yield said(
        "drafted-calls", Want(calls=calls), tools=(strict(SET_UNIT),), request=required, **tool
    )
    yield kelvin_then_c("drafted-wrong-call", reasoning=reasoning, **tool)
    json = About(topic="json", features=("a response format",))
    yield said("drafted-json", Want(text=ANSWER), request=response_format(), about=json)
    yield said(
        "drafted-free-call", Want(calls=calls[:1]), tools=(SET_UNIT,), about=About(topic="free")
    )


def servers(context: Context) -> Iterator[tuple[Server, bool]]:
    """Yield each server, and whether to try wrong drafts on it too.

    Every format is tested with drafts, since its parser gets several tokens at once. What only the
    scheduler sees is tried on the first formats.
    """
    modes, lead = context.reasoning_modes, context.rank < 3
    yield Server(reasoning=modes[-1], drafts=3), lead or context.full
    if lead and len(modes) > 1:
        yield Server(reasoning=False, drafts=3), context.full
    if lead:
        yield (
            Server(reasoning=modes[-1], drafts=2, method="eagle", scheduling="async"),
            context.full,
        )
    if lead and context.full:
        methods = itertools.cycle(METHODS)
        for scheduling, window in itertools.product(("sync", "async"), range(1, 9)):
            method = next(methods)
            # Some releases refuse ngram under async scheduling, and have this variant for it.
            method = "ngram_gpu" if (method, scheduling) == ("ngram", "async") else method
            fields = {"drafts": window, "method": method, "scheduling": scheduling}
            yield Server.model_validate({"reasoning": modes[-1], **fields}), True


def plans(window: int, thorough: bool) -> Iterator[Drafts]:
    yield from (Drafts(shift=shift) for shift in range(window + 1))
    for position in range(window) if thorough else ():
        yield Drafts(kind="wrong", position=position)
        yield Drafts(kind="forbidden", position=position)
        yield Drafts(kind="overrun", shift=position)


def drafted(
    case: Case, server: Server, context: Context, *, thorough: bool, both_ways: bool
) -> Iterator[Case]:
    echo = context.deployment.model.echo
    about = case.about.but(like_drafted=True) if echo else case.about
    # The metrics must show a rejection, and a real drafter may get all of a right plan right.
    rejected = [Drafts(kind="wrong")] * (echo and not thorough)
    yield case.but(server=Server(reasoning=server.reasoning), about=about)
    for number, plan in enumerate((*plans(server.drafts, thorough), *rejected)):
        both = both_ways and plan.kind == "right"
        yield case.but(server=server, drafts=plan, stream=None if both else bool(number % 2))


def edges(context: Context, reasoning: str | None) -> Iterator[Case]:
    call = kelvin_then_c("drafted-prose", reasoning=reasoning, request={"tool_choice": "required"})
    prose = Want(reasoning=reasoning, text="No.")
    yield call.but(wants=(prose, call.wants[1]), about=OF_A_CALL)
    letters = Want(reasoning=reasoning, text=" ".join("klmnopqrstuvwxyz"))
    free = Case(id="drafted-stop", wants=(letters,), about=About(topic="free"))
    yield free.but(request={"stop": ["p q"]}, expect=Expect(content="k l m n o"))
    limit = {"max_tokens": len(reasoning or "") + 12}
    yield free.but(id="drafted-limit", request=limit, about=DraftAbout(topic="free", cut=True))


class Speculation(Check):
    """The reply with drafts equals the one without, and no request fails."""

    suite = "interactions"
    name = "drafts"
    factorial = True

    def cases(self, context: Context) -> Iterator[Case]:
        for server, thorough in servers(context):
            for case in subjects(context, REASONING if server.reasoning else None):
                yield from drafted(case, server, context, thorough=thorough, both_ways=context.full)

    def grade(self, observations: Sequence[Observation], context: Context) -> Iterator[Result]:
        def twin(case: Case) -> tuple[str, bool, bool | None]:
            return case.id, case.server.reasoning, case.stream

        undrafted = {twin(o.case): o for o in observations if not o.case.server.drafts}
        for observation in observations:
            plain = undrafted.get(twin(observation.case))
            if observation is plain and _json_reply_is_damaged(plain):
                yield expectation.grade(plain, "interactions.response-format", "A JSON reply")
            elif reason := observation.skipped or _why_not_judged(plain):
                subject = "With drafts" if observation.case.server.drafts else "Without drafts"
                unnarrowed = observation.case.but(about=About())
                seen = observation.model_copy(update={"case": unnarrowed})
                result = expectation.grade(seen, "interactions.drafts", subject)
                features = expectation.features(observation.case)
                yield dataclasses.replace(result, features=features).masked(reason)
            else:
                assert plain
                yield drafts.proven(_against(observation, plain), observation, context)

    def headline(self, differences: Sequence[Difference]) -> str:
        when = differences[0].after.circumstance
        return differences[0].fault.title + (f", as when {when}" if when else "")


class DraftedEdges(Speculation):
    """The first constrained token, and the last before a limit, at each draft position."""

    name = "drafted-edges"
    edition = 2
    first_format_only = True

    def cases(self, context: Context) -> Iterator[Case]:
        for server, _ in servers(context):
            for case in edges(context, REASONING if server.reasoning else None):
                yield from drafted(case, server, context, thorough=False, both_ways=False)


class DraftModel(Speculation):
    """A second echo checkpoint drafts, and gets some letters wrong."""

    name = "draft-model"
    only_echo = first_format_only = True

    def left_out(self, context: Context) -> str | None:
        return super().left_out(context) if context.full else "it runs with --depth full."

    def cases(self, context: Context) -> Iterator[Case]:
        server = Server(reasoning=context.reasoning_modes[-1], drafts=2, method="draft_model")
        for case in subjects(context, REASONING if server.reasoning else None):
            own = case.but(id=f"{self.name}/{case.id}")
            yield from drafted(own, server, context, thorough=False, both_ways=False)


def _json_reply_is_damaged(plain: Observation) -> bool:
    """Whether a JSON reply is wrong without drafts. No other check tests that on its own."""
    said_it = plain.trace and not (plain.skipped or plain.refusal)
    return bool(plain.case.about.topic == "json" and said_it and expectation.miss(plain))


def _why_not_judged(plain: Observation | None) -> str | None:
    """Return why drafts cannot be judged, given the same case without them, or None."""
    if plain is None:
        return "Drafts were not judged: the same case did not run without them."
    if plain.case.about.topic != "free" and expectation.unconstrained(plain):
        return "Drafts were not judged: the request gets no grammar, even without them."
    if plain.skipped or expectation.miss(plain):
        return "Drafts were not judged: the case already fails without them."
    return None


def _spelling_lost(observation: Observation, plain: Observation) -> expectation.Miss | None:
    """The echo model tries another spelling after a damaged reply, which must not hide that one."""
    ours, usual = (each.trace.discarded if each.trace else () for each in (observation, plain))
    if len(ours) > len(usual):
        return expectation.Miss("value-altered", f"An earlier try came back as {ours[len(usual)]}")
    return None


def _against(observation: Observation, plain: Observation) -> Result:
    case, topic = observation.case, str(observation.case.about.topic)
    expect = case.expect.model_copy(update={"finish_reason": plain.reply.finish_reason})
    if DraftAbout.of(case.about).cut:
        expect = expect.model_copy(
            update={"content": plain.reply.content, "reasoning": plain.reply.reasoning}
        )
    expecting_plain = observation.model_copy(update={"case": case.but(expect=expect)})
    miss = expectation.miss(expecting_plain) or _spelling_lost(observation, plain)
    fault = None
    if miss and miss.kind in SERVER_FAULTS:
        fault = expectation.fault("interactions.drafts", "With drafts", miss.kind)
    elif miss:
        doubled = topic == "json" and observation.reply.content.count("{") > ANSWER.count("{")
        title = f"Drafts change {SUBJECTS[topic]}" + (": its opening brace is doubled" * doubled)
        fault = Fault(f"interactions.drafts.{topic}.value-altered", title)
    result = expectation.result(observation, fault, miss.detail if miss else "")
    server = case.server
    more = [f"the {server.method} method", f"a window of {server.drafts}"] if server.drafts else []
    misses = expectation.every_miss(expecting_plain)
    return dataclasses.replace(result, features=result.features.union(more), misses=misses)


test_drafts = Speculation()
test_drafted_edges = DraftedEdges()
test_draft_model = DraftModel()
