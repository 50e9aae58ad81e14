"""Our worker in vLLM, which finds it as an out-of-tree platform."""


def platform_plugin() -> str:
    """The `vllm.platform_plugins` entry point."""
    return f"{__name__}.platform.ScriptedPlatform"
