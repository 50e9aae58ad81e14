"""The scripted model: which token it says next, given what it wants and what the mask allows.

In order, it tries
1. the spelling that it is following, leaving out optional whitespace if it must;
2. the next spelling or want that begins with everything said so far;
3. a later want, from the place that best matches the end of what was said;
4. stopping, the format's closing markup, and last any token at all.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from .vocabulary import Vocabulary

Allowed = Callable[[int], bool]

# Fewer matching bytes than this say nothing about where in a want the model stands.
LEAST_CONTEXT = 4
MOST_CONTEXT = 64
# After this many improvised tokens, assume that the grammar takes the closers for plain text.
PATIENCE = 40


def anything(token: int) -> bool:
    return True


@dataclass(frozen=True)
class Spelling:
    want: int
    text: bytes
    optional: tuple[tuple[int, int], ...]

    @classmethod
    def read(cls, want: int, parts: Sequence[str]) -> "Spelling":
        """Parts alternate: text that must be said, whitespace that may be left out."""
        text, optional = b"", []
        for index, part in enumerate(parts):
            piece = part.encode(errors="surrogatepass")
            if index % 2:
                optional.append((len(text), len(text) + len(piece)))
            text += piece
        return cls(want, text, tuple(optional))

    def skips(self, offset: int) -> Iterator[int]:
        """The offset, then each place reached by leaving out optional whitespace."""
        yield offset
        for start, end in self.optional:
            if start <= offset < end:
                offset = end
                yield offset

    def align(self, said: bytes) -> int | None:
        """Return the offset in this spelling after `said`, or None if it does not start with it."""
        offset = 0
        for byte in said:
            fits = (at for at in self.skips(offset) if self.text[at : at + 1] == bytes([byte]))
            offset = next(fits, -1) + 1
            if not offset:
                return None
        return offset


@dataclass(frozen=True)
class RefusedWant:
    want: int
    said: bytes
    refused: bytes  # empty: the model wanted to stop


class State(NamedTuple):
    said: bytes = b""
    spelling: int | None = 0  # None: no want fits any more
    offset: int = 0
    rejoined: int = -1  # how far into a want the model last rejoined it; only ever grows
    refusals: tuple[RefusedWant, ...] = ()
    improvised: int = 0
    stopped: bool = False
    stuck: bool = False  # the mask allowed no token at all


class ScriptedModel:
    def __init__(self, script: Mapping[str, Any], vocabulary: Vocabulary, stop: int) -> None:
        self.vocabulary = vocabulary
        self.usual_stop = stop
        self.stop: int = script.get("stop_token", stop)
        self.spellings = [
            Spelling.read(want, parts)
            for want, spellings in enumerate(script["wants"])
            for parts in spellings
        ]
        self.closers = [closer.encode() for closer in script.get("closers", ())]
        self.longest: int | None = script.get("token_bytes")
        self.endings = {vocabulary.token(ending.encode()) for ending in script.get("endings", ())}

    def step(self, state: State, allowed: Allowed) -> tuple[int, State]:
        if state.stopped:
            # Drafts and `ignore_eos` ask for tokens beyond the end.
            filler = self.vocabulary.starts(b"\n", 0)
            return next(filter(allowed, filler), self.stop), state
        if state.spelling is not None:
            if move := self._follow(state, state.spelling, state.offset, allowed):
                return move
            move, state = self._fall_back(state, state.spelling, allowed)
            if move:
                return move
        return self._rejoin(state, allowed) or self._wind_up(state, allowed)

    def gets_through(self, accept: Allowed) -> bool:
        """Can the first spelling be said to its end? `accept` advances a grammar when it agrees."""
        state = State()
        while not state.stopped:
            if not (move := self._follow(state, 0, state.offset, accept)):
                return False
            state = move[1]
        return True

    def _say(self, state: State, token: int, **moved: Any) -> tuple[int, State]:
        if token in (self.stop, self.usual_stop) or token in self.endings:
            return token, state._replace(stopped=True, **moved)
        return token, state._replace(said=state.said + self.vocabulary.pieces[token], **moved)

    def _follow(
        self, state: State, index: int, offset: int, allowed: Allowed
    ) -> tuple[int, State] | None:
        spelling = self.spellings[index]
        for at in spelling.skips(offset):
            tokens = self.vocabulary.starts(spelling.text, at, longest=self.longest)
            for token in filter(allowed, tokens if at < len(spelling.text) else [self.stop]):
                end = at + len(self.vocabulary.pieces[token])
                return self._say(state, token, spelling=index, offset=end)
        return None

    def _fall_back(
        self, state: State, current: int, allowed: Allowed
    ) -> tuple[tuple[int, State] | None, State]:
        """Give up each want in turn, once the mask has refused all of its spellings."""
        blocked = {self.spellings[current].want: self.spellings[current].text[state.offset :]}
        move = None
        for index in range(current + 1, len(self.spellings)):
            spelling = self.spellings[index]
            offset = spelling.align(state.said)
            if offset is None:
                continue
            if move := self._follow(state, index, offset, allowed):
                blocked.pop(spelling.want, None)
                break
            blocked.setdefault(spelling.want, spelling.text[offset:])
        known = {refusal.want for refusal in state.refusals}
        refusals = state.refusals + tuple(
            RefusedWant(want, state.said, rest)
            for want, rest in blocked.items()
            if want not in known
        )
        if move:
            move = move[0], move[1]._replace(refusals=refusals)
        return move, state._replace(spelling=None, refusals=refusals)

    def _rejoin(self, state: State, allowed: Allowed) -> tuple[int, State] | None:
        refused = {refusal.want for refusal in state.refusals}
        for size in range(min(MOST_CONTEXT, len(state.said)), LEAST_CONTEXT - 1, -1):
            context = state.said[-size:]
            for index, spelling in enumerate(self.spellings):
                found = spelling.text.find(context, max(0, state.rejoined - size + 1))
                if spelling.want in refused or found < 0:
                    continue
                offset = found + size
                if move := self._follow(state._replace(rejoined=offset), index, offset, allowed):
                    return move
        return None

    def _wind_up(self, state: State, allowed: Allowed) -> tuple[int, State]:
        if allowed(self.usual_stop):
            return self._say(state, self.usual_stop)
        state = state._replace(improvised=state.improvised + 1)
        useful = (c for c in self.closers if state.improvised < PATIENCE or _overlap(state.said, c))
        begun = [(_overlap(state.said, closer), closer) for closer in useful]
        for offset, closer in sorted(begun, key=lambda pair: -pair[0]):
            for token in filter(allowed, self.vocabulary.starts(closer, offset)):
                return self._say(state, token)
        tokens = [t for t, piece in self.vocabulary.pieces.items() if piece and allowed(t)]
        if not tokens:
            return self.stop, state._replace(stopped=True, stuck=True)
        recent = state.said[-200:]

        def penalty(token: int) -> tuple[bool, bool, int, bool, int]:
            # Whitespace and repeats are how a model loops for ever under a grammar.
            piece = self.vocabulary.pieces[token]
            way_out = token in self.vocabulary.markers and state.improvised >= PATIENCE
            plain = way_out or (piece.isascii() and piece.decode().isprintable())
            return piece.isspace(), not plain, recent.count(piece), not way_out, len(piece)

        return self._say(state, min(tokens, key=penalty))


def _overlap(said: bytes, closer: bytes) -> int:
    return next((n for n in range(len(closer) - 1, 0, -1) if said.endswith(closer[:n])), 0)
