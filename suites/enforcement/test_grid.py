"""Silent-disable detection: is the constraint that a request used to get still there?"""

import itertools
from collections.abc import Iterator, Sequence

from enginegate.checks import Context
from enginegate.model.cases import Case, Server
from enginegate.model.squares import SQUARES, Square

from .grading import EnforcementCheck
from .violations import LEVEL_VIOLATIONS, VIOLATIONS, square_cases


class Grid(EnforcementCheck):
    """Which invalid calls the mask refuses, for each tool_choice x strict x streaming.

    A square is `none`, `envelope` (the markup and the tool's name are forced) or `arguments`
    (so is the schema). It fails if it is below what the API promises, and regresses if the
    candidate admits anything that the baseline refused.
    """

    name = "grid"

    def cases(self, context: Context) -> Iterator[Case]:
        for reasoning, square, stream in itertools.product(
            context.reasoning_modes, SQUARES, (False, True)
        ):
            server = Server(reasoning=reasoning)
            if violations := _to_try(context, square, server, stream):
                fields = {"server": server, "stream": stream}
                yield from square_cases(
                    square, context.format, reasoning=reasoning, violations=violations, **fields
                )


def _to_try(context: Context, square: Square, server: Server, stream: bool) -> Sequence[str]:
    """Choose the violations. A quick run tries fewer with streaming or reasoning."""
    if context.full:
        return VIOLATIONS
    if stream and not (context.thorough or square.strict == "true"):
        return ()
    if stream or square.tool_choice == "none":
        return LEVEL_VIOLATIONS
    return VIOLATIONS if context.thorough or server == context.server else LEVEL_VIOLATIONS


test_grid = Grid()
