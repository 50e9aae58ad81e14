"""Running the garbage collector less often: a run's records are many, and have no cycles."""

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def less_frequent_gc() -> Iterator[None]:
    usual = gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
