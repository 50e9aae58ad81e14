"""The echo model's tokens: those that it says, and the letters in which a script names them."""

import itertools
from collections.abc import Iterable
from typing import Any

from enginegate.formats import Format, folder
from enginegate.inside.vocabulary import Vocabulary
from enginegate.util.errors import UsageError

# Yi syllables: no template trims or escapes them, and no bundled case has one.
FIRST_LETTER = 0xA000
MOST_TOKENS = 23 * 23
"""The number of codes that the weights have."""
# Two in turn, since Ollama ends a reply that repeats one token.
RULER_TEXT = "xy"
# The logits of the tokens that close what is open, once the model has no script left.
CLOSER_LOGITS = {'"': 12, "}": 10, "]": 8}


def why_unsupported(format: Format) -> str | None:
    if (
        type(format).write_tokenizer is not Format.write_tokenizer
        or "response_template" in format.tokenizer_config
    ):
        return f"The echo model has no {format.name} format, which needs a tokenizer of its own."
    return None


class EchoVocabulary:
    """The ids are: the tokens, a first-choice and a second-choice letter for each, and four more.

    `blank` names nothing, `ending` turns off the head that reads it, and those of `ruler` name a
    token without turning off the head where another was said.
    """

    def __init__(self, format: Format) -> None:
        if reason := why_unsupported(format):
            raise UsageError(reason)
        self.pieces = folder.pieces()
        names = dict.fromkeys((*format.markers, format.turns.stop, *format.special))
        self.markers = {name: len(self.pieces) + n for n, name in enumerate(names)}
        self.special = {format.turns.stop, *format.special}
        self.stop = self.markers[format.turns.stop]
        self.count = len(self.pieces) + len(self.markers)
        if self.count > MOST_TOKENS:
            raise UsageError(f"The format {format.name} has too many markers for the echo model.")
        self.size = 3 * self.count + 2 + len(RULER_TEXT)
        self.blank, self.ending, *self.ruler = range(3 * self.count, self.size)
        spelled = [*self.pieces, *map(str.encode, self.markers)]
        self._real = Vocabulary(dict(enumerate(spelled)), self.markers.values())

    def naming(self, token: int, choice: int) -> int:
        """The id of the letter that names `token`, as choice 0 or 1."""
        return (1 + choice) * self.count + token

    def letters(self, ids: Iterable[int]) -> str:
        return "".join(chr(FIRST_LETTER + each - self.count) for each in ids)

    def count_letters(self, text: str) -> int:
        return sum(0 <= ord(each) - FIRST_LETTER < self.size - self.count for each in text)

    def bytes_of(self, tokens: Iterable[int]) -> bytes:
        return b"".join(self._real.pieces[token] for token in tokens)

    def tokens(self, text: bytes, longest: int | None, cuts: Iterable[int] = ()) -> list[int]:
        """Split text as the scripted model would. Only a marker may span an offset in `cuts`."""
        tokens, offset, ends = list[int](), 0, sorted(cuts)
        while offset < len(text):
            room = next((end - offset for end in ends if end > offset), len(text))
            options = self._real.starts(text, offset, longest=longest)
            tokens.append(
                next(t for t in options if t >= len(self.pieces) or len(self.pieces[t]) <= room)
            )
            offset += len(self._real.pieces[tokens[-1]])
        return tokens

    def with_a_split(self, tokens: list[int], start: int) -> list[int] | None:
        """Spell the same text in more tokens, changing none before `start`, if that is possible."""
        for at in reversed(range(start, len(tokens))):
            if 256 <= tokens[at] < len(self.pieces):
                return list(itertools.chain(tokens[:at], self.pieces[tokens[at]], tokens[at + 1 :]))
        return None


_KNOWN: dict[tuple[Any, ...], EchoVocabulary] = {}


def of(format: Format) -> EchoVocabulary:
    key = type(format), format.turns.stop, tuple(format.markers), tuple(format.special)
    if key not in _KNOWN:
        _KNOWN[key] = EchoVocabulary(format)
    return _KNOWN[key]
