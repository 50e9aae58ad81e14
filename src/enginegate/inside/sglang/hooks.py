"""Our hooks, in SGLang's own registry."""

from collections.abc import Callable
from typing import Any, TypeVar

from sglang.srt.plugins.hook_registry import HookRegistry, HookType

from ..compat import find
from ..trace import own_fault

F = TypeVar("F", bound=Callable[..., Any])
_targets: list[str] = []


def hook(kind: Any, name: str, *modules: str) -> Callable[[F], F]:
    """Hook a function, a class or a `Class.method`, from the first of the modules that has it."""
    owner, dot, method = name.partition(".")
    found = find(owner, *modules)
    target = f"{found.__module__}.{found.__name__}{dot}{method}"

    def register(function: F) -> F:
        stands_in = kind == HookType.REPLACE and not isinstance(function, type)
        HookRegistry.register(target, own_fault(function) if stands_in else function, kind)
        _targets.append(target)
        return function

    return register


def around(name: str, *modules: str) -> Callable[[F], F]:
    return hook(HookType.AROUND, name, *modules)


def replace(name: str, *modules: str) -> Callable[[F], F]:
    return hook(HookType.REPLACE, name, *modules)


def apply() -> None:
    """SGLang only logs a hook that it cannot apply, and would start without it."""
    HookRegistry.apply_hooks()
    if lost := [target for target in _targets if target not in HookRegistry._patched]:
        raise RuntimeError(f"enginegate does not fit this engine: it cannot hook {lost[0]}")
