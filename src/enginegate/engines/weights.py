"""Real weights for the `cpu` model."""

import functools
from pathlib import Path

from enginegate.engines.model_folder import own_model
from enginegate.formats import Format
from enginegate.inputs import tokenizer


@functools.cache
def fetch(weights: str) -> Path:
    if Path(weights).is_absolute():
        return Path(weights)
    return tokenizer.download(
        weights, [*tokenizer.WANTED, "*.safetensors", "*.safetensors.index.json"]
    )


def template_with_tools(folder: Path, format: Format) -> str | None:
    """Our template for the format, if the model's own would not show it the tools."""
    own = [*folder.glob("chat_template*"), *folder.glob("tokenizer_config.json")]
    ours = own_model(format) / "chat_template.jinja"
    knows_tools = any(b"tools" in path.read_bytes() for path in own)
    return None if knows_tools or not ours.exists() else str(ours)
