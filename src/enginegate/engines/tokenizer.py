"""A model's real tokenizer, config and chat template, from a folder or the hub. Never weights."""

import re
from pathlib import Path

from enginegate.util import progress
from enginegate.util.errors import CouldNotRun, UsageError
from enginegate.util.files import user_path
from enginegate.util.secrets import scrub

WANTED = (
    *("config.json", "generation_config.json", "tokenizer*", "special_tokens_map.json"),
    *("added_tokens.json", "vocab.*", "merges.txt", "chat_template*", "tekken.json"),
    *("*.model", "*.tiktoken", "additional_chat_templates/*.jinja"),
)
CODE = "*.py"


def files(folder: Path, *, with_code: bool) -> list[Path]:
    patterns = (*WANTED, CODE) if with_code else WANTED
    found = {path for pattern in patterns for path in folder.glob(pattern)}
    return sorted(path for path in found if path.is_file() and (with_code or path.suffix != ".py"))


def resolve(written: str, base: Path, *, with_code: bool) -> str:
    """Return the tokenizer's folder, downloading it first if `written` is a hub id."""
    folder = user_path(base, written)
    if not folder.is_dir():
        if not re.fullmatch(r"\w[\w.-]*/[\w.-]+", written):
            raise UsageError(f"{written}: is neither a folder nor a hub id such as Qwen/Qwen3-8B.")
        folder = download(written, [*WANTED, CODE] if with_code else list(WANTED))
    names = [path.name for path in files(folder, with_code=with_code)]
    if not any(re.match(r"tokenizer|tekken", name) for name in names):
        raise UsageError(
            f"{written}: holds no tokenizer.json, tokenizer_config.json or tekken.json."
        )
    return str(folder.absolute())


def download(repository: str, patterns: list[str]) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars  # type: ignore[attr-defined]

    try:
        with progress.step(f"fetching {repository}"), disable_progress_bars():
            return Path(snapshot_download(repository, allow_patterns=patterns))
    except Exception as error:
        reason = scrub(str(error).strip().partition("\n")[0])
        raise CouldNotRun(
            f"{repository} is not a folder, and could not be downloaded from the hub: {reason} "
            "Check the name, and set HF_TOKEN if the model is gated."
        ) from None
