"""The controller's side of the accuracy suite: it hands out requests, and writes each row down."""

import itertools
import json
import tempfile
import threading
from array import array
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from enginegate.model.cases import Json
from enginegate.model.plan import Plan
from enginegate.model.traffic import Arm, Traffic
from enginegate.util.errors import UsageError

from . import reference, workload
from .rows import Row, key_of, parse, read_rows
from .scoring import Mark, score
from .tally import Marks

OFFSET_BITS = 64


class Spool:
    """The requests on disk, in the order of their keys.

    Keys are hashes, so that order is a fixed shuffle: a run that stops early has seen a fair
    sample, however the file was sorted.
    """

    def __init__(self, traffic: Traffic) -> None:
        self._traffic = traffic
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        index = []
        self.last_number = 0
        for request in workload.read(traffic):
            index.append(int(key_of(request.body), 16) << OFFSET_BITS | self._file.tell())
            self._file.write(json.dumps(request).encode() + b"\n")
            self.last_number = request.number
        if len(index) != traffic.count:
            raise UsageError(f"{', '.join(traffic.requests)}: changed as it was read. Use a copy.")
        index.sort()
        # As arrays, these take a quarter of the memory.
        self._keys = array("Q", (entry >> OFFSET_BITS for entry in index))
        self._offsets = array("Q", (entry % (1 << OFFSET_BITS) for entry in index))
        self._places = sum(1 for _ in self._by_key())

    def _by_key(self) -> Iterator[tuple[int, Iterator[int]]]:
        return itertools.groupby(range(len(self._keys)), self._keys.__getitem__)

    def rows(self) -> Iterator[Row]:
        repeats = self._traffic.repeats
        for place, (key, same) in enumerate(self._by_key()):
            entries = list(same)
            shared: Json = {"key": f"{key:016x}", "place": place, "places": self._places}
            for entry in entries:
                self._file.seek(self._offsets[entry])
                id, number, body, answer = json.loads(self._file.readline())
                for repeat, arm in itertools.product(range(repeats), self._traffic.arms):
                    own: Json = {"id": id, "number": number, "repeat": repeat, "arm": arm}
                    asked: Json = {"request": _in_arm(body, arm), "answer": answer}
                    yield Row(**shared, **own, **asked, tries=len(entries) * repeats)

    def close(self) -> None:
        self._file.close()


def _in_arm(body: Json, arm: Arm) -> Json:
    if arm == "sent" or not body.get("tools"):
        return body
    strict = {"strict": arm == "on"}
    return body | {"tools": [t | {"function": t["function"] | strict} for t in body["tools"]]}


class _DeploymentProgress:
    """One deployment's progress through the requests, and its file of rows."""

    def __init__(
        self, path: Path, spool: Spool, traffic: Traffic, *, keep_ids: bool = False
    ) -> None:
        self.marks = Marks(keep_ids=keep_ids)
        self.rows = self.usable = 0
        self._traffic = traffic
        self._done = bytearray((spool.last_number + 1) * traffic.repeats * len(traffic.arms))
        for row in read_rows(path):
            self.note(row)
        path.parent.mkdir(exist_ok=True)
        self.file = path.open("a+b")
        if self.file.tell() and self.file.seek(-1, 2) and self.file.read(1) != b"\n":
            self.file.write(b"\n")  # end a partial line left by a killed run
        self.waiting = (row for row in spool.rows() if not self._done[self._slot(row)])

    def _slot(self, row: Row) -> int:
        arms = self._traffic.arms
        return (row.number * self._traffic.repeats + row.repeat) * len(arms) + arms.index(row.arm)

    def note(self, row: Row) -> None:
        self._done[self._slot(row)] = 1
        if row.arm == "sent":
            self.marks.add(row, marks := score(row).marks)
            self.rows += 1
            self.usable += bool(marks & Mark.USABLE)

    @property
    def done(self) -> int:
        return self._done.count(1)


class Dispatcher:
    def __init__(
        self,
        plan: Plan,
        paths: Mapping[str, Path],
        snapshots: Mapping[str, Mapping[str, Any]],
        on_rows: Callable[[int, str], None],
    ) -> None:
        """`paths` has each deployment's file of rows. Rows already there are not sent again."""
        assert plan.traffic
        self._on_rows, self._lock = on_rows, threading.Lock()
        self._spool = Spool(plan.traffic)
        scoped = any(each.cases for each in plan.accepted)
        self._deployments = {
            name: _DeploymentProgress(path, self._spool, plan.traffic, keep_ids=scoped)
            for name, path in paths.items()
        }
        on_rows(
            sum(progress.done for progress in self._deployments.values()), "starting the engines"
        )
        marks = {label: progress.marks for label, progress in self._deployments.items()}
        if plan.shard:  # split alpha with the other shards' comparisons too
            marks = {each.label: Marks() for each in plan.deployments()} | marks
        pairings = reference.pairings(plan, marks, snapshots)
        self._pairings = [p for p in pairings if plan.traffic.may_stop_on(p.deployment.evidence)]

    def exchange(self, label: str, lines: list[str], more: bool) -> str | None:
        """Take finished rows, and give the next to send, or None when there is no more to do."""
        with self._lock:
            progress = self._deployments[label]
            for line in lines:
                progress.file.write(line.encode() + b"\n")
                progress.file.flush()
                row = parse(line)
                assert row
                progress.note(row)
                rate = progress.usable / max(progress.rows, 1)
                self._on_rows(1, f"{label}: {rate:.1%} of {progress.rows:,} usable")
            row = next(progress.waiting, None) if more and not self._settled(label) else None
            return row.line() if row else None

    def _settled(self, label: str) -> bool:
        own = [
            p
            for p in self._pairings
            if label in (p.deployment.label, p.baseline and p.baseline.label)
        ]
        for pairing in own:
            pairing.advance()
        return bool(own) and all(pairing.gated.may_stop for pairing in own)

    def close(self) -> None:
        with self._lock:
            self._spool.close()
            for progress in self._deployments.values():
                progress.file.raw.close()  # all is flushed, or the disk is full
            # pytest keeps this object alive after the run, so free the memory for judging.
            self._deployments, self._pairings = {}, []
