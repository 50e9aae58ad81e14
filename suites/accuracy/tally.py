"""The rows of one engine, added up. It keeps a byte for each row, and a few examples."""

import functools
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from enginegate.model.results import SERVER_FAULTS
from enginegate.model.squares import SQUARES, Square
from enginegate.model.traffic import Arm

from . import statistics
from .rows import Row
from .scoring import ENDED, GRID_CAUSES, OTHER_KEYWORD, Failure, Mark, Outcome, derailments, score

MOST_EXAMPLES = 3
TOKENS = ("prompt_tokens", "completion_tokens", "total_tokens")
TASK_LENGTHS = (10, 50, 300)
NO_MARK = Mark(0)


@dataclass(frozen=True)
class Rate:
    hits: int
    among: int
    interval: statistics.Interval

    @property
    def value(self) -> float:
        return self.hits / self.among

    def __str__(self) -> str:
        return "{} ({} to {})".format(*map(percent, (self.value, *self.interval)))


def percent(share: float) -> str:
    """Format a rate as a percentage, never rounding up to 100%."""
    return f"{min(share, 0.999) if share < 1 - 1e-9 else 1:.1%}"


@functools.lru_cache(maxsize=4096)
def _shared(marks: bytes) -> bytes:
    """Intern the marks, so that keys with equal marks share one object."""
    return marks


class Marks:
    """The marks of each key's rows. `in_order` lists the keys up to the first incomplete one."""

    def __init__(self, *, keep_ids: bool = False) -> None:
        self.by_key: dict[str, bytes] = {}
        self.ids: dict[str, set[str]] | None = defaultdict(set) if keep_ids else None
        """Each key's request ids. To save memory, kept only if an acceptance names cases."""
        self.in_order: list[str] = []
        self.planned = 0
        self._early: dict[int, str] = {}
        self._partial: dict[str, dict[tuple[int, int], int]] = {}

    def add(self, row: Row, marks: Mark) -> None:
        self.planned = row.places
        if self.ids is not None:
            self.ids[row.key].add(row.id)
        tries = self._partial.setdefault(row.key, {})
        tries[row.repeat, row.number] = marks
        self.by_key[row.key] = _shared(bytes(tries[each] for each in sorted(tries)))
        if len(tries) == row.tries:
            del self._partial[row.key]
            self._early[row.place] = row.key
        while len(self.in_order) in self._early:
            self.in_order.append(self._early.pop(len(self.in_order)))

    @property
    def complete(self) -> bool:
        return 0 < self.planned == len(self.in_order)

    def whole(self, key: str) -> bytes | None:
        return None if key in self._partial else self.by_key.get(key)


class Tally:
    def __init__(self, *, keep_ids: bool = False) -> None:
        self.marks = Marks(keep_ids=keep_ids)
        self.counts: Counter[str] = Counter()
        self.finishes: Counter[str] = Counter()
        self.causes: Counter[str] = Counter()
        self.by_tool: dict[str, Counter[str]] = defaultdict(Counter)
        self.examples: dict[str, list[tuple[Row, Failure]]] = defaultdict(list)
        self.invalid: dict[tuple[Square, str], list[tuple[Row, Failure]]] = defaultdict(list)
        """Examples of complete but invalid calls, by square and cause."""
        self.server_errors: list[tuple[Row, Failure]] = []
        self.tool_choices: set[str] = set()
        self.only_totals = False

    @classmethod
    def of_totals(cls, totals: Mapping[str, float]) -> "Tally":
        """Build a tally from a K2-Vendor-Verifier summary, which cannot show unparsed calls."""
        tally, count = cls(), {name: int(value) for name, value in totals.items()}
        valid, stopped = count["successful_tool_call_count"], count["finish_stop"]
        requests = count["success_count"] + count["failure_count"]
        rows = [Mark.USABLE | Mark.TRIGGERED | Mark.VALID] * valid + [Mark.USABLE] * stopped
        rows += [Mark.TRIGGERED] * (count["finish_tool_calls"] - valid)
        rows += [NO_MARK] * (requests - len(rows))
        tally.marks.by_key = {str(number): bytes([marks]) for number, marks in enumerate(rows)}
        tally.counts.update(requests=requests, failed=count["failure_count"])
        tally.finishes.update(stop=stopped, tool_calls=count["finish_tool_calls"])
        tally.only_totals = True
        return tally

    def add(self, row: Row) -> Outcome:
        outcome, reply = score(row), row.reply
        self.marks.add(row, outcome.marks)
        self.counts.update(requests=1, retries=row.retries, undecidable=int(outcome.undecidable))
        self.counts.update({k: v for k in TOKENS if isinstance(v := reply.usage.get(k), int)})
        if row.arm != "sent":
            self.tool_choices.add(row.tool_choice)
            self.counts.update(derailments(reply))
        if row.response is None:
            self.counts.update(failed=1, timed_out=int(row.timed_out))
        else:
            self.finishes[str(reply.finish_reason)] += 1
        if failure := outcome.failure:
            self.causes[failure.cause] += 1
            if failure.tool in row.functions:
                self.by_tool[failure.tool][failure.cause] += 1
            kept = [self.examples[failure.cause]]
            if server_fault(row):
                kept.append(self.server_errors)
            if square := invalid_square(row, failure):
                kept.append(self.invalid[square, failure.cause])
            for examples in kept:
                examples.append((row, failure))
                # Keep the earliest in the input file, whatever order the replies came in.
                examples.sort(key=lambda each: each[0].number)
                del examples[MOST_EXAMPLES:]
        return outcome

    @property
    def requests(self) -> int:
        return self.counts["requests"]

    def rate(
        self, hit: Mark, among: Mark = NO_MARK, keys: Iterable[str] | None = None
    ) -> Rate | None:
        """Return the rate of `hit` in rows marked `among`, counting repeats as one sample."""
        hits = total = squares = 0
        by_key = self.marks.by_key
        chosen = by_key.values() if keys is None else map(by_key.__getitem__, keys)
        for marks, count in Counter(chosen).items():
            counted = [each for each in marks if each & among == among]
            hits += count * sum(bool(each & hit) for each in counted)
            total += count * len(counted)
            squares += count * len(counted) ** 2
        if not total:
            return None
        return Rate(hits, total, statistics.wilson(hits / total, total**2 / squares))

    @property
    def rates(self) -> dict[str, Rate | None]:
        return {
            "usable": self.rate(Mark.USABLE),
            "schema_accuracy": self.rate(Mark.VALID, Mark.TRIGGERED),
            "trigger": self.rate(Mark.TRIGGERED),
            "values": self.rate(Mark.RIGHT, Mark.KNOWN),
        }

    @property
    def clean_tasks(self) -> dict[int, float]:
        """By task length, the chance that every step is usable if failures are independent."""
        usable = self.rate(Mark.USABLE)
        return {length: usable.value**length for length in TASK_LENGTHS} if usable else {}

    @property
    def cost(self) -> dict[str, Any]:
        """Token costs and signs of looping. `*_with_retries` assumes resending until usable."""
        usable = self.rate(Mark.USABLE)
        hits, counts = usable.hits if usable else 0, self.counts
        tokens = counts["prompt_tokens"] + counts["completion_tokens"]
        return {
            "completion_tokens": counts["completion_tokens"] / max(self.requests, 1),
            **{sign: counts[sign] for sign in ("loops", "whitespace_runs", "hit_the_limit")},
            "tries_with_retries": self.requests / hits if hits else None,
            "tokens_with_retries": tokens / hits if hits else None,
        }


def server_fault(row: Row) -> str | None:
    """Return the kind of server fault (a 5xx, or a cut-off or malformed reply), if any."""
    status = row.reply.status
    if row.connection_lost or (status not in (0, 200) and not 400 <= status < 500):
        return "server-error"
    return next((kind for kind in SERVER_FAULTS if kind in row.reply.flaws), None)


def invalid_square(row: Row, failure: Failure) -> Square | None:
    """Return the request's grid square if the reply is a complete but invalid call."""
    invalid = failure.cause in (*GRID_CAUSES, OTHER_KEYWORD) and row.reply.calls
    if not (invalid and row.reply.finish_reason in ENDED):
        return None
    stricts = {name: each.get("strict") for name, each in row.functions.items()}
    own = [stricts[failure.tool]] if failure.tool in stricts else list(stricts.values())
    strict = "mixed" if any(stricts.values()) else "unset"
    if own and all(own):
        strict = "true"
    elif False in own:
        strict = "false"
    return next((each for each in SQUARES if tuple(each) == (row.tool_choice, strict)), None)


def tallies(rows: Iterable[Row], *, keep_ids: bool = False) -> dict[Arm, Tally]:
    found: dict[Arm, Tally] = defaultdict(lambda: Tally(keep_ids=keep_ids))
    for row in rows:
        found[row.arm].add(row)
    return dict(found)
