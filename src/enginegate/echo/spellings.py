"""A case's wants as tokens, in the groups in which they are tried.

A script holds one or two spellings, of different lengths, so that the count of generated tokens
tells which was said. If neither was, the request is sent again with the next group.
"""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from enginegate.echo import vocabulary
from enginegate.formats import Format
from enginegate.formats.base import DoubtfulGap, Gap
from enginegate.model.cases import Case, Want


class EchoSpelling(NamedTuple):
    want: int
    text: str
    tokens: tuple[int, ...]
    """They end with the stop token."""


Group = tuple[EchoSpelling, ...]
# Which of a spelling's optional whitespace is kept: its first piece, and the others.
KEPT_GAPS = ((True, True), (False, False), (False, True), (True, False))
Spell = Callable[[Format, Want, Any], list[list[str]]]


def _of_the_format(format: Format, want: Want, tool_choice: Any) -> list[list[str]]:
    return format.spellings(want, tool_choice)


def groups(case: Case, format: Format, thinks: bool, spell: Spell = _of_the_format) -> list[Group]:
    """Return the groups, best first. The wants of a group are written in the same style."""
    choice = case.request.get("tool_choice")
    # In reasoning that is still open, no mask would stop a call that is written as plain JSON.
    ways = [
        spell(format, want, choice)[: None if want.close_reasoning else 1]
        for want in case.wants_when(thinks=thinks)
    ]
    found: list[Group] = []
    for way, kept in itertools.product(range(max(map(len, ways), default=0)), KEPT_GAPS):
        texts: dict[str, int] = {}
        for want, own in enumerate(ways):
            texts.setdefault(_joined(own[min(way, len(own) - 1)], kept), want)
        listed = list(texts.items())
        for start in range(0, len(listed), 2):
            found += _tokenised(listed[start : start + 2], case, format)
    if any(map(_part_at_whitespace, found)):
        found = sorted(((each,) for group in found for each in group), key=lambda g: g[0].want)
    return list(dict.fromkeys(found))


def usual(case: Case, format: Format, thinks: bool) -> Group:
    """Return the first spelling of each want, whether or not a reply could tell them apart."""
    choice = case.request.get("tool_choice")
    texts = [
        (_joined(format.spellings(want, choice)[0], KEPT_GAPS[0]), number)
        for number, want in enumerate(case.wants_when(thinks=thinks))
    ]
    return tuple(itertools.chain(*_tokenised(texts, case, format)))


def _part_at_whitespace(group: Group) -> bool:
    """If the mask refuses only that, the first want must be tried without it before the second."""
    shared = shared_length([each.text for each in group])
    return len(group) > 1 and group[0].text[shared : shared + 1].isspace()


def shared_length(sequences: Sequence[Sequence[object]]) -> int:
    """How many items all the sequences start with."""
    columns = zip(*sequences, strict=False)
    return sum(1 for _ in itertools.takewhile(lambda items: len(set(items)) == 1, columns))


def _joined(parts: Sequence[str], kept: tuple[bool, bool]) -> str:
    keeps = itertools.chain(kept[:1], itertools.repeat(kept[1]))
    said = (part for part in parts if part and type(part) is not DoubtfulGap)
    return "".join(part for part in said if type(part) is not Gap or next(keeps))


def _tokenised(texts: list[tuple[str, int]], case: Case, format: Format) -> Iterator[Group]:
    own = vocabulary.of(format)
    encoded = [text.encode(errors="surrogatepass") for text, _ in texts]
    stop = own.stop if case.stop_token is None else case.stop_token
    # An n-gram drafter drafts from the prompt, whose tokens are single bytes.
    longest = 1 if case.drafts or case.about.like_drafted else case.token_bytes
    tokens = [[*own.tokens(each, longest, [shared_length(encoded)]), stop] for each in encoded]
    if len(tokens) == 2 and len(tokens[0]) == len(tokens[1]):
        tokens[1] = own.with_a_split(tokens[1], shared_length(tokens)) or tokens[1]
    group = tuple(
        EchoSpelling(want, text, tuple(each))
        for (text, want), each in zip(texts, tokens, strict=True)
    )
    if len({len(each) for each in tokens}) == len(tokens):
        yield group
    else:
        yield from ((each,) for each in group)
