"""Sharing few cores among the processes that each token passes through."""

import contextlib
import os


def use_batch_scheduling() -> None:
    """Use SCHED_BATCH, so that this thread and its children do not preempt others on waking.

    Each token wakes three processes. On few cores they then take one token at a time, where
    they could take a batch.
    """
    with contextlib.suppress(OSError, AttributeError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
