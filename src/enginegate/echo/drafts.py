"""Text for the prompt, from which an engine's n-gram drafter drafts what a case asks for."""

from enginegate.echo import vocabulary
from enginegate.echo.spellings import Group
from enginegate.formats import Format
from enginegate.model.cases import Drafts

# A drafter needs a few right tokens to find its place again.
EVERY = 11
SUBSTITUTES = {"wrong": ord("z"), "forbidden": 1}


def source(group: Group, plan: Drafts, format: Format, thinks: bool) -> str:
    own, texts = vocabulary.of(format), []
    for spelling in group:
        tokens = list(spelling.tokens[plan.shift : None if plan.kind == "overrun" else -1])
        if plan.kind in SUBSTITUTES:
            for at in range(EVERY // 2 + plan.position, len(tokens), EVERY):
                tokens[at] = SUBSTITUTES[plan.kind]
        texts.append(own.bytes_of(tokens).decode(errors="ignore"))
    # An engine looks in the prompt for the last marker, to tell whether the reasoning has ended.
    reopened = format.thinking.opening if format.thinking and thinks else ""
    return "|".join([*texts, reopened])
