"""Text for display, with user and server text escaped for terminals and CI logs."""

import re
from collections.abc import Iterable

_UNSAFE = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# A GitHub runner obeys `::` at the start of a line, even an indented one, and `##[` anywhere.
_COMMAND = re.compile(r"^(\s*)::")


def one_line(text: str, width: int | None = None) -> str:
    """Escape control characters, line breaks and CI runner commands, and cut to `width`."""
    safe = _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)
    safe = _COMMAND.sub(r"\1\\::", safe.replace("##[", "##\\["))
    return safe if width is None or len(safe) <= width else safe[: width - 3] + "..."


def printable(text: str) -> str:
    """Escape text as `one_line` does, but keep its line breaks."""
    return "\n".join(map(one_line, text.split("\n")))


def listed(words: Iterable[str], joint: str = "and") -> str:
    *most, last = words
    return f"{', '.join(most)} {joint} {last}" if most else last
