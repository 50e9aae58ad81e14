"""The bytes of each token, and which tokens can start a given text."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

# Logprobs list the ids from here to 256 beside the chosen token. Every vocabulary has them, and
# the first are whole characters, which decode fast.
FIRST_OTHER = 97


def byte_alphabet() -> dict[int, str]:
    """The character that byte-level BPE files use for each byte."""
    printable = [*range(33, 127), *range(161, 173), *range(174, 256)]
    others = [byte for byte in range(256) if byte not in printable]
    return {b: chr(b) for b in printable} | {b: chr(256 + n) for n, b in enumerate(others)}


class Vocabulary:
    def __init__(self, pieces: Mapping[int, bytes], markers: Iterable[int]) -> None:
        # A tokenizer lists its tokens in a random order, which would decide ties.
        self.pieces = dict(sorted(pieces.items()))
        self.markers = frozenset(markers)
        self._ids = {piece: token for token, piece in sorted(pieces.items()) if piece}
        self._ids |= {pieces[token]: token for token in self.markers}
        self._longest = max(len(p) for t, p in pieces.items() if t not in self.markers)
        spelled = sorted((pieces[t] for t in self.markers if pieces[t]), key=len, reverse=True)
        self._marker = re.compile(b"|".join(map(re.escape, spelled)) or b"(?!)")
        self._spelled = tuple(spelled)
        self._reach = self._longest + max(map(len, spelled), default=0)

    def token(self, piece: bytes) -> int | None:
        return self._ids.get(piece)

    def starts(self, text: bytes, offset: int, *, longest: int | None = None) -> list[int]:
        """The tokens that begin `text[offset:]`, longest first.

        A marker is said whole or not at all, as a trained model says it.
        """
        window = text[offset : offset + self._reach]
        marker = self._marker.search(window)
        if marker and marker.start() == 0:
            return [self._ids[marker.group()]]
        if marker and text.endswith(self._spelled, 0, offset):
            longest = None  # a word between two markers is part of the markup
        limit = min(marker.start() if marker else len(window), longest or self._longest)
        found = (self._ids.get(window[:size]) for size in range(limit, 0, -1))
        return [token for token in found if token is not None]

    def show(self, tokens: Iterable[int]) -> str:
        """Decode tokens, with marker tokens in double brackets to tell them from plain text."""
        opening, closing = "⟦".encode(), "⟧".encode()
        return b"".join(
            opening + self.pieces[t] + closing
            if t in self.markers
            else self.pieces.get(t, f"⟨{t}⟩".encode())
            for t in tokens
        ).decode(errors="replace")


def read_vocabulary(tokenizer: Any) -> Vocabulary:
    """Decode a tokenizer without xgrammar, whose own decoding is under test."""
    tekken: Any = getattr(tokenizer, "tokenizer", None)
    if hasattr(tekken, "instruct_tokenizer"):  # as transformers wraps it
        tekken = tekken.instruct_tokenizer.tokenizer
    if tekken is not None and hasattr(tekken, "id_to_byte_piece"):
        special = range(tekken.num_special_tokens)
        pieces = {t: tekken.id_to_piece(t).encode() for t in special}
        pieces |= {t: tekken.id_to_byte_piece(t) for t in range(len(special), tekken.n_words)}
        return Vocabulary(pieces, special)

    names: dict[str, int] = tokenizer.get_vocab()
    markers = {*tokenizer.get_added_vocab().values(), *tokenizer.all_special_ids}
    byte_of = {character: byte for byte, character in byte_alphabet().items()}
    byte_level = "Ġ" in names and "Ċ" in names

    def decode(name: str, token: int) -> bytes:
        if token in markers:
            return name.encode()
        if byte_level and all(character in byte_of for character in name):
            return bytes(byte_of[character] for character in name)
        if re.fullmatch(r"<0x[0-9A-F]{2}>", name):
            return bytes([int(name[3:5], 16)])
        return name.replace("▁", " ").encode()

    return Vocabulary({token: decode(name, token) for name, token in names.items()}, markers)
