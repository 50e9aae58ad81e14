"""Our own byte-level tokenizer, written as the files of a model folder."""

import json
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from enginegate.inside.vocabulary import byte_alphabet
from enginegate.util.files import bundled


class Tokens(NamedTuple):
    size: int
    marker_ids: dict[str, int]


def pieces() -> list[bytes]:
    listed = json.loads((bundled("fixtures") / "tokenizer-pieces.json").read_bytes())
    words = (piece.encode() for group in listed.values() for piece in group)
    return [*(bytes([byte]) for byte in range(256)), *dict.fromkeys(words)]


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, ensure_ascii=False), encoding="utf-8")


def write_tokenizer(
    target: Path,
    stop: str,
    markers: Sequence[str],
    special: Sequence[str],
    config: dict[str, Any] | None = None,
) -> Tokens:
    ranked = pieces()
    every = dict.fromkeys((*(m for m in markers if m.encode() not in ranked), stop, *special))
    marker_ids = {marker: len(ranked) + n for n, marker in enumerate(every)}
    return write_vocabulary(target, ranked, marker_ids, {stop, *special}, stop, config)


def write_vocabulary(
    target: Path,
    ranked: Sequence[bytes],
    marker_ids: dict[str, int],
    special: Container[str],
    stop: str,
    config: dict[str, Any] | None = None,
) -> Tokens:
    alphabet = byte_alphabet()

    def name(piece: bytes) -> str:
        return piece.decode("latin-1").translate(alphabet)

    vocabulary = {name(piece): token for token, piece in enumerate(ranked)}
    plain = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    byte_level = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False}
    tokenizer: dict[str, Any] = {
        "version": "1.0",
        "added_tokens": [
            {"id": token, "content": marker, "special": marker in special, **plain}
            for marker, token in marker_ids.items()
        ],
        "pre_tokenizer": byte_level,
        "decoder": byte_level,
        "model": {
            "type": "BPE",
            "vocab": vocabulary | marker_ids,
            # A word of a prompt is one token if it is listed, and single bytes if it is not.
            "merges": [],
            "ignore_merges": True,
        },
    }
    write_json(target / "tokenizer.json", tokenizer)
    # Written by hand: transformers 4, which old releases use, cannot read what version 5 saves.
    settings = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": stop}
    write_json(target / "tokenizer_config.json", settings | (config or {}))
    return Tokens(max(marker_ids.values()) + 1, marker_ids)


def with_bos(tokenizer: dict[str, Any]) -> dict[str, Any]:
    """Make a `tokenizer.json` put its last special token before each text."""
    *_, bos = (token for token in tokenizer["added_tokens"] if token["special"])
    name = bos["content"]
    single = [{"SpecialToken": {"id": name, "type_id": 0}}, {"Sequence": {"id": "A", "type_id": 0}}]
    processor = {
        "type": "TemplateProcessing",
        "single": single,
        "pair": [*single, {"Sequence": {"id": "B", "type_id": 0}}],
        "special_tokens": {name: {"id": name, "ids": [bos["id"]], "tokens": [name]}},
    }
    return tokenizer | {"post_processor": processor}
