"""Building a trial's HTTP request, with the script that tells the model what to try to say."""

from collections.abc import Sequence

from enginegate import adapters
from enginegate.adapters.base import EngineAdapter
from enginegate.formats.base import Format, Gap
from enginegate.model.apis import APIS
from enginegate.model.cases import LEFT_OUT, SCRIPT_KEY, Case, Json

JSON_CLOSERS = ('"', "}", "]", ":", ",", "0")
# Extra tokens to close a call that the mask has changed. They also cut a looping reply short.
SPARE_TOKENS = 256


def script(
    case: Case, format: Format, thinks: bool, adapter: EngineAdapter = adapters.DEFAULT
) -> Json:
    wants = []
    for want in case.wants_when(thinks=thinks):
        spellings = adapter.spellings(format, want, case.request.get("tool_choice"))
        wants.append([_alternate(parts) for parts in spellings])
    closers = [*format.closers, *JSON_CLOSERS]
    if format.json_arguments:
        closers = [*JSON_CLOSERS[:2], *format.closers, *JSON_CLOSERS[2:]]
    # The first want shows whether a valid call can pass the sweep at all.
    swept = (
        [case.wants[0].model_copy(update={"reasoning": None}), *case.sweep] if case.sweep else []
    )
    settings = {
        "endings": list(format.endings),
        "token_bytes": case.token_bytes,
        "stop_token": case.stop_token,
        "sweep": [list(map(_alternate, adapter.spellings(format, want))) for want in swept],
        "opening": _reasoning_opening(case, format, thinks),
        "together": case.about.together,
        "record": [*case.record, *(k for k in ("prompt", "sampling") if getattr(case.expect, k))],
        "drafts": case.drafts and case.drafts.model_dump(),
    }
    return {"wants": wants, "closers": closers} | {k: v for k, v in settings.items() if v}


def _reasoning_opening(case: Case, format: Format, thinks: bool) -> str | None:
    """Return the reasoning opener, which the model emits unless its prompt already has it."""
    verbatim = any(want.raw is not None and want.reasoning is None for want in case.wants)
    return format.thinking.opening if format.thinking and thinks and not verbatim else None


def _alternate(parts: Sequence[str]) -> list[str]:
    """Merge parts into a list that alternates required text and optional whitespace."""
    alternating = [""]
    for part in filter(None, parts):
        if isinstance(part, Gap):
            alternating += [str(part), ""]
        else:
            alternating[-1] += part
    return alternating


def room_for(script: Json) -> int:
    spellings = (parts for want in script["wants"] for parts in want)
    return max(len("".join(parts).encode(errors="replace")) for parts in spellings) + SPARE_TOKENS


def carrying(script: Json, adapter: EngineAdapter) -> Json:
    """Return the request field that carries a script to the model."""
    return {adapter.script_field: {SCRIPT_KEY: script}}


def request(
    case: Case, script: Json, model: str, adapter: EngineAdapter = adapters.DEFAULT
) -> Json:
    if case.path:
        return plain_request(case, model) | (carrying(script, adapter) if case.wants else {})
    return {
        "model": model,
        **APIS[case.api[0]].request(case, room_for(script)),
        "stream": bool(case.stream),
        **carrying(script, adapter),
    }


def plain_request(case: Case, model: str) -> Json:
    """Build the request for a real model, which takes no script."""
    if case.path:
        body = {"model": model, **case.request} if case.method == "POST" else {}
        body |= {"stream": True} if case.stream else {}
        return {key: value for key, value in body.items() if value != LEFT_OUT}
    return {
        "model": model,
        **APIS[case.api[0]].request(case, SPARE_TOKENS),
        "stream": bool(case.stream),
    }
