"""One generated input: a whole exchange, as the trials that are sent for it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, cast

from enginegate.checks import Context
from enginegate.echo import limits
from enginegate.model.about import About
from enginegate.model.cases import Api, Case, Drafts, Expect, Json, Server, Want

from . import declarations, fields, rare_options
from .choices import Choices, Chooser, Role, written
from .conversations import ConversationMaker
from .replies import NAMES, ReplyMaker, Scene

SERVER = "server"
"""In an input's id, the key of the server's label."""
SHIFT = "shift"
STOP_TOKEN = "stop-token"
"""The choice that ends a reply at a stop token which the model says."""
REFERENCE = "/reference"
SPARE_TOKENS = 40
"""Beyond one for each byte. A model that has been refused improvises, which is slow."""
DENSITIES = (0.3, 0.6, 1, 1, 1.5)
# Most inputs dwell on one part, so that its rarer choices meet one another.
FOCUSES = (
    None,
    None,
    re.compile(r"(system|turn)\d(\.earlier-call\d|\.\w+-text)?"),
    re.compile(r"call[01]|tool_choice|parallel.*|ending|[\w-]*text[\w-]*|response-format.*|field0"),
    re.compile(r"call0|call\d\.(strict|arg0(\.item|\.key0)?\.(type|keyword|schema0|wrong-value))"),
    re.compile(r"call0|declared|call\d\.tool-kind|rare-.*|mistake|.*\.rare-part|turn0"),
)
FRACTIONS = (0.5, 0.1, 0.2, 0.3, 0.4, 0.6, 0.7, 0.8, 0.9, 0.97)
LIKE_A_LOG = 0.3
BYTES_PER_TOKEN = 3
LONGEST_IN_SMALL_TOKENS = 300


class FuzzAbout(About):
    conditions: tuple[str, ...] = ()
    topics: tuple[str, ...] = ()
    may_be_refused: bool = False
    """A grammar may rightly refuse the reply."""
    may_be_rejected: bool = False
    """An engine or a chat template may rightly reject the request."""
    cut: bool = False
    """The reply may end early, at `max_tokens`, a stop string or a stop token."""
    altered: bool = False
    """A request field changes what a right reply holds."""
    unforeseeable: bool = False
    """It is not known what a right grammar admits, as with a rare field."""
    shows: tuple[str, ...] | None = None
    """For a shrunk input: the families of symptom for which it was kept. None stands for all."""
    among_others: bool = False
    """The symptoms show only after or beside other requests."""


@dataclass(frozen=True)
class Input:
    choices: Choices
    trials: tuple[Case, ...]
    """The request, and then its plainest form if only a comparison with that can judge it."""
    visited: frozenset[str]
    conditions: Mapping[str, Sequence[str]]
    topics: frozenset[str]
    values: tuple[str, ...]

    @property
    def id(self) -> str:
        return self.trials[0].id

    @property
    def size(self) -> tuple[int, int]:
        return len(self.choices.keys() - {SHIFT}), len(self.id)


class InputMaker:
    def __init__(self, context: Context, server: Server, words: Sequence[str] = ()) -> None:
        self.context, self.server, self.words = context, server, words
        self.format = context.format

    def of(self, choices: Choices) -> Input:
        return self._made(Chooser(choices))

    def drawn(self, seed: int, number: int) -> Input:
        """Return a seed's input of this number. Nothing that a server has done affects it."""
        random = Random(f"{seed} {self.format.name} {self.server.label} {number}")
        density, focus = random.choice(DENSITIES), random.choice(FOCUSES)
        given: Choices = {}
        logged = [each for each in self.context.plan.shapes if each.logged]
        if logged and random.random() < LIKE_A_LOG:
            given = fields.like(random.choices(logged, [each.count for each in logged])[0])
        return self._made(
            Chooser(given, random, settled=given, density=density, focus=focus, words=self.words)
        )

    def with_each_rare_option(self, seed: int) -> Iterator[Input]:
        """Yield a simple input for each rare option. In a short run, chance would miss many."""
        random = Random(f"{seed} {self.format.name} {self.server.label}")
        options = [] if self.context.deployment.model.echo else list(rare_options.each())
        for given in random.sample(options, len(options)):
            yield self._made(Chooser(given, random, settled=given, density=DENSITIES[0]))

    def mutated(self, parent: Input, other: Input, random: Random) -> Input:
        """Draw some of the parent's choices again, or take a part of `other`."""
        given, settled = dict(parent.choices), set(parent.visited)
        if other.choices and random.random() < 0.3:
            part = random.choice(list(other.choices)).partition(".")[0]
            given = {k: v for k, v in given.items() if k.partition(".")[0] != part}
            given |= {k: v for k, v in other.choices.items() if k.partition(".")[0] == part}
        share = random.choice((0.1, 0.25, 0.5))
        for path in (each for each in sorted(settled) if random.random() < share):
            settled.remove(path)
            if random.random() < 0.4:
                given.pop(path, None)
        return self._made(Chooser(given, random, settled=settled, words=self.words))

    def can_send(self, input: Input) -> bool:
        deployment = self.context.deployment
        fixed = None if deployment.configurable else self.server
        limited = (limits.of_case(each, self.format, fixed) for each in input.trials)
        return not (deployment.model.echo and any(limited))

    def _made(self, choose: Chooser) -> Input:
        api = cast(Api, choose.pick("api", ("responses", "messages"), 0.5, Role.SETTING) or "chat")
        stream = choose.flag("stream", 0.55, Role.SETTING)
        # The echo model's script is in the prompt, which rare fields and turns may rewrite.
        rare = not self.context.deployment.model.echo
        kinds = declarations.KINDS if rare and api == "responses" else ()
        maker = ReplyMaker(choose, self.format, self.context.plan.tools, kinds)
        scene = maker.make()
        if api == "messages" and scene.request.get("response_format") == {"type": "json_object"}:
            # That API has no way to ask for it, so the reference on chat must not ask either.
            del scene.request["response_format"]
            scene.must_be_refused = False
        wants = self._wants(choose, maker, api)
        before = len(choose.chosen)
        tool = scene.tools[0].name if scene.tools else NAMES[0]
        choice = scene.request.get("tool_choice")
        declared = None
        if rare:
            declared = declarations.declared(choose, api, scene.tools, scene.kinds, choice)
        conversation = ConversationMaker(choose, self.format, api, tool, rare=rare)
        messages = conversation.messages(declared.turns if declared else ())
        more = fields.chosen(choose, api, stream=stream, rare=rare)
        more.request |= conversation.fields | (declared.request if declared else {})
        rejectable = bool(scene.may_be_rejected or declared or len(choose.chosen) > before)
        # An effort turns thinking on in some engines, and the model here does not think.
        must_think = more.set_an_effort and not self.server.reasoning
        unforeseeable = any((declared, conversation.is_unusual, more.alter_the_grammar, must_think))
        about: Json = {
            "may_be_rejected": rejectable,
            "unforeseeable": unforeseeable,
            "altered": more.alter_the_reply or unforeseeable,
        }
        if about["altered"]:
            scene.has_no_right_reply()
        scene.must_be_refused &= not unforeseeable
        # A round lasts as long as its longest reply.
        is_long = len(self.format.spell(wants[0])) > LONGEST_IN_SMALL_TOKENS
        if rare and api == "chat" and not is_long and (token := _stop_token(choose, scene)):
            size, ending, about["cut"] = "1", self._room(scene, wants) | token, True
        else:
            size = choose.pick("token-bytes", () if is_long else ("1", "2", "5"), 0.2, Role.SETTING)
            ending, about["cut"] = self._ending(choose, scene, wants, int(size or BYTES_PER_TOKEN))
        if api == "chat" and choose.flag("max_completion_tokens", 0.1):
            ending |= {"max_completion_tokens": ending["max_tokens"], "max_tokens": None}
        if stream and choose.flag("cancelled", 0.04):
            about["hang_up_after"] = choose.one_of("cancelled.when", (600, 200, 2000))
        drafts = self._drafts(choose)
        about |= {"conditions": tuple(choose.conditions), "topics": tuple(sorted(choose.topics))}
        refused: Json = {"refused": True} if scene.must_be_refused and not about["cut"] else {}
        case = Case.model_construct(
            id=written({SERVER: self.server.label or "default", **choose.chosen}),
            server=self.server,
            api=(api,),
            stream=stream,
            messages=messages,
            request=_for_api(scene.request | more.request | ending, api),
            tools=() if declared else tuple(scene.tools),
            wants=wants,
            expect=Expect.model_construct(**scene.expect, **refused),
            drafts=drafts,
            token_bytes=int(size) if size else None,
            record=("prompt", "constraint", "sampling", "headers"),
            about=FuzzAbout(may_be_refused=scene.may_be_refused, **about),
        )
        return Input(
            choose.chosen,
            (case, *_reference(case, scene, scene.request | ending)),
            frozenset(choose.visited),
            dict(choose.conditions),
            frozenset(choose.topics),
            tuple(choose.values),
        )

    def _wants(self, choose: Chooser, maker: ReplyMaker, api: Api) -> tuple[Want, ...]:
        scene, format = maker.scene, self.format
        wants = [each for each in (scene.forbidden, scene.want) if each]
        first = scene.forbidden
        if first and (not first.calls or len(first.calls) == len(scene.want.calls)):
            scene.expect = {}  # a wrong reply that is not refused may be coerced or passed on
        if not (self.server.reasoning and format.thinking):
            return tuple(wants)
        off = format.thinking_switch(on=False) if not format.needs_reasoning_parser else {}
        if off and api == "chat" and choose.flag("thinking-off", 0.15):
            scene.request["chat_template_kwargs"] = off
            # Only raw text can do without reasoning, and it has no other spelling for a grammar.
            scene.may_be_refused, scene.must_be_refused = True, False
            return tuple(Want(raw=format.spell(each)) for each in wants)
        reasoning = maker.reasoning()
        return tuple(each.model_copy(update=reasoning) for each in wants)

    def _room(self, scene: Scene, wants: Sequence[Want]) -> Json:
        ways = self.format.spellings(wants[0], scene.request.get("tool_choice"))
        return {"max_tokens": max(len("".join(each).encode()) for each in ways) + SPARE_TOKENS}

    def _ending(
        self, choose: Chooser, scene: Scene, wants: Sequence[Want], token_bytes: int
    ) -> tuple[Json, bool]:
        """Return the fields that end the reply, and whether they may cut it short."""
        said, room = self.format.spell(wants[0]), self._room(scene, wants)
        if scene.stop:
            return room | {"stop": [scene.stop]}, True
        if not (ending := choose.pick("ending", ("max_tokens", "stop"), 0.18)):
            return room, False
        if choose.flag("ending.near-the-end", 0.3):  # one step may then hold both ways to end
            at = max(0, len(said) - choose.one_of("ending.near-the-end.where", (3, 2, 5)))
        else:
            at = int(len(said) * choose.one_of("ending.where", FRACTIONS))
        is_plain_text = said == scene.expect.get("content")
        scene.expect = {}
        if ending == "max_tokens":
            return {"max_tokens": max(1, at // min(token_bytes, BYTES_PER_TOKEN))}, True
        stops = [said[at : at + choose.one_of("ending.length", (3, 1, 8))].strip() or "NEVER"]
        if other := choose.pick("ending.other-stop", ("unmet", "later"), 0.4):
            later = said[at + len(stops[0]) :][1:5].strip() if other == "later" else ""
            stops.insert(0, later or "NEVER SAID")
        left = _before_a_stop(said, stops)
        if is_plain_text and not self.server.reasoning and left is not None:
            scene.expect = {"content": left, "finish_reason": "stop"}
        return room | {"stop": stops}, True

    def _drafts(self, choose: Chooser) -> Drafts | None:
        if not (window := self.server.drafts):
            return None
        kinds = ("wrong", "forbidden", "overrun")
        kind: Any = choose.pick("drafts", kinds, 0.5, Role.SETTING) or "right"
        position = choose.one_of("drafts.position", range(window)) if kind in kinds[:2] else 0
        return Drafts(kind=kind, position=position, shift=choose.one_of(SHIFT, range(window + 1)))


def _stop_token(choose: Chooser, scene: Scene) -> Json:
    """Return the field that ends free text at one of its bytes. A grammar would mask that token."""
    is_free = not scene.tools and "response_format" not in scene.request
    text = scene.expect.get("content", "").encode() if is_free else b""
    if not (text and choose.flag(STOP_TOKEN, 0.3)):
        return {}
    scene.expect = {}
    # In the scripted model's tokenizer, a single byte is its own id.
    return {"stop_token_ids": [text[int(len(text) * choose.one_of("stop-token.where", FRACTIONS))]]}


def _before_a_stop(said: str, stops: Sequence[str]) -> str | None:
    """Return the text that a client gets, or None if overlapping stop strings leave that open."""
    spans = [(said.find(each), said.find(each) + len(each)) for each in stops if each in said]
    if not spans:
        return said
    starts_first, ends_first = min(spans), min(spans, key=lambda span: span[1])
    return said[: starts_first[0]] if starts_first[0] == ends_first[0] else None


def _for_api(request: Json, api: Api) -> Json:
    """The Messages API has its own field for a schema."""
    if api != "messages" or "response_format" not in request:
        return request
    rest = dict(request)
    wanted = rest.pop("response_format").get("json_schema")
    own = {"format": {"type": "json_schema", "schema": wanted["schema"]}} if wanted else {}
    return rest | ({"output_config": rest.get("output_config", {}) | own} if own else {})


def _reference(case: Case, scene: Scene, plain_request: Json) -> tuple[Case, ...]:
    """Return the same request on chat, unstreamed and with no accepted draft, if that is needed."""
    about = FuzzAbout.of(case.about)
    is_partial = scene.is_broken or (about.cut and any(w.calls or w.raw for w in case.wants))
    if case.expect.content is not None or case.expect.refused or about.hang_up_after:
        return ()
    if is_partial and case.stream:
        return ()
    changes: Json = {"drafts": case.drafts and Drafts(kind="wrong")}
    if not is_partial:
        changes["stream"] = False
        changes["request"] = {k: v for k, v in case.request.items() if k != "stream_options"}
        if case.api != ("chat",) and not about.altered:
            messages = Case.model_fields["messages"].default
            changes |= {"api": ("chat",), "request": plain_request, "messages": messages}
    reference = case.but(**changes)
    same = all(getattr(reference, key) == getattr(case, key) for key in ("api", "stream", "drafts"))
    return () if same else (reference.but(id=case.id + REFERENCE),)
