"""The containers that production-stack's Helm chart makes of its values."""

from collections.abc import Iterator
from typing import Any

from enginegate.adapters.base import ChartContainer
from enginegate.parsing.config_model import as_list

SWITCHES = {"enableLoRA": "--enable-lora", "enableTool": "--enable-auto-tool-choice"}
VALUES = {
    "maxModelLen": "--max-model-len",
    "dtype": "--dtype",
    "tensorParallelSize": "--tensor-parallel-size",
    "maxNumSeqs": "--max-num-seqs",
    "gpuMemoryUtilization": "--gpu-memory-utilization",
    "maxLoras": "--max-loras",
    "runner": "--runner",
    "convert": "--convert",
}


def containers(values: Any) -> Iterator[ChartContainer]:
    engine = values.get("servingEngineSpec") if isinstance(values, dict) else None
    if not isinstance(engine, dict):
        return
    for number, spec in enumerate(as_list(engine.get("modelSpec"))):
        if isinstance(spec, dict) and spec.get("enabled") is not False:
            template = spec.get("chatTemplateConfigMap")
            yield ChartContainer(
                place=("servingEngineSpec", "modelSpec", number),
                container=spec | {"command": ["vllm", "serve"], "args": list(_args(spec))},
                env=engine.get("configs"),
                files={f"/templates/{spec.get('chatTemplate')}": template} if template else {},
            )


def _args(spec: dict[str, Any]) -> Iterator[Any]:
    yield spec.get("modelURL", "MODEL")
    yield from (flag for key, flag in SWITCHES.items() if spec.get(key))
    if spec.get("toolCallParser"):
        yield from ("--tool-call-parser", spec["toolCallParser"])
    if isinstance(config := spec.get("vllmConfig"), dict) and config:
        if "enableChunkedPrefill" in config:
            yield f"--{'no-' * (not config['enableChunkedPrefill'])}enable-chunked-prefill"
        yield f"--{'no-' * (not config.get('enablePrefixCaching'))}enable-prefix-caching"
        yield from (w for key, flag in VALUES.items() if key in config for w in (flag, config[key]))
        yield from as_list(config.get("extraArgs"))
    if spec.get("chatTemplate"):
        yield from ("--chat-template", f"/templates/{spec['chatTemplate']}")
