"""Make streamed deltas the same on every run.

vLLM merges the outputs of two steps when its API server has not yet taken the first. A GPU is
slow enough that this is rare; the scripted model is not, and what a streaming parser is given
would depend on the machine's load. So each step waits until the one before it has been taken.
Only timing changes. Deltas of several tokens are tested on purpose, by drafts and by
`--stream-interval`.
"""

import asyncio
import time
import weakref
from typing import Any

from . import compat

PATIENCE_SECONDS = 2.0


def install() -> None:
    collector = compat.find("RequestOutputCollector", "vllm.v1.engine.output_processor")
    client = compat.find("AsyncMPClient", "vllm.v1.engine.core_client")
    put, get_output = collector.put, client.get_output_async
    filled: weakref.WeakSet[Any] = weakref.WeakSet()

    def put_and_remember(self: Any, output: Any) -> None:
        # A stream whose parser raised is never read again, and must not hold up every step.
        was_empty = self.output is None
        put(self, output)
        if was_empty and not getattr(output, "finished", True):
            filled.add(self)

    async def get_output_once_drained(self: Any) -> Any:
        outputs = await get_output(self)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while any(each.output is not None for each in filled) and time.monotonic() < deadline:
            await asyncio.sleep(0)
        filled.clear()
        return outputs

    collector.put = put_and_remember
    client.get_output_async = get_output_once_drained
