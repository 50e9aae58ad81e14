"""Sets of squares, said in words."""

from collections import defaultdict
from collections.abc import Iterable

from enginegate.model.squares import SQUARES, STRICTS, Square
from enginegate.util.text import listed


def describe(squares: Iterable[Square], predicate: str) -> str:
    """Describe squares, as in "required and named calls with strict unset PREDICATE"."""
    chosen = set(squares)
    stricts_by_choices: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for strict in STRICTS:
        choices = tuple(s.tool_choice for s in SQUARES if s in chosen and s.strict == strict)
        if choices:
            stricts_by_choices[choices].append(strict)
    first, *others = (
        f"{listed(choices)} calls"
        + ("" if len(stricts) == len(STRICTS) else f" with strict {listed(stricts, 'or')}")
        for choices, stricts in stricts_by_choices.items()
    )
    return f"{first} {predicate}" + (f" (also {'; '.join(others)})" if others else "")
