"""The scripted model in SGLang, which finds it as an out-of-tree platform and model package."""


def platform_plugin() -> str:
    """The `sglang.srt.platforms` entry point."""
    return f"{__name__}.platform.ScriptedCpu"
