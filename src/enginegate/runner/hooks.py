"""Base classes for checks that do more with a server than send it cases."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from enginegate.checks import Check
from enginegate.model.cell import Cell
from enginegate.model.plan import Plan
from enginegate.model.records import Batch

if TYPE_CHECKING:
    from enginegate.runner.recorder import Recording

Link = Callable[[str, list[str], bool], str | None]
"""`RowSource.exchange`, called from a worker."""


class RecordsItself(Check):
    """A check that records its own batch.

    Offline judging loads it too, so import the code that sends requests inside `record`.
    """

    exclusive = False
    """Nothing else may run on the machine meanwhile."""
    fixtures: Mapping[str, str] = {}
    """The pytest fixtures that `record` uses, each with the module of its plugin."""

    def record(self, recording: "Recording") -> Batch:
        raise NotImplementedError


class RowSource(Protocol):
    def exchange(self, label: str, lines: list[str], more: bool) -> str | None:
        """Store a deployment's finished rows, and return the next one to send, if any."""

    def close(self) -> None: ...


class StreamsRows(RecordsItself):
    """A check too large for a batch. The controller hands out its requests and stores rows."""

    def resume_key(self, cell: Cell, plan: Plan, *, local: bool) -> dict[str, str]:
        """Return digests of what must not change on resuming, keyed by wording for the error."""
        raise NotImplementedError

    def row_source(
        self,
        plan: Plan,
        paths: Mapping[str, Path],
        snapshots: Mapping[str, Mapping[str, Any]],
        on_rows: Callable[[int, str], None],
    ) -> RowSource:
        """Create the row source. `paths` has each deployment's file; `on_rows` shows progress."""
        raise NotImplementedError
