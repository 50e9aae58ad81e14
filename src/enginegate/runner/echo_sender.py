"""Sending a trial to the echo model, and working out from the reply what the mask refused."""

import contextlib
import itertools
import json
import threading
from collections.abc import Callable
from typing import NamedTuple

from enginegate import adapters, formats
from enginegate.client import script
from enginegate.echo import drafts, layout, limits, reading, requests, spellings, vocabulary
from enginegate.echo.spellings import EchoSpelling, Group
from enginegate.model.apis import APIS
from enginegate.model.cases import VERBATIM, Case, Drafts, Json, Want
from enginegate.model.cell import Cell
from enginegate.model.exchange import Exchange
from enginegate.model.records import Observation, Refusal, Trace
from enginegate.model.results import SERVER_FAULTS
from enginegate.util.errors import CouldNotRun

# What the model may add to a reply once it has left its script, to close what is open.
SPARE_TOKENS = 24
CONSTRAINING = ("tools", "response_format", "structured_outputs", "text", "output_config")
MAY_NEVER_STOP = ("allowed_token_ids", "logit_bias", "ignore_eos")
CONTROL = 'Sphinx of black quartz, judge my vow: {"é": [1, 23]}!'
NOT_MEASURED = (
    "The echo model could not be given a script: "
    "the server failed the plain request that measures the end of its prompt."
)


class NoScript(Exception):
    """Why a request cannot be given a script."""


class RequestFailed(Exception):
    """One of a trial's requests got an error, which is then the trial's reply."""

    def __init__(self, observation: Observation) -> None:
        self.observation = observation


class EchoAttempt(NamedTuple):
    observation: Observation
    maybe_refused: bool = False
    """The model left its script, and the request has a constraint that may have made it."""


class EchoSender:
    def __init__(self, cell: Cell, model: str, post: Callable[[Case, Json], Observation]) -> None:
        self._cell, self._model, self._post = cell, model, post
        self._format = formats.of(cell.model)
        self._vocabulary = vocabulary.of(self._format)
        self._adapter = adapters.of(cell.engine)
        self._thinks = self._adapter.thinks(cell)
        self._lengths: dict[str, int] = {}
        self._measuring = threading.Lock()
        self._uncounted = 0

    def prove(self) -> None:
        """Raise unless the server says a near and a far script exactly, and counts the tokens."""
        switch = self._thinking_switch()
        request: Json = {"chat_template_kwargs": switch} if switch else {}
        wants = (Want(text=CONTROL),)
        case = Case(id="echo", server=self._cell.server, stream=False, request=request, wants=wants)
        (group, *_) = spellings.groups(case, self._format, self._thinks)
        body, whole = self._body(case, group), len(group[0].tokens)
        for distance in (layout.DISTANCES[0], layout.DISTANCES[-1]):
            scripted = body  # whose reply shows the user what the server is
            with contextlib.suppress(NoScript):
                scripted = self._with_script(case, body, group, distance)
            seen = self._post(case, scripted)
            if seen.exchange.timed_out:
                raise CouldNotRun(
                    f"The server gave {seen.reply}, so nothing was judged. Is it overloaded?"
                )
            count = reading.read(seen.exchange).generated
            if seen.reply.content.strip() != CONTROL or count not in (whole, whole - 1):
                cause = self._likely_cause(seen, far=distance > layout.DISTANCES[0])
                raise CouldNotRun(
                    f"The server does not echo exactly, so nothing was judged. {cause}",
                    f"wanted: {CONTROL}\nreply: {str(seen.reply)[:200]}",
                )
            self._uncounted = whole - count

    def _likely_cause(self, seen: Observation, *, far: bool) -> str:
        reply = seen.reply
        if reply.content.strip() == CONTROL:
            return "Its `usage` does not count the tokens that it said."
        if CONTROL in reply.content + reply.reasoning:
            return "Its reasoning parser must be on if you give --reasoning, and off if you do not."
        if far:
            return "It echoes a short prompt. Give it a context of 8,192 tokens for each request."
        return (
            f"It must serve what `enginegate echo-model --format {self._format.name}` writes, with "
            "no quantisation of its weights or KV cache, and with a working attention back end."
        )

    def send(self, trial: Case) -> Observation:
        """Send each group of spellings in turn, until the model can say one."""
        groups = spellings.groups(trial, self._format, self._thinks, self._adapter.spellings)
        if not groups:
            return self._post(trial, self._body(trial, ()))
        try:
            return self._first_said(trial, groups)
        except RequestFailed as failed:
            return failed.observation

    def _first_said(self, trial: Case, groups: list[Group]) -> Observation:
        lost: list[Observation] = []
        for number in range(len(groups)):
            seen, maybe_refused = self._attempt(trial, groups, number)
            if not maybe_refused:
                break
            lost.append(seen)
        if not lost:
            return seen
        if not self._attempt(trial, groups, 0).maybe_refused:
            return lost[0]  # a mask would refuse it each time, so that reply was damaged
        if len(lost) == len(groups):
            return _never_said(lost, groups)
        return _amended(seen, discarded=tuple(str(each.reply) for each in lost))

    def _answered(self, trial: Case, body: Json) -> Observation:
        seen = self._post(trial, body)
        status = (seen.exchange if trial.path else seen.reply).status
        faulty = not trial.path and seen.reply.flaws.keys() & SERVER_FAULTS
        if status != 200 or seen.exchange.broken or faulty:
            raise RequestFailed(seen)
        return seen

    def _attempt(self, trial: Case, groups: list[Group], number: int) -> EchoAttempt:
        group, earlier = groups[number], groups[:number]
        body = self._body(trial, group)
        try:
            scripted = self._with_script(trial, body, group)
        except NoScript as reason:
            return EchoAttempt(self._unscripted(trial, body, str(reason)))
        seen = self._answered(trial, scripted)
        reply = reading.read(seen.exchange)
        matched = reading.by_its_count(group, reply, body, self._uncounted)
        shown = reply.text + reading.text_of_calls(seen.reply)
        masked = any(body.get(name) for name in CONSTRAINING)
        intact = reading.that_came_back(seen, group)
        if matched and matched is not intact and masked and self._was_chance(trial, matched):
            matched = None
        if matched and reading.could_come_from(shown, matched):
            refusals = _refusals(matched, group, earlier)
            return EchoAttempt(self._traced(seen, group, said=matched.text, refusals=refusals))
        if matched:  # either a parser damaged it, or the mask forced another want of its length
            every = tuple(itertools.chain(*groups))
            return EchoAttempt(seen, masked and bool(reading.that_came_back(seen, every)))
        plausible = any(reading.could_come_from(shown, each) for each in group)
        if plausible and (reading.may_be_cut(group, body) or reply.generated is None):
            return EchoAttempt(self._traced(seen, group))
        admitted = intact and intact.want == 0
        return EchoAttempt(self._traced(seen, group, on_script=False), masked and not admitted)

    def _was_chance(self, trial: Case, said: EchoSpelling) -> bool:
        """A reply that left its script may have the right length. Try the text in more tokens."""
        if not (tokens := self._vocabulary.with_a_split(list(said.tokens), 0)):
            return False
        longer = (said._replace(tokens=tuple(tokens)),)
        body = self._body(trial, longer)
        try:
            seen = self._answered(trial, self._with_script(trial, body, longer))
        except NoScript:
            return False
        reply = reading.read(seen.exchange)
        decisive = reply.generated is not None and not reading.may_be_cut(longer, body)
        return decisive and not reading.by_its_count(longer, reply, body, self._uncounted)

    def for_a_client(self, case: Case, body: Json) -> Json:
        """Script a request that cannot be sent again, and so gets one spelling of each want."""
        group = spellings.usual(case, self._format, self._thinks)
        try:
            return self._with_script(case, body, group)
        except NoScript as reason:
            raise CouldNotRun(str(reason)) from None

    def _unscripted(self, trial: Case, body: Json, reason: str) -> Observation:
        """A request that is refused needs no script, and another endpoint's shape still shows."""
        seen = self._post(trial, body)
        expected = trial.expect.model_dump(include={"content", "calls", "reasoning"}).values()
        shape_only = trial.path and all(each is None for each in expected)
        judged = shape_only or seen.reply.status != 200
        return seen if judged else seen.model_copy(update={"skipped": reason})

    def _traced(self, seen: Observation, group: Group, **facts: object) -> Observation:
        prompt, letters = reading.read(seen.exchange).prompt, self._vocabulary.count_letters
        own = prompt and prompt - letters(json.dumps(seen.request, ensure_ascii=False))
        known = {"constraint_kind": "unknown", "prompt_tokens": own, "wanted": group[0].text}
        return seen.model_copy(update={"trace": Trace.model_validate(known | facts)})

    def _body(self, trial: Case, group: Group) -> Json:
        room = max((len(each.tokens) for each in group), default=0) + SPARE_TOKENS
        if trial.path:
            body = script.plain_request(trial, self._model)
            endless = any(body.get(name) for name in (*CONSTRAINING, *MAY_NEVER_STOP))
            # Completions has a small limit of its own.
            unlimited = "prompt" not in body and not body.keys() & set(reading.LIMITS)
            return body | ({_limit(trial.path): room} if group and endless and unlimited else {})
        # Greedy, so that what the model says once it has left its script can be repeated.
        body = {"model": self._model, "temperature": 0, **APIS[trial.api[0]].request(trial, room)}
        body["stream"] = bool(trial.stream)
        if trial.stream and trial.api[0] == "chat":
            body["stream_options"] = {"include_usage": True} | (body.get("stream_options") or {})
        # A server that we did not configure may think by default.
        switch = {} if self._cell.deployment.configurable else self._thinking_switch()
        if switch:
            body["chat_template_kwargs"] = switch | (body.get("chat_template_kwargs") or {})
        return body

    def _thinking_switch(self) -> Json:
        return dict(self._format.thinking_switch(on=self._thinks))

    def _with_script(self, trial: Case, body: Json, group: Group, nearest: int = 0) -> Json:
        tail = self._tail(trial, body)
        text = layout.script([each.tokens for each in group], tail, self._vocabulary, nearest)
        if text and (plan := trial.drafts or (Drafts() if trial.about.like_drafted else None)):
            text = drafts.source(group, plan, self._format, self._thinks) + text
        if scripted := text and requests.with_script(body, text):
            return scripted
        raise NoScript(limits.NO_PLACE)

    def _tail(self, trial: Case, body: Json) -> int:
        """Measure how many tokens the server writes after a script, once for each ending."""
        path = trial.path or APIS[trial.api[0]].PATH
        ruler = layout.ruler(self._vocabulary)
        asked = requests.measuring(body, ruler, {_limit(path): layout.RULER_LENGTH + 1})
        if asked is None or VERBATIM in body:
            raise NoScript(limits.NO_PLACE)
        with self._measuring:
            if (key := json.dumps([path, asked])) not in self._lengths:
                seen = self._post(Case(id="echo-ruler", path=path, stream=False), asked)
                self._lengths[key] = self._ruler_length(seen.exchange)
        if not self._lengths[key]:
            raise NoScript(limits.NO_PLACE)  # the tail is longer than the ruler
        return layout.RULER_LENGTH - self._lengths[key]

    def _ruler_length(self, exchange: Exchange) -> int:
        """Every later script rests on this, so the text must agree with the count of tokens."""
        reply = reading.read(exchange)
        text = reply.text.strip()
        exact = (vocabulary.RULER_TEXT * layout.RULER_LENGTH).endswith(text)
        counts = (None, len(text), len(text) + 1 - self._uncounted)
        if exchange.broken or exchange.status != 200 or not exact or reply.generated not in counts:
            raise NoScript(NOT_MEASURED)
        return len(text)


def _limit(path: str) -> str:
    return "max_output_tokens" if path == APIS["responses"].PATH else "max_tokens"


def _amended(seen: Observation, **facts: object) -> Observation:
    return seen.model_copy(update={"trace": seen.trace and seen.trace.model_copy(update=facts)})


def _never_said(lost: list[Observation], groups: list[Group]) -> Observation:
    """Every want was refused, up to one that came back all the same."""
    best = {each.want: each for group in reversed(groups) for each in group}
    tried = tuple(best[want] for want in sorted(best))
    for seen in lost:
        if intact := reading.that_came_back(seen, tried):
            return _amended(seen, refusals=tuple(map(_somewhere, tried[: tried.index(intact)])))
    unclear = (each for each in lost if each.trace is None)
    return next(unclear, _amended(lost[0], refusals=tuple(map(_somewhere, tried))))


def _somewhere(spelling: EchoSpelling) -> Refusal:
    return Refusal(want=spelling.want, said="", refused=spelling.text, located=False)


def _refusals(said: EchoSpelling, group: Group, earlier: list[Group]) -> list[Refusal]:
    """Each better want was refused. Within a group, that was where the two spellings part."""
    tried = (each for own in reversed(earlier) for each in own)
    found = {each.want: _somewhere(each) for each in tried if each.want < said.want}
    if (better := group[0]).want < said.want:
        shared = better.text[: spellings.shared_length([better.text, said.text])]
        found[better.want] = Refusal(
            want=better.want, said=shared, refused=better.text[len(shared) :]
        )
    return [found[want] for want in sorted(found)]
