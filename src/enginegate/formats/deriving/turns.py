"""Inferring what surrounds a reply: the end of a turn, reasoning, and the markup of plain text."""

import re
from collections.abc import Mapping

from enginegate.formats.base import Gap, Thinking, Turns
from enginegate.formats.data import MARKER, markers_in
from enginegate.formats.deriving.calls import pieces
from enginegate.formats.deriving.conversations import FOLLOW_UP, TEXT, THOUGHT, Rendering

_LONGEST_MARKUP = 100


def _loosely(text: str) -> str:
    """Return a regex for `text` with any whitespace, which history and prompts differ in."""
    return "".join(rf"\s*{re.escape(piece)}" for piece in pieces(text) if not piece.isspace())


def _from_last_marker(text: str) -> str:
    found = list(MARKER.finditer(text))
    return text[found[-1].start() :] if found else ""


class Frame:
    """What a template writes around every reply."""

    def __init__(self, rendered: Mapping[str, Rendering], eos: str) -> None:
        self._texts = texts = {name: each.text or "" for name, each in rendered.items()}
        self._prompt, self._off = texts["prompt"], texts["prompt-off"] or texts["prompt"]
        self._header = self._prompt
        self.thinking = self._thinking()
        ending = self._without_next_prompt(texts["text"].partition(TEXT)[2])
        between = texts["next-turn"].partition(TEXT)[2].partition(FOLLOW_UP)[0]
        if not ending.strip() and (
            both := re.match(rf"({MARKER.pattern}){MARKER.pattern}", between)
        ):
            ending = both[1]  # the template closes a turn only when another follows
        self._stop = stop = _from_last_marker(ending).strip() or ending.strip() or eos
        opening = between.rpartition(stop)[2].lstrip()
        if len(opening) > _LONGEST_MARKUP:  # the tools come before the last question
            opening = _from_last_marker(opening)[:_LONGEST_MARKUP]
        self.tokens = markers_in(self._header, opening)
        self.turns = Turns(
            opening=re.sub(r"(?s)(.*)\buser\b", r"\1$role", opening),
            closing=ending[ending.rfind(stop) :] if stop in ending else "",
            stop=stop,
        )

    @property
    def _space(self) -> str:
        return self._header[len(self._header.rstrip()) :]

    def _thinking(self) -> Thinking | None:
        """Also take the reasoning's opening off the header, if the prompt has it."""
        last = _from_last_marker(self._prompt)
        shown = next(
            (t for n in ("thought", "thought-call") if THOUGHT in (t := self._texts[n])), ""
        )
        before, _, after = shown.partition(THOUGHT)
        in_history = re.match(_loosely(self._prompt), before)
        opening = (
            before[in_history.end() :].lstrip("\n") if in_history else _from_last_marker(before)
        )
        if (
            opened := bool(last)
            and not opening.strip()
            and (bool(shown) or "think" in last.lower())
        ):
            opening, self._header = last, self._prompt.removesuffix(last)
        if not opening.strip():
            return None
        off = re.split(_loosely(self._header) or "^", self._off)[-1].removeprefix(self._space)
        if not shown:  # history leaves the reasoning out
            after = (
                _from_last_marker(off) if self._off != self._prompt else opening.replace("<", "</")
            )
        closing = self._end_of_reasoning(after) if shown else after
        lead, core, gap = closing.partition(closing.strip() or "\0")
        if not core:
            return None
        return Thinking(
            parser="",
            opening=opening,
            closing=core,
            opened_by_prompt=opened,
            before_closing=lead,
            after=Gap(gap),
            prompt_when_off=off if self._off != self._prompt else "",
            always=opened and self._off == self._prompt,
        )

    def _end_of_reasoning(self, after: str) -> str:
        """`after` follows the reasoning, and goes on with the text or the call."""
        plain = self._texts["text" if TEXT in after else "one"]
        header = re.match(_loosely(self._header), plain)
        reply = plain[header.end() :].lstrip() if header else ""
        if reply and after.endswith(reply) and after.removesuffix(reply).strip():
            return after.removesuffix(reply)
        # The reply without reasoning has an empty block of it.
        found = re.match(rf"\s*(?:{MARKER.pattern})\s*", after)
        return found[0] if found else after.partition(TEXT)[0][:_LONGEST_MARKUP]

    def _without_next_prompt(self, text: str) -> str:
        """Some templates end every conversation with the prompt for a reply."""
        stop = re.match(rf"\s*(?:{MARKER.pattern})", self._prompt)
        own = self._prompt[stop.end() :] if stop else ""
        return text.removesuffix(own) if own.strip() else text

    def reply(self, name: str) -> tuple[str, bool] | None:
        """Return what the model says in a conversation, and whether the usual token ends it.

        None if the template refuses it, or starts it in another way than its own prompt.
        """
        text = self._texts[name]
        if not (text and (header := re.match(_loosely(self._header), text))):
            return None
        text = text[header.end() :]
        for space in self._space:  # a prompt can end in more of it than history has
            text = text.removeprefix(space)
        text = self._without_next_prompt(text)
        if thinking := self.thinking:
            empty = f"(?:{_loosely(thinking.opening)})?{_loosely(thinking.closing)}"
            text = re.sub(rf"\A{empty}(?:{re.escape(thinking.after)})?", "", text)
        if text.rstrip().endswith(self._stop):
            return text.rstrip().removesuffix(self._stop), True
        return text, not self.turns.closing
