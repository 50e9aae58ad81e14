"""Where a script stands in the prompt.

Each attention head starts to read a fixed distance before the first generated token. So a script
is placed by its distance from the end of the prompt, which has the template's tail after it.
"""

from collections.abc import Sequence

from enginegate.echo.vocabulary import EchoVocabulary

DISTANCES = (160, 320, 640, 1280)
RULER_LENGTH = 64
"""A tail must be shorter than this."""
USUAL_TAIL = 32
# It makes sure that there is a tail, which is what turns off the heads that are not in use.
END = "."


def distances(lengths: Sequence[int], tail: int, nearest: int = 0) -> list[int] | None:
    """Choose the nearest head with room for each spelling, or return None if one has none."""
    chosen = [0]
    for length in lengths:
        roomy = [each for each in DISTANCES if each >= max(nearest, chosen[-1] + length + tail)]
        if not roomy:
            return None
        chosen.append(roomy[0])
    return chosen[1:]


def script(
    spellings: Sequence[Sequence[int]], tail: int, vocabulary: EchoVocabulary, nearest: int = 0
) -> str | None:
    """Write one or two spellings, best first. `tail` is the number of tokens after the letters."""
    if (starts := distances(list(map(len, spellings)), tail, nearest)) is None:
        return None
    ids = [vocabulary.ending] * (starts[-1] - tail)
    for choice, (tokens, distance) in enumerate(zip(spellings, starts, strict=True)):
        at = starts[-1] - distance
        ids[at : at + len(tokens)] = (vocabulary.naming(token, choice) for token in tokens)
        if at:  # the head compares these with the tail
            ids[at - tail : at] = [vocabulary.blank] * tail
    return vocabulary.letters(ids) + END


def ruler(vocabulary: EchoVocabulary) -> str:
    """A script under which the reply has `RULER_LENGTH` letters, less one for each of the tail."""
    ids = vocabulary.ruler * (RULER_LENGTH // 2) + [vocabulary.naming(vocabulary.stop, 0)]
    return vocabulary.letters(ids + [vocabulary.blank] * (DISTANCES[0] - len(ids))) + END
