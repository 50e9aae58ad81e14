"""Writing the echo model: a Hugging Face folder, with a GGUF file and a Modelfile in it."""

import json
import re
from pathlib import Path
from typing import Any

import gguf
import numpy
from jinja2 import Environment, TemplateSyntaxError
from jinja2.ext import loopcontrols
from safetensors.numpy import save

from enginegate.echo import ollama, vocabulary, weights
from enginegate.echo.vocabulary import EchoVocabulary
from enginegate.formats import Format, folder
from enginegate.formats.template import chat_template
from enginegate.util.errors import UsageError

GGUF = "echo.gguf"
FILES = (
    *("config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json"),
    *("chat_template.jinja", "model.safetensors", GGUF, "Modelfile"),
)
# The draft model says the second of each pair in place of the first, so some drafts are wrong.
CONFUSED = {"e": "z", "c": "k"}
# transformers adds this tag to Jinja.
GENERATION_TAG = re.compile(r"\{%-?\s*(end)?generation\s*-?%\}")


def usable(template: str, path: Path) -> str:
    """Return a user's chat template, or raise if no engine could render a script with it."""
    try:
        Environment(extensions=[loopcontrols]).parse(GENERATION_TAG.sub("", template))
    except TemplateSyntaxError as error:
        where = f"{path}:{error.lineno}"
        raise UsageError(f"{where}: {error.message} Give a Jinja chat template.") from None
    if "messages" not in template or re.match(r'\s*\{\s*"', template):
        raise UsageError(
            f"{path}: is not a chat template. Give the Jinja text, in a file of its own."
        )
    return template


def write(target: Path, format: Format, template: str | None, *, drafter: bool = False) -> None:
    own = vocabulary.of(format)
    tensors = weights.tensors(own, format.closers)
    head = tensors["lm_head.weight"]
    for pair in (list(map(ord, each)) for each in CONFUSED.items() if drafter):
        head[pair] = head[pair[::-1]]
    halves = {name: each.astype(numpy.float16) for name, each in tensors.items()}
    template = chat_template(format, show_ids=False) if template is None else template

    folder.write_json(target / "config.json", _config(own))
    folder.write_json(target / "generation_config.json", {"eos_token_id": [own.stop]})
    names = _write_tokenizer(target, own, format.turns.stop)
    (target / "chat_template.jinja").write_text(template, encoding="utf-8")
    (target / "model.safetensors").write_bytes(save(halves, {"format": "pt"}))
    _write_gguf(target / GGUF, tensors, names, own, template)
    (target / "Modelfile").write_text(ollama.modelfile(format, GGUF), encoding="utf-8")


def _config(own: EchoVocabulary) -> dict[str, Any]:
    return {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "hidden_act": "silu",
        "hidden_size": weights.HIDDEN,
        "head_dim": weights.HEAD,
        "intermediate_size": weights.INTERMEDIATE,
        "num_hidden_layers": weights.LAYERS,
        "num_attention_heads": weights.HEADS,
        "num_key_value_heads": weights.HEADS,
        "max_position_embeddings": weights.CONTEXT,
        "rope_theta": weights.ROPE_THETA,
        "rms_norm_eps": weights.NORM_EPSILON,
        "tie_word_embeddings": False,
        "torch_dtype": "bfloat16",
        "vocab_size": own.size,
        "bos_token_id": None,
        "eos_token_id": own.stop,
    }


def _write_tokenizer(target: Path, own: EchoVocabulary, stop: str) -> list[str]:
    """Return each token's name, in the order of the ids."""
    letters = {own.letters([each]): each for each in range(own.count, own.size)}
    folder.write_vocabulary(target, own.pieces, own.markers | letters, own.special, stop)
    tokenizer = json.loads((target / "tokenizer.json").read_bytes())
    # A prompt is single bytes, so that an n-gram drafter finds in it just what the model says.
    tokenizer["model"]["ignore_merges"] = False
    folder.write_json(target / "tokenizer.json", tokenizer)
    return list(tokenizer["model"]["vocab"])


def _write_gguf(
    path: Path,
    tensors: dict[str, weights.Matrix],
    names: list[str],
    own: EchoVocabulary,
    template: str,
) -> None:
    def kind(token: int) -> int:
        if names[token] in own.special:
            return gguf.TokenType.CONTROL
        return gguf.TokenType.NORMAL if token < len(own.pieces) else gguf.TokenType.USER_DEFINED

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_name("echo")
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_context_length(weights.CONTEXT)
    writer.add_embedding_length(weights.HIDDEN)
    writer.add_feed_forward_length(weights.INTERMEDIATE)
    writer.add_block_count(weights.LAYERS)
    writer.add_head_count(weights.HEADS)
    writer.add_head_count_kv(weights.HEADS)
    writer.add_key_length(weights.HEAD)
    writer.add_value_length(weights.HEAD)
    writer.add_rope_dimension_count(weights.HEAD)
    writer.add_rope_freq_base(weights.ROPE_THETA)
    writer.add_layer_norm_rms_eps(weights.NORM_EPSILON)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(names)
    writer.add_token_types([kind(token) for token in range(own.size)])
    writer.add_token_merges([f"{names[0xFF]} {names[0xFF]}"])  # needs one; no UTF-8 has this byte
    writer.add_bos_token_id(own.stop)
    writer.add_eos_token_id(own.stop)
    writer.add_add_bos_token(False)
    writer.add_chat_template(template)

    renamed = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, weights.LAYERS)
    for name, tensor in tensors.items():
        if name.split(".")[-2] in ("q_proj", "k_proj"):
            # llama.cpp rotates neighbouring rows, and transformers the two halves of a head.
            halves = tensor.reshape(weights.HEADS, 2, -1, weights.HIDDEN)
            tensor = halves.swapaxes(1, 2).reshape(tensor.shape)
        writer.add_tensor(str(renamed.get_name(name, try_suffixes=(".weight",))), tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
