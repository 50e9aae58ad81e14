"""An out-of-tree vLLM platform whose only device is our own worker."""

import os
from typing import Any

from vllm.platforms.interface import Platform, PlatformEnum

from .. import WEIGHTS_VARIABLE

BLOCK_SIZE = 16


class ScriptedPlatform(Platform):
    # vLLM's own CPU platform turns async scheduling off, which a GPU server has on.
    _enum = PlatformEnum.OOT
    device_name = "cpu"
    device_type = "cpu"
    dispatch_key = "CPU"
    dist_backend = "gloo"

    @classmethod
    def get_device_name(cls, device_id: int = 0) -> str:
        return "scripted"

    @classmethod
    def is_pin_memory_available(cls) -> bool:
        return False

    @classmethod
    def import_kernels(cls) -> None:
        """No compiled kernel is ever loaded."""

    @classmethod
    def update_block_size_for_backend(cls, vllm_config: Any) -> None:
        """There is no attention backend to ask."""

    @classmethod
    def check_and_update_config(cls, vllm_config: Any) -> None:
        real = os.environ.get(WEIGHTS_VARIABLE)
        worker = "weights.WeightsWorker" if real else "scripted.ScriptedWorker"
        vllm_config.parallel_config.worker_cls = f"{__package__}.{worker}"
        vllm_config.cache_config.block_size = BLOCK_SIZE
