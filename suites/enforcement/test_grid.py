"""Silent-disable detection: is the constraint that a request used to get still there?"""

from collections.abc import Iterator

from enginegate.checks import Context
from enginegate.checks.grid.cases import square_cases
from enginegate.checks.grid.check import GridCheck
from enginegate.model import squares
from enginegate.model.cases import Case, Server


class Grid(GridCheck):
    """tool_choice x strict x streaming: what the mask refuses of a model that goes wrong.

    A square is `none`, `envelope` (the markup and the tool's name are forced) or `arguments`
    (so is the schema). It fails if it is below what the API promises, and regresses if the
    candidate admits anything that the baseline refused.
    """

    suite = "enforcement"
    name = "grid"

    def cases(self, context: Context) -> Iterator[Case]:
        for reasoning in context.reasoning_modes:
            server = Server(reasoning=reasoning)
            # Streaming and reasoning decide whether a tag applies, and seldom what it says.
            plainest = context.thorough or server == context.server
            for square in squares.SQUARES:
                streamed = context.thorough or square.strict == "true"
                for stream in (False, True) if streamed else (False,):
                    telling = stream or square.tool_choice == "none" or not plainest
                    every_way = context.full or not telling
                    yield from square_cases(
                        square,
                        context.format,
                        reasoning=reasoning,
                        ways=squares.WAYS if every_way else squares.TELLING_WAYS,
                        server=server,
                        stream=stream,
                    )


test_grid = Grid()
