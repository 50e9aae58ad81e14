"""Sharing cells among xdist's workers."""

from typing import Any

import pytest
from xdist.scheduler import LoadScopeScheduling

from enginegate.config.shards import seconds
from enginegate.plugin.items import WorkerState

WORTH_AN_IMPORT_SECONDS = 30


class CellScheduling(LoadScopeScheduling):
    """Schedules whole cells, and keeps each worker on one engine, since importing it is slow."""

    def __init__(self, config: pytest.Config, log: Any, state: WorkerState) -> None:
        config.option.loadscopereorder = False
        super().__init__(config, log)
        self._state = state
        self._engine_of_scope: dict[str, str] = {}
        self._engine_of_node: dict[Any, str | None] = {}

    def _split_scope(self, nodeid: str) -> str:
        job = self._state.job(nodeid)
        if job is None:
            return nodeid
        self._engine_of_scope[job.cell.label] = job.cell.engine.label
        return job.cell.label

    def _would_only_delay(self, node: Any) -> bool:
        """Whether the other workers will finish before this one could import another engine."""
        held = {
            self._engine_of_node.get(other)
            for other in self.nodes
            if other is not node and not other.shutting_down
        }
        own = self._engine_of_node.get(node)
        engines = {self._engine_of_scope.get(scope) for scope in self.workqueue}
        theirs = own is not None and engines <= held - {own, None}
        left = (job for job in self._state.jobs.values() if job.cell.label in self.workqueue)
        return theirs and seconds(list(left)) < WORTH_AN_IMPORT_SECONDS

    def _assign_work_unit(self, node: Any) -> None:
        def cost(scope: str) -> int:
            engine = self._engine_of_scope.get(scope)
            if engine == self._engine_of_node.get(node):
                return -1
            return list(self._engine_of_node.values()).count(engine)

        if self._would_only_delay(node):
            node.shutdown()
            return
        scope = min(self.workqueue, key=cost)
        self._engine_of_node[node] = self._engine_of_scope.get(scope)
        self.workqueue.move_to_end(scope, last=False)
        super()._assign_work_unit(node)
