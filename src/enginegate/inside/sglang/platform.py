"""A CPU with none of SGLang's compiled kernels."""

from typing import Any

from sglang.srt.platforms.cpu import CpuDeviceMixin
from sglang.srt.platforms.device_mixin import PlatformEnum
from sglang.srt.platforms.interface import SRTPlatform

from ..compat import find


class ScriptedCpu(CpuDeviceMixin, SRTPlatform):
    # SGLang's own CPU platform imports kernels that its wheel does not have.
    _enum = PlatformEnum.OOT

    def get_default_attention_backend(self) -> str:
        return "torch_native"

    def get_default_speculative_draft_attention_backend(self, algorithm: str) -> str:
        return "torch_native"

    def supports_speculative_algorithm(self, algorithm: str) -> bool:
        return True

    def supports_speculative_draft_attention_backend(self, algorithm: str, backend: str) -> bool:
        return True

    def is_pin_memory_available(self, device: Any = None) -> bool:
        return False

    def empty_cache(self) -> None:
        """A collection takes a second, and there is no device memory to free."""

    def get_mha_kv_pool_cls(self) -> Any:
        return find("MHATokenToKVPool", "sglang.srt.mem_cache.memory_pool")

    def get_kv_pool_cls(self, *, kind: str) -> Any:
        return self.get_mha_kv_pool_cls() if kind == "mha" else None

    def get_paged_allocator_cls(self) -> Any:
        return find("PagedTokenToKVPoolAllocator", "sglang.srt.mem_cache.allocator")
