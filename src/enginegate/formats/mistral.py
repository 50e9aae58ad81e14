"""Mistral, from tokenizer version 11 on: `[TOOL_CALLS]name[ARGS]{...}`."""

import base64
import dataclasses
from pathlib import Path

from enginegate.formats import folder
from enginegate.formats.base import Format, Markup, Thinking, Turns

CONTROL_SLOTS = 64


@dataclasses.dataclass(frozen=True, kw_only=True)
class Mistral(Format):
    def write_tokenizer(self, target: Path) -> folder.Tokens:
        """Write a Tekken tokenizer, without which the engine has no grammar for this format."""
        pieces = folder.pieces()
        tekken = {
            "config": {
                "version": self.tokenizer_config.get("version", "v13"),
                "pattern": r"[\s\S]{1,200}",
                "num_vocab_tokens": len(pieces),
                "default_vocab_size": CONTROL_SLOTS + len(pieces),
                "default_num_special_tokens": CONTROL_SLOTS,
            },
            "vocab": [
                {"rank": rank, "token_bytes": base64.b64encode(piece).decode(), "token_str": None}
                for rank, piece in enumerate(pieces)
            ],
            "special_tokens": [
                {"rank": rank, "token_str": marker, "is_control": True}
                for rank, marker in enumerate(self.special)
            ],
        }
        folder.write_json(target / "tekken.json", tekken)
        controls = {marker: rank for rank, marker in enumerate(self.special)}
        return folder.Tokens(CONTROL_SLOTS + len(pieces), controls)


MISTRAL = Mistral(
    name="mistral",
    markup=Markup(call="[TOOL_CALLS]$name[ARGS]$arguments"),
    turns=Turns(opening="[INST]", closing="[/INST]", stop="</s>"),
    thinking=Thinking(
        parser="mistral",
        opening="[THINK]",
        closing="[/THINK]",
        opened_by_prompt=False,
        may_be_empty=False,
    ),
    markers=(),
    special=(
        *("<unk>", "<s>", "</s>", "[INST]", "[/INST]", "[AVAILABLE_TOOLS]", "[/AVAILABLE_TOOLS]"),
        *("[TOOL_RESULTS]", "[/TOOL_RESULTS]", "[TOOL_CALLS]", "<pad>", "[SYSTEM_PROMPT]"),
        *("[/SYSTEM_PROMPT]", "[TOOL_CONTENT]", "[ARGS]", "[CALL_ID]", "[THINK]", "[/THINK]"),
        *("[PREFIX]", "[MIDDLE]", "[SUFFIX]"),
    ),
    text_after_calls=False,
    tokenizer_mode="mistral",
)
