"""The options that few inputs draw, each with the choices that lead to it."""

from collections.abc import Iterator

from . import declarations, fields
from .choices import YES, Choices

# Where each section of `fuzz.yaml` is chosen.
PATHS = {
    "rare-fields": "rare-field0",
    "mistakes": "mistake",
    "rare-tools": "rare-tool",
    "rare-parts": "user-text.rare-part",
    "rare-turns": "rare-turn",
}
FREE_TEXT = dict.fromkeys(
    (
        *("call0", "call1", "call2", "call3", "unused-tool", "response-format", "text"),
        *("field0", "field1", "field2", "thinking-off"),
    ),
    "",
)
"""The choices to leave out for a plain reply in words."""


def each() -> Iterator[Choices]:
    for api in ("chat", "responses", "messages"):
        for own in _on(api):
            yield {"api": "" if api == "chat" else api, **own}


def _on(api: str) -> Iterator[Choices]:
    call = {"call0": YES}
    for section, path in PATHS.items():
        for name in fields.for_api(section, api):
            yield {path: name} | (call if section == "rare-tools" else {})
    for stream in ("", YES) if api == "chat" else ():
        yield FREE_TEXT | {"stop-token": YES, "stream": stream, "drafts": ""}
    for way in declarations.WAYS.get(api, ()):
        yield call | {"declared": way}
    for kind in declarations.KINDS if api == "responses" else ():
        for stream in ("", YES):
            yield call | {"call0.tool-kind": kind, "stream": stream}
        yield call | {"call0.tool-kind": kind, "tool_choice": "named"}
    if api == "responses":
        # A tool that is loaded late may belong to a namespace that the request already has.
        namespaced = call | {"call0.tool-kind": "namespaced"}
        yield namespaced | {"declared": "deferred"}
        for also in declarations.ALSO_LISTED:
            yield namespaced | {"declared": "searched", "also-listed": also}
