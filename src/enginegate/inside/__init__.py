"""Code that runs in the engine's interpreter, where it is named `enginegate_inside`.

It imports nothing else of enginegate, and only it may import vllm, xgrammar or torch.
"""

WEIGHTS_VARIABLE = "ENGINEGATE_REAL_WEIGHTS"


def platform_plugin() -> str:
    """The `vllm.platform_plugins` entry point."""
    return f"{__name__}.platform.ScriptedPlatform"
