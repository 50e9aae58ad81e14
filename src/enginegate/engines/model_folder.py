"""The folder that a scripted engine serves: a configuration, a tokenizer and no weights."""

import functools
import json
import shutil
from pathlib import Path
from typing import Any

from enginegate.engines import tokenizer
from enginegate.formats import Format
from enginegate.formats.folder import with_bos, write_json
from enginegate.formats.template import chat_template
from enginegate.model.cases import Json
from enginegate.model.cell import Model
from enginegate.parsing.config_model import as_list
from enginegate.util.errors import CouldNotRun
from enginegate.util.files import (
    PACKAGE,
    build_once,
    bundled,
    cache,
    digest_files,
    write_atomically,
)
from enginegate.util.hashing import digest

STOPS = "eos_token_id"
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


@functools.cache
def _own_code() -> str:
    pieces = bundled("fixtures") / "tokenizer-pieces.json"
    return digest_files([*(PACKAGE / "formats").glob("*.py"), pieces, Path(__file__)])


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
    key = digest(repr(format), template, _own_code())
    return build_once(cache("models", f"{format.name}-{key}"), build)


def users_model(model: Model, format: Format) -> Path:
    """Build a model folder from the user's tokenizer and template, with a minimal config.

    Of the user's config it keeps what the request path reads: the vocabulary's size, the stop
    tokens and the model type. The last is passed as an override, by `real_model_type`.
    """
    assert model.tokenizer
    source = Path(model.tokenizer)
    files = tokenizer.files(source, with_code=model.trust_remote_code)

    def build(folder: Path) -> None:
        for file in files:
            (copy := folder / file.relative_to(source)).parent.mkdir(exist_ok=True)
            shutil.copyfile(file, copy)
        real = _read(source / "config.json")
        real |= real.get("text_config") or {}
        ids = {key: real.get(key) for key in ("eos_token_id", "bos_token_id")}
        size = max(real.get("vocab_size", 0), _tokenizer_size(source))
        write_json(folder / "config.json", LLAMA | ids | {"vocab_size": size} | format.config)

    key = digest(digest_files(files), format.config, _own_code())
    return build_once(cache("models", f"{format.name}-users-{key}"), build)


def adjusted(model: Path, generation_config: Json, *, adds_bos: bool) -> Path:
    """Copy a model folder, with more keys in its generation config or a token before each text."""

    def build(folder: Path) -> None:
        shutil.copytree(model, folder, dirs_exist_ok=True)
        path = folder / "generation_config.json"
        own = _read(path)
        merged = own | generation_config
        if own.get(STOPS) is not None and STOPS in generation_config:
            merged[STOPS] = [*as_list(own[STOPS]), *as_list(generation_config[STOPS])]
        write_json(path, merged)
        if adds_bos and (path := folder / "tokenizer.json").exists():
            write_json(path, with_bos(_read(path)))

    return build_once(cache("models", f"{model.name}-{digest(generation_config, adds_bos)}"), build)


def template_file(template: str, suffix: str) -> str:
    """Return a file with this suffix, for a template that is given as its text or as any path."""
    is_text = "{" in template
    if not is_text and (template.endswith(suffix) or not Path(template).is_file()):
        return template
    data = template.encode() if is_text else Path(template).read_bytes()
    write_atomically(path := cache("models") / f"template-{digest(data.hex())}{suffix}", data)
    return str(path)


def real_model_type(model: Model) -> str | None:
    kind = (
        _read(Path(model.tokenizer) / "config.json").get("model_type") if model.tokenizer else None
    )
    return kind if kind != LLAMA["model_type"] else None


def drafter(model: Path, extra_config: Json) -> Path:
    config = LLAMA | {"vocab_size": _read(model / "config.json")["vocab_size"]} | extra_config
    return build_once(
        cache("models", f"drafter-{digest(config)}"),
        lambda folder: write_json(folder / "config.json", config),
    )


def _read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except (ValueError, TypeError) as error:
        raise CouldNotRun(f"{path}: is not a JSON object: {error}") from None


def _tokenizer_size(folder: Path) -> int:
    fast = _read(folder / "tokenizer.json")
    added = _read(folder / "tokenizer_config.json").get("added_tokens_decoder", {})
    return max(
        len(fast.get("model", {}).get("vocab", ())),
        _read(folder / "tekken.json").get("config", {}).get("default_vocab_size", 0),
        *(token["id"] + 1 for token in fast.get("added_tokens", ())),
        *(int(token) + 1 for token in added),
    )
