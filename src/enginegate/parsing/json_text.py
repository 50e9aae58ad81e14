"""JSON values from a file: one on each line, one after another, or in one array."""

import gzip
import io
import itertools
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from enginegate.parsing.document import DEEPEST
from enginegate.parsing.text import MOST_BYTES, encoding_of
from enginegate.util.errors import UsageError

_COMMENT = re.compile(r"(?m)^[ \t]*(#|//).*$")
_BETWEEN = re.compile(r"[\s\ufeff]*")
_BETWEEN_ITEMS = re.compile(r"\s*,?\s*")
_NOT_DECODED = re.compile("[\udc80-\udcff]")


class Value(NamedTuple):
    where: str
    number: int
    """The value's line in JSON Lines, and otherwise its position among the values, from 1."""
    data: Any
    fault: str | None = None


def _no_constants(word: str) -> None:
    raise json.JSONDecodeError(f"{word} is not a JSON value", word, 0)


_DECODER = json.JSONDecoder(parse_constant=_no_constants)


def too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(DEEPEST + 1):
        parts = (each.values() if type(each) is dict else each for each in level)
        if not (level := [each for part in parts for each in part if type(each) in (dict, list)]):
            return False
    return True


def _lines(path: Path) -> Iterator[tuple[int, str]]:
    number = 0
    try:
        with path.open("rb") as file:
            raw = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            encoding = encoding_of(raw.peek(2)[:2])
            errors = "surrogateescape" if encoding == "utf-8-sig" else "strict"
            text = io.TextIOWrapper(raw, encoding, errors)
            while line := text.readline(MOST_BYTES + 1):
                number += 1
                if len(line) > MOST_BYTES:
                    raise UsageError(f"{path}:{number}: is over {MOST_BYTES >> 20} MiB. Split it.")
                yield number, line
    except (EOFError, zlib.error, gzip.BadGzipFile, UnicodeError):
        cure = "Copy the file again."
        raise UsageError(f"{path}:{number + 1}: the file is cut off or damaged. {cure}") from None
    except OSError as error:
        raise UsageError(f"{path}: cannot be read: {error.strerror}.") from None


def _explain(error: json.JSONDecodeError) -> str:
    cure = "Give one JSON value, or one on each line."
    if error.doc[error.pos : error.pos + 1] == "`":
        cure = "Remove the Markdown fence."
    elif error.doc[error.pos : error.pos + 1] in ("\xa0", "\u201c", "\u201d", "'"):
        cure = "JSON takes only plain spaces and straight double quotes."
    return f"not valid JSON: {error.msg.removesuffix(' at')}. {cure}"


def _line(path: Path, number: int, line: str) -> Value:
    where = f"{path}:{number}"
    if not line.isascii() and _NOT_DECODED.search(line):
        return Value(where, number, None, "is not UTF-8 text. Save the file as UTF-8.")
    try:
        data = _DECODER.decode(line.lstrip("\ufeff"))
        if not (isinstance(data, dict | list) and too_deep(data)):
            return Value(where, number, data)
    except json.JSONDecodeError as error:
        return Value(where, number, None, _explain(error))
    except ValueError:
        return Value(where, number, None, "holds a number that is too long. Shorten it.")
    except RecursionError:
        pass
    return Value(where, number, None, f"is nested more than {DEEPEST} levels deep.")


def stream(path: Path) -> Iterator[Value]:
    """Yield the JSON values of a file, which may be gzipped.

    A JSON Lines file may be any size, and a bad line yields a value with `fault` set.
    """
    lines = _lines(path)
    said = (each for each in lines if each[1].strip() and not _COMMENT.match(each[1]))
    first = next(said, None)
    if first is None:
        return
    if first[1].lstrip()[0] != "[" and first[1].strip() != "{":
        yield from (_line(path, *each) for each in itertools.chain([first], said))
        return
    text = io.StringIO()
    text.write("\n" * (first[0] - 1) + first[1])
    for _, line in lines:
        if text.write(line) and text.tell() > MOST_BYTES:
            raise UsageError(f"{path}: is over {MOST_BYTES >> 20} MiB. Save it as JSON Lines.")
    yield from in_text(path, text.getvalue())


def looks_like_json(text: str) -> bool:
    return _COMMENT.sub("", text).lstrip()[:1] in "{[`"


def in_text(path: Path, text: str) -> Iterator[Value]:
    """Yield each top-level JSON value in `text`. For a top-level array, yield its items."""
    if found := _NOT_DECODED.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise UsageError(f"{path}:{line}: is not UTF-8 text. Save the file as UTF-8.")
    text = _COMMENT.sub("", text)
    position, counted, line, number, in_array = 0, 0, 1, 0, False
    while gap := (_BETWEEN_ITEMS if in_array else _BETWEEN).match(text, position):
        start = gap.end()
        line, counted = line + text.count("\n", counted, start), start
        if start == len(text):
            break
        if text[start] == "[]"[in_array]:
            position, in_array = start + 1, not in_array
            continue
        try:
            data, position = _DECODER.raw_decode(text, start)
            if isinstance(data, dict | list) and too_deep(data):
                raise RecursionError
        except json.JSONDecodeError as error:
            place = f"{error.lineno}:{error.colno}" if error.doc is text else line
            raise UsageError(f"{path}:{place}: {_explain(error)}") from None
        except (RecursionError, ValueError):
            raise UsageError(
                f"{path}:{line}: is nested more than {DEEPEST} levels deep, or holds a huge number."
            ) from None
        number += 1
        yield Value(f"{path}:{line}" + f": item {number}" * in_array, number, data)
    if in_array:
        raise UsageError(f"{path}:{line}: the array is not closed. Is the file cut off?")
