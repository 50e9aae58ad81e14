"""What the scripted model cannot do. A case that needs it says nothing of the engine."""

from collections.abc import Iterator
from typing import Any

from enginegate.model.cases import Case
from enginegate.model.results import Result

MEDIA = ("image", "audio", "video")
# The GPU's sampler applies these fields, and our worker replaces that sampler.
SAMPLER_FIELDS = ("bad_words", "allowed_token_ids", "logit_bias", "min_tokens")
SAMPLER_FAULTS = ("content-altered", "reasoning-altered", "finish-reason")


def _part_types(content: Any) -> Iterator[str]:
    for part in content if isinstance(content, list) else ():
        if isinstance(part, dict):
            yield from map(str, [part.get("type"), *part])
            yield from _part_types(part.get("content"))


def needs_media(messages: Any) -> str | None:
    types = [kind for message in messages for kind in _part_types(message.get("content"))]
    medium = next((each for each in MEDIA if any(each in kind for kind in types)), None)
    return medium and f"The scripted model reads only text, so it cannot take {medium} input."


def limit(case: Case) -> str | None:
    if case.request.get("thinking_token_budget") is not None:
        return "The scripted model cannot keep a thinking budget: the GPU's sampler does that."
    return needs_media(case.messages)


def within_limits(result: Result, case: Case) -> Result:
    reason = limit(case)
    field = next((name for name in SAMPLER_FIELDS if case.request.get(name)), None)
    if field and result.fault and result.fault.kind in SAMPLER_FAULTS:
        reason = reason or f"The scripted model does not apply {field}: the GPU's sampler does."
    return result.masked(reason) if reason else result
