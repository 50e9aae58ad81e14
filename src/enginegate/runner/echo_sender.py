"""Sending a trial to the echo model, and working out from the reply what the mask refused."""

import json
import threading
from collections.abc import Callable

from enginegate import formats
from enginegate.client import script
from enginegate.echo import drafts, layout, limits, reading, requests, spellings, vocabulary
from enginegate.echo.spellings import EchoSpelling, Group
from enginegate.model.apis import APIS
from enginegate.model.cases import VERBATIM, Case, Drafts, Json, Want
from enginegate.model.cell import Cell
from enginegate.model.records import Observation, Refusal, Trace
from enginegate.util.errors import CouldNotRun

# What the model may add to a reply once it has left its script, to close what is open.
SPARE_TOKENS = 24
CONSTRAINING = ("tools", "response_format", "structured_outputs", "text", "output_config")
CONTROL = 'Sphinx of black quartz, judge my vow: {"é": [1, 23]}!'


class EchoSender:
    def __init__(self, cell: Cell, model: str, post: Callable[[Case, Json], Observation]) -> None:
        self._cell, self._model, self._post = cell, model, post
        self._format = formats.get(cell.model.format)
        self._vocabulary = vocabulary.of(cell.model.format)
        self._thinks = cell.server.reasoning
        self._tails: dict[str, int | None] = {}
        self._measuring = threading.Lock()
        self._uncounted = 0

    def prove(self) -> None:
        """Raise unless the server says a near and a far script exactly, and counts the tokens."""
        switch = self._thinking_switch()
        request = {"temperature": 0} | ({"chat_template_kwargs": switch} if switch else {})
        wants = (Want(text=CONTROL),)
        case = Case(id="echo", server=self._cell.server, stream=False, request=request, wants=wants)
        (group, *_) = spellings.groups(case, self._format, self._thinks)
        body, whole = self._body(case, group), len(group[0].tokens)
        for distance in (layout.DISTANCES[0], layout.DISTANCES[-1]):
            seen = self._post(case, self._with_script(case, body, group, distance) or body)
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
        groups = spellings.groups(trial, self._format, self._thinks)
        first = None
        for number, group in enumerate(groups):
            body = self._body(trial, group)
            scripted = None if VERBATIM in body else self._with_script(trial, body, group)
            if scripted is None:
                return self._unscripted(trial, body)
            seen = self._post(trial, scripted)
            if (seen.exchange if trial.path else seen.reply).status != 200 or seen.exchange.broken:
                return seen
            reply = reading.read(seen.exchange)
            said = reading.said(group, reply, body, self._uncounted)
            cut = reading.may_be_cut(group, body)
            shown = reply.text + reading.text_of_calls(seen.reply)
            if said and reading.could_come_from(shown, said):
                refusals = _refusals(said, group, groups[:number])
                return self._traced(seen, group, said=said.text, refusals=refusals)
            if said:
                return seen  # the count and the text disagree, so what was said is unknown
            plausible = any(reading.could_come_from(shown, each) for each in group)
            if plausible and (cut or reply.generated is None):
                return self._traced(seen, group)
            first = first or self._traced(seen, group, on_script=False)
            if not any(body.get(name) for name in CONSTRAINING):
                return first  # no mask can have refused anything
        if first is None or first.trace is None:
            return self._post(trial, self._body(trial, ()))
        lost = {each.want: _somewhere(each) for group in reversed(groups) for each in group}
        refused = first.trace.model_copy(update={"refusals": tuple(lost.values())})
        return first.model_copy(update={"trace": refused})

    def for_a_client(self, case: Case, body: Json) -> Json:
        """Script a request that cannot be sent again, and so gets only the first group."""
        (group, *_) = spellings.groups(case, self._format, self._thinks)
        if scripted := self._with_script(case, body, group):
            return scripted
        raise CouldNotRun(f"{limits.TOO_LONG} Or the request has no text to which to add it.")

    def _unscripted(self, trial: Case, body: Json) -> Observation:
        """A request that is refused needs no script, and another endpoint's shape still shows."""
        seen = self._post(trial, body)
        judged = trial.path or seen.reply.status != 200
        return seen if judged else seen.model_copy(update={"skipped": limits.NO_PLACE})

    def _traced(self, seen: Observation, group: Group, **facts: object) -> Observation:
        counted, letters = reading.read(seen.exchange).prompt, self._vocabulary.count_letters
        own = counted and counted - letters(json.dumps(seen.request, ensure_ascii=False))
        known = {"constraint_kind": "unknown", "prompt_tokens": own, "wanted": group[0].text}
        return seen.model_copy(update={"trace": Trace.model_validate(known | facts)})

    def _body(self, trial: Case, group: Group) -> Json:
        if trial.path:
            return script.plain_request(trial, self._model)
        room = max((len(each.tokens) for each in group), default=0) + SPARE_TOKENS
        body = {"model": self._model, **APIS[trial.api[0]].request(trial, room)}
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

    def _with_script(self, trial: Case, body: Json, group: Group, nearest: int = 0) -> Json | None:
        """Return None if the request has no place for the script, or no room."""
        if (tail := self._tail(trial, body)) is None:
            return None
        text = layout.script([each.tokens for each in group], tail, self._vocabulary, nearest)
        if text and (plan := trial.drafts or (Drafts() if trial.about.like_drafted else None)):
            text = drafts.source(group, plan, self._format, self._thinks) + text
        return requests.with_script(body, text) if text else None

    def _tail(self, trial: Case, body: Json) -> int | None:
        """Measure how many tokens the server writes after a script, once for each ending."""
        path = trial.path or APIS[trial.api[0]].PATH
        limit = "max_output_tokens" if path == APIS["responses"].PATH else "max_tokens"
        ruler = layout.ruler(self._vocabulary)
        asked = requests.measuring(body, ruler, {limit: layout.RULER_LENGTH + 1})
        if asked is None:
            return None
        with self._measuring:
            if (key := json.dumps([path, asked])) not in self._tails:
                seen = self._post(Case(id="echo-ruler", path=path, stream=False), asked)
                if seen.exchange.broken or seen.exchange.status >= 500:
                    return None  # which may pass, so it is not remembered
                length = sum(map(reading.read(seen.exchange).text.count, vocabulary.RULER_TEXT))
                self._tails[key] = layout.RULER_LENGTH - length if length else None
            return self._tails[key]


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
