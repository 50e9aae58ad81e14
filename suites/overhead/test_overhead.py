"""What a grammar costs the engine in time."""

from collections.abc import Sequence

from enginegate.checks import Check, Context
from enginegate.model.results import Difference

QUICK_FORMATS = 2


class Overhead(Check):
    """Compiling, masking and streaming are timed, in turns with the baseline.

    It regresses where the whole interval of a ratio lies above `--slowdown`.
    """

    suite = "overhead"
    name = "overhead"
    timed = True

    def left_out(self, context: Context) -> str | None:
        if context.rank >= QUICK_FORMATS and not context.full:
            return f"--depth quick times the first {QUICK_FORMATS} formats."
        return None

    def headline(self, differences: Sequence[Difference]) -> str:
        more = f", and {len(differences) - 1} more timings" * (len(differences) > 1)
        return f"{differences[0].fault.title} at {differences[0].after.detail}{more}"


test_overhead = Overhead()
