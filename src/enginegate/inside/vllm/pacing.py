"""Make each of vLLM's steps wait until its streams have taken the step before."""

import weakref
from typing import Any

from ..pacing import until_taken
from . import compat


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
        await until_taken(lambda: any(each.output is not None for each in filled))
        filled.clear()
        return outputs

    collector.put = put_and_remember
    client.get_output_async = get_output_once_drained
