"""Make streamed deltas the same on every run.

An engine merges the outputs of two steps when its API server has not yet taken the first. A GPU is
slow enough that this is rare; the scripted model is not, and what a streaming parser is given
would depend on the machine's load. So each step waits until the one before it has been taken.
Only timing changes. Deltas of several tokens are tested on purpose, by drafts and by
`--stream-interval`.
"""

import asyncio
import time
from collections.abc import Callable

PATIENCE_SECONDS = 2.0


async def until_taken(is_waiting: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while is_waiting() and time.monotonic() < deadline:
        await asyncio.sleep(0)
