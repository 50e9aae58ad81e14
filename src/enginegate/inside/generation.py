"""One request, as the scripted worker sees it: verify drafts, say a token, report."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from . import drafter, trace
from .scripted_model import Allowed, ScriptedModel, State
from .sweep import Sweeper
from .vocabulary import Vocabulary

# Delay per awaited request in each step, so that a large batch has time to form.
GATHERING_SECONDS = 0.0013
UNSCRIPTED: dict[str, Any] = {
    "wants": [[["This is the scripted model, and the request held no script."]]]
}


class ModelRequest(NamedTuple):
    """What the model needs of a request, whichever engine passed it on."""

    prompt: list[int]
    script: dict[str, Any] | None
    max_tokens: int
    constraint_kind: str | None
    constraint: Any
    recordable: Mapping[str, Callable[[], dict[str, Any]]] = {}
    """More facts for the trace, under the name by which a script asks for them."""
    compiled: Any = None
    """The constraint as the engine compiled it with xgrammar, if it shows that to the model."""


def _fitted_to_prompt(
    script: dict[str, Any], prompt: list[int], vocabulary: Vocabulary
) -> dict[str, Any]:
    """Start each want with the reasoning's opening marker, unless the prompt ends with it."""
    if not (opening := script.get("opening")):
        return script
    end = b"".join(vocabulary.pieces.get(token, b"") for token in prompt[-16:])
    mine = "" if end.rstrip().endswith(opening.strip().encode()) else opening
    wants = [
        [[mine + parts[0].removeprefix(opening), *parts[1:]] for parts in spellings]
        for spellings in script["wants"]
    ]
    return {**script, "wants": wants}


class Generation:
    def __init__(
        self, request: ModelRequest, vocabulary: Vocabulary, stop: int, sweeper: Sweeper
    ) -> None:
        self.script = request.script or UNSCRIPTED
        self.key: str | None = self.script.get("key")
        self.model = ScriptedModel(
            _fitted_to_prompt(self.script, request.prompt, vocabulary), vocabulary, stop
        )
        self.sweeper = sweeper
        self.prompt_length = len(request.prompt)
        self.max_tokens = request.max_tokens
        self.states = [State()]  # one more for each token, so that the engine can rewind
        self.drafts: list[int] = []
        self.largest_batch = 0
        self._report_start(request)

    @property
    def produced(self) -> int:
        return len(self.states) - 1

    @property
    def awaited(self) -> int:
        """The batch size that this request is waiting for, or 0 once it has been reached."""
        together: int = self.script.get("together", 0)
        return together if self.largest_batch < together else 0

    def rewind(self, produced: int) -> None:
        del self.states[produced + 1 :]

    def sample(self, drafts: Sequence[int], masks: Sequence[Allowed], window: int) -> list[int]:
        """Verify a step's drafts, and keep the next `window` of them in `self.drafts`."""
        tokens = self.verify(drafts, masks)
        if window:
            self.drafts = self.propose(window)
        return tokens

    def verify(self, drafts: Sequence[int], masks: Sequence[Allowed]) -> list[int]:
        """Keep drafts while they are the model's own choice, and add one token."""
        tokens: list[int] = []
        was_running = self._running()
        for position, allowed in enumerate(masks):
            before, running = self.states[-1], self._running()
            token, state = self.model.step(before, allowed)
            self.states.append(state)
            tokens.append(token)
            if running:
                self._report_step(before, state)
            if position == len(drafts) or drafts[position] != token:
                break
        if was_running and drafts and self.script.get("drafts"):
            shown = [self.model.vocabulary.show([token]) for token in tokens]
            self._emit("window", drafts=len(drafts), tokens=shown)
        return tokens

    def propose(self, window: int) -> list[int]:
        plan = self.script.get("drafts") or {}
        return drafter.propose(self.model, self.states[-1], self.produced, window, plan)

    def _running(self) -> bool:
        """Whether the reply is unfinished. Async scheduling runs one unseen step past the end."""
        return not self.states[-1].stopped and self.produced < self.max_tokens

    def _emit(self, event: str, **facts: Any) -> None:
        if self.key is not None:
            trace.emit(self.key, event, **facts)

    def _report_start(self, request: ModelRequest) -> None:
        prompt, kind = request.prompt, request.constraint_kind
        facts: dict[str, Any] = {"constraint_kind": kind}
        record = self.script.get("record", ())
        if "prompt" in record:
            facts["prompt"] = self.model.vocabulary.show(prompt)
            facts["prompt_tokens"] = len(prompt)
        if "constraint" in record and kind:
            facts["constraint"] = request.constraint
        for name in request.recordable.keys() & record:
            facts |= request.recordable[name]()
        if self.script.get("sweep"):
            facts["sweep"] = self.sweeper.admitted(
                self.script, kind, request.constraint, request.compiled
            )
        self._emit("start", **facts)

    def _report_step(self, before: State, after: State) -> None:
        for refusal in after.refusals[len(before.refusals) :]:
            self._emit(
                "refusal",
                want=refusal.want,
                said=refusal.said.decode(errors="replace"),
                refused=refusal.refused.decode(errors="replace"),
            )
        if after.stopped:
            said = after.said.decode(errors="replace")
            counts = {"tokens": self.produced, "largest_batch": self.largest_batch}
            self._emit("end", said=said, stuck=after.stuck, **counts)


def note_batch(generations: Sequence[Generation], constrained: int) -> None:
    """Record how many constrained requests a step has, and wait if any of these wants more."""
    for generation in generations:
        generation.largest_batch = max(generation.largest_batch, constrained)
    if awaited := max((each.awaited for each in generations), default=0):
        time.sleep(awaited * GATHERING_SECONDS)
