"""Reading text files in UTF-8 or UTF-16, with or without a BOM, with any line ending."""

import codecs
import sys
from pathlib import Path

from enginegate.util.errors import UsageError

MOST_BYTES = 64 << 20


def read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            raw = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}.") from None
    return decode(raw, path)


def text_if_present(path: Path) -> str | None:
    return read_text(path) if path.is_file() else None


def read_standard_input() -> str:
    return decode(sys.stdin.buffer.read(MOST_BYTES + 1), Path("standard input"))


def decode(raw: bytes, path: Path) -> str:
    if len(raw) > MOST_BYTES:
        raise UsageError(f"{path}: is larger than {MOST_BYTES >> 20} MiB. Split it.")
    encoding = encoding_of(raw)
    try:
        text = raw.decode(encoding)
    except UnicodeDecodeError as error:
        line = raw.count(b"\n", 0, error.start) + 1
        raise UsageError(f"{path}:{line}: is not UTF-8 text. Save the file as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def encoding_of(raw: bytes) -> str:
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if raw[1:2] == b"\0":
        return "utf-16-le"
    return "utf-16-be" if raw[:1] == b"\0" else "utf-8-sig"
