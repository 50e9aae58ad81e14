"""The folder that a scripted engine serves: a configuration, a tokenizer and no weights."""

from pathlib import Path
from typing import Any

from enginegate.files import PACKAGE, build_once, bundled, cache, digest, digest_files
from enginegate.formats import Format
from enginegate.formats.folder import write_json
from enginegate.formats.template import chat_template

LLAMA: dict[str, Any] = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 64,
    "intermediate_size": 64,
    "num_hidden_layers": 4,
    "num_attention_heads": 1,
    "num_key_value_heads": 1,
    "max_position_embeddings": 262_144,
    "torch_dtype": "bfloat16",
}


def own_model(format: Format) -> Path:
    def build(folder: Path) -> None:
        tokens = format.write_tokenizer(folder)
        stops = [tokens.marker_ids[stop] for stop in (format.turns.stop, *format.endings)]
        ids = {"vocab_size": tokens.size, "eos_token_id": stops[0], "bos_token_id": None}
        write_json(folder / "config.json", LLAMA | ids | format.config)
        write_json(folder / "generation_config.json", {"eos_token_id": stops})
        if format.tokenizer_mode is None:
            (folder / "chat_template.jinja").write_text(template, encoding="utf-8")

    template = chat_template(format)
    recipe = [*(PACKAGE / "formats").glob("*.py"), bundled("fixtures") / "tokenizer-pieces.json"]
    key = digest(repr(format), template, LLAMA, digest_files([*recipe, Path(__file__)]))
    return build_once(cache("models", f"{format.name}-{key}"), build)
