"""The harness's end of `inside/line_counters.py`."""

import bisect
import json
from collections import defaultdict
from pathlib import Path

from enginegate.inside.line_counters import HITS, SLOTS, SOURCES


class LineCoverage:
    """A point is the index of one counter: a statement, or an operand of a condition."""

    def __init__(self, scratch: Path) -> None:
        stored = json.loads((scratch / SOURCES).read_bytes())
        self.sources: dict[str, str] = stored["sources"]
        self._offsets: dict[str, int] = stored["offsets"]
        self._names: list[str] = list(self._offsets)
        self._starts = list(self._offsets.values())
        self._path = scratch / HITS

    def take(self) -> set[int]:
        """Return the points that were reached since the last call."""
        import numpy

        hits = numpy.memmap(self._path, dtype=numpy.uint8)
        points = numpy.flatnonzero(hits.copy())  # servers write meanwhile
        hits[points] = 0
        return set(points.tolist())

    def points(self, file: str, line: int) -> range:
        """Return a line's points. The first is that of its statement."""
        start = self._offsets[file] + SLOTS * line
        return range(start, start + SLOTS)

    def file_of(self, point: int) -> str:
        return self._names[bisect.bisect(self._starts, point) - 1]

    def take_lines(self) -> dict[str, tuple[int, ...]]:
        """Return, by file, the statements that ran since the last call."""
        lines: dict[str, list[int]] = defaultdict(list)
        for point in sorted(self.take()):
            line, slot = divmod(point - self._offsets[file := self.file_of(point)], SLOTS)
            lines[file] += [line] * (slot == 0)
        return {file: tuple(own) for file, own in lines.items()}
