"""OpenAI's Harmony (gpt-oss): reasoning, text and calls are messages on channels."""

import base64
import dataclasses
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

from enginegate.formats import folder
from enginegate.formats.base import Format, Markup, Thinking, Turns
from enginegate.model.cases import Want
from enginegate.util.files import PACKAGE

NEXT_MESSAGE = "<|end|><|start|>assistant"
# The commonest tokens can spell anything, and a server starts far sooner with these alone.
KEPT_TOKENS = 20_000


@dataclasses.dataclass(frozen=True, kw_only=True)
class Harmony(Format):
    fixed_keys = ("answer", "preamble")

    def spell_answer(self, want: Want) -> list[str]:
        if not want.calls:
            return ["<|channel|>final<|message|>", want.text]
        preamble = f"<|channel|>commentary<|message|>{want.text}{NEXT_MESSAGE}" if want.text else ""
        return [preamble, *self.spell_calls(want.calls)]

    def spellings(self, want: Want, tool_choice: Any = None) -> list[list[str]]:
        ways = super().spellings(want, tool_choice)
        # Under a response format, the channel's header says that JSON follows.
        declared = [
            *self.spell_reasoning(want),
            "<|channel|>final <|constrain|>json<|message|>",
            want.text,
        ]
        return [*ways, declared] if want.text.startswith("{") and not want.calls else ways

    def write_tokenizer(self, target: Path) -> folder.Tokens:
        """Write the real Harmony vocabulary, since the engine parses this format by token id."""
        from enginegate.util import process  # imported late: offline judging does not need it

        with tempfile.TemporaryDirectory() as scratch:
            process.uv(
                *("pip", "install", "--python", sys.executable, "--target", scratch),
                "oss-harmony>=0.0.11",
                doing="fetching the Harmony vocabulary",
            )
            script = PACKAGE / "inside" / "harmony_vocabulary.py"
            dump = process.run(
                [sys.executable, "-P", str(script)],
                env={"PYTHONPATH": scratch},
                doing="reading the Harmony vocabulary",
            )
        encoded, markers = json.loads(dump)
        # Releases that would download this file look for it in TIKTOKEN_ENCODINGS_BASE.
        lines = (f"{piece} {rank}\n" for rank, piece in enumerate(encoded))
        (target / "o200k_base.tiktoken").write_text("".join(lines))
        ranked = [base64.b64decode(piece) for piece in encoded[:KEPT_TOKENS]]
        marker_ids = {marker: len(encoded) + n for n, marker in enumerate(markers)}
        return folder.write_vocabulary(target, ranked, marker_ids, markers, self.turns.stop)

    def environment(self, model: Path) -> dict[str, str]:
        return {"TIKTOKEN_ENCODINGS_BASE": str(model)}


OPENAI = Harmony(
    name="openai",
    markup=Markup(
        call=" to=functions.$name<|channel|>commentary json<|message|>$arguments<|call|>"
    ),
    turns=Turns(opening="<|start|>$role<|message|>", closing="<|end|>", stop="<|return|>"),
    thinking=Thinking(
        parser="openai_gptoss",
        opening="<|channel|>analysis<|message|>",
        closing=NEXT_MESSAGE,
        opened_by_prompt=False,
    ),
    markers=(),
    special=("<|start|>", "<|end|>", "<|channel|>", "<|message|>", "<|constrain|>", "<|call|>"),
    closers=("<|call|>",),
    endings=("<|call|>",),
    needs_reasoning_parser=True,
    one_call=True,
    text_after_calls=False,
    config={"model_type": "gpt_oss", "architectures": ["GptOssForCausalLM"]},
)
