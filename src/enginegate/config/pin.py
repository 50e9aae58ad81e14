"""The vLLM release that a file pins."""

import re

from enginegate.util.errors import UsageError

_VERSION = r"""["']?v?(\d+\.\d+(?:\.\d+)?(?:[a-z+][\w.+]*|\.[a-z][\w.+]*)?)(?![.*\d])"""
_IMAGE = r"vllm/vllm-openai[\w-]*"
_NEXT_LINES = r".*\n(?:[ \t]+\w+:[ \t]*\S.*\n){0,3}?[ \t]+"
_PINS = (
    rf"(?<![\w.-])vllm(?:\[[^\]]*\])?\s*===?\s*{_VERSION}",  # requirements, pyproject.toml
    rf"^vllm = (?:{{.*version = )?{_VERSION}",  # Poetry
    rf"{_IMAGE}:{_VERSION}",  # a Dockerfile, Compose or Kubernetes
    rf"{_IMAGE}(?![:\w-]){_NEXT_LINES}tag:\s*{_VERSION}",  # Helm values
    rf"\btag:\s*{_VERSION}{_NEXT_LINES}repository:.*{_IMAGE}",
    rf"""name = "vllm"\s+version = {_VERSION}""",  # uv.lock, poetry.lock
    rf"VLLM_VERSION[\"']?\s*[:=]\s*{_VERSION}",
    rf"^baseline:\s*{_VERSION}",  # a matrix
)
# Beside such an image, a VLLM_VERSION says nothing about what runs.
_FLOATING = re.compile(
    rf"""{_IMAGE}(?::(?!v?\d+\.\d|[$"'{{])[\w.-]+|@sha256:\w+)"""
    rf"""|(?:(?<=FROM )|(?<=image: )){_IMAGE}(?![:\w-])(?!{_NEXT_LINES}tag:)"""
)


def pinned(text: str, name: str) -> str:
    """`name` is for messages."""
    code = re.sub(r"(?m)(^|\s)#.*", r"\1", text)
    found = {
        match[1]: code.count("\n", 0, match.start(1)) + 1
        for pin in _PINS
        for match in re.finditer(pin, code, re.IGNORECASE | re.MULTILINE)
    }
    if baseline := re.search(_PINS[-1], code, re.MULTILINE):
        return baseline[1]  # a matrix names other releases too
    if floating := _FLOATING.search(code):
        line = code.count("\n", 0, floating.start()) + 1
        raise UsageError(
            f"{name}:{line}: pins no release of vLLM, since {floating[0]} can be any. "
            "Use a tag such as vllm/vllm-openai:v0.31.0."
        )
    if not found:
        raise UsageError(
            f"{name}: pins no release of vLLM. Give the file that has vllm==X, "
            "vllm/vllm-openai:vX or VLLM_VERSION=X."
        )
    if len(found) > 1:
        listed = " and ".join(f"{version} (line {line})" for version, line in found.items())
        raise UsageError(f"{name}: pins {listed}. Give a file that pins one release.")
    return next(iter(found))
