"""Our own byte-level tokenizer, written as the files of a model folder."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from enginegate.files import bundled
from enginegate.inside.vocabulary import byte_alphabet


class Tokens(NamedTuple):
    size: int
    marker_ids: dict[str, int]


def pieces() -> list[bytes]:
    """Every byte, then each listed piece after its prefixes, which byte-pair merges need."""
    listed = json.loads((bundled("fixtures") / "tokenizer-pieces.json").read_bytes())
    words = [piece.encode() for group in listed.values() for piece in group]
    prefixes = (word[:size] for word in words for size in range(2, len(word) + 1))
    return [*(bytes([byte]) for byte in range(256)), *dict.fromkeys(prefixes)]


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, ensure_ascii=False), encoding="utf-8")


def write_tokenizer(
    target: Path, stop: str, markers: Sequence[str], special: Sequence[str]
) -> Tokens:
    ranked = pieces()
    merges = [(piece[:-1], piece[-1:]) for piece in ranked if len(piece) > 1]
    added = dict.fromkeys(markers, False) | dict.fromkeys((stop, *special), True)
    return write_byte_pairs(target, ranked, merges, added, stop)


def write_byte_pairs(
    target: Path,
    ranked: Sequence[bytes],
    merges: Iterable[tuple[bytes, bytes]],
    added: dict[str, bool],
    stop: str,
) -> Tokens:
    """`added` says of each marker whether it is special. Markers get the ids after `ranked`."""
    alphabet = byte_alphabet()

    def name(piece: bytes) -> str:
        return piece.decode("latin-1").translate(alphabet)

    vocabulary = {name(piece): token for token, piece in enumerate(ranked)}
    marker_ids = {marker: len(ranked) + n for n, marker in enumerate(added)}
    plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    tokenizer: dict[str, Any] = {
        "version": "1.0",
        "added_tokens": [
            {"id": marker_ids[marker], "content": marker, "special": special, **plain}
            for marker, special in added.items()
        ],
        "pre_tokenizer": {**byte_level, "use_regex": False},
        "decoder": {**byte_level, "use_regex": False},
        "model": {
            "type": "BPE",
            "vocab": vocabulary,
            "merges": [[name(left), name(right)] for left, right in merges],
        },
    }
    write_json(target / "tokenizer.json", tokenizer)
    # Written by hand: transformers 4, which old releases use, cannot read what version 5 saves.
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": stop}
    write_json(target / "tokenizer_config.json", settings)
    return Tokens(len(ranked) + len(added), marker_ids)
