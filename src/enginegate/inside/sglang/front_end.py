"""In the API server: pass each request's script on, and make its streamed deltas repeatable."""

import contextlib
import json
from collections.abc import AsyncIterator
from typing import Any

from .. import SCRIPT_FIELD, pacing
from . import hooks

MANAGER = "sglang.srt.managers.tokenizer_manager"


async def _script(request: Any) -> Any:
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        return (await request.json())[SCRIPT_FIELD]["enginegate"]
    return None


@hooks.around("TokenizerManager.generate_request", MANAGER)
async def _with_script(
    generate: Any, self: Any, obj: Any, request: Any = None
) -> AsyncIterator[Any]:
    """Only chat completions have `custom_params`, and they take no nested lists."""
    if script := await _script(request):
        listed = isinstance(obj.sampling_params, list)
        for params in obj.sampling_params if listed else [obj.sampling_params]:
            own = params.get("custom_params") or {}
            if isinstance(own, dict):
                params["custom_params"] = own | {SCRIPT_FIELD: json.dumps(script)}
    async with contextlib.aclosing(generate(self, obj, request)) as outputs:
        async for output in outputs:
            yield output


@hooks.around("TokenizerManager._handle_batch_output", MANAGER)
async def _paced(handle: Any, self: Any, outputs: Any) -> None:
    states = {rid: self.rid_to_state.get(rid) for rid in outputs.rids}
    # A stream whose parser raised is never read again, and must not hold up every step.
    read = [r for r, s in states.items() if s and getattr(s.obj, "stream", 0) and not s.out_list]
    await handle(self, outputs)
    await pacing.until_taken(lambda: any(_is_busy(self.rid_to_state.get(rid)) for rid in read))


def _is_busy(state: Any) -> bool:
    """An output shares its token list with the next, so its reader must be quite done with it."""
    if state is None or state.finished or getattr(state, "abort_sent", False):
        return False
    return all(waiter.done() for waiter in state.event._waiters)


@hooks.replace("_freeze_gc_after_server_warmup", "sglang.srt.entrypoints.http_server")
def _freeze_nothing(*unused: Any) -> None:
    """The launcher has done that. With no warm-up, this request would race the server's start."""
