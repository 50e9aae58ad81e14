"""Many texts against one request's structural tag, with the engine's own xgrammar."""

import functools
from collections.abc import Mapping
from typing import Any

import xgrammar

from .scripted_model import ScriptedModel
from .vocabulary import Vocabulary


class Sweeper:
    def __init__(self, tokenizer: Any, size: int, vocabulary: Vocabulary, stop: int) -> None:
        self._tokenizer, self._size = tokenizer, size
        self._vocabulary, self._stop = vocabulary, stop

    @functools.cached_property
    def _compiler(self) -> Any:
        info = xgrammar.TokenizerInfo.from_huggingface(self._tokenizer, vocab_size=self._size)
        return xgrammar.GrammarCompiler(info, max_threads=1, cache_enabled=False)

    def admitted(
        self, script: Mapping[str, Any], kind: str | None, tag: Any, compiled: Any = None
    ) -> list[bool] | None:
        """Return whether the tag admits each text after the first, or None if that is unknown.

        The first is valid. If the tag refuses it, it says nothing about the others.
        """
        if kind is None:
            return [True] * len(script["sweep"][1:])
        if kind != "structural_tag":
            return None
        grammar = compiled or self._compiler.compile_structural_tag(tag)
        models = (
            ScriptedModel({**script, "wants": [spellings[:1]]}, self._vocabulary, self._stop)
            for spellings in script["sweep"]
        )
        valid, *others = (
            m.gets_through(xgrammar.GrammarMatcher(grammar).accept_token) for m in models
        )
        return others if valid else None
