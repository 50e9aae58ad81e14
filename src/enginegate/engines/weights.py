"""Real weights for the `cpu` model."""

import dataclasses
import functools
from pathlib import Path

from enginegate.engines import tokenizer
from enginegate.formats import Format
from enginegate.formats.template import chat_template
from enginegate.util.files import cache, write_atomically
from enginegate.util.hashing import digest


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
    if format.tokenizer_mode or any(b"tools" in path.read_bytes() for path in own):
        return None
    # A model not trained on tools cannot use reasoning markup either, and would copy call ids.
    text = chat_template(dataclasses.replace(format, thinking=None), show_ids=False)
    path = cache("models", f"template-{digest(text)}.jinja")
    if not path.exists():
        write_atomically(path, text)
    return str(path)
