"""The one server that a worker holds, and the warm launchers behind it."""

from enginegate.engines import environment, recipe
from enginegate.engines.launcher import Launcher
from enginegate.engines.server import Server
from enginegate.errors import CouldNotRun
from enginegate.files import digest
from enginegate.matrix.cell import Cell

# Each holds about 1 GB.
MOST_LAUNCHERS = 3


class Pool:
    def __init__(self) -> None:
        self._launchers: dict[str, Launcher] = {}
        self._failures: dict[str, CouldNotRun] = {}
        self._server: Server | None = None

    def launcher(self, cell: Cell) -> Launcher:
        key = digest(cell.engine.source, cell.engine.pins, sorted(cell.env.items()))
        if key in self._failures:
            raise self._failures[key]
        launcher = self._launchers.pop(key, None)
        if launcher and not launcher.alive:
            launcher.close()
            launcher = None
        if launcher is None:
            self.stop()
            if len(self._launchers) >= MOST_LAUNCHERS:
                self._launchers.pop(next(iter(self._launchers))).close()
            try:
                built = environment.ensure(cell.engine.source, cell.engine.pins)
                launcher = Launcher(built, cell.env)
            except CouldNotRun as failure:
                self._failures[key] = failure
                raise
        self._launchers[key] = launcher
        return launcher

    def start(self, cell: Cell, port: int = 0) -> Server:
        """A fresh server, in place of the one that is running."""
        self.stop()
        how = recipe.recipe(cell)
        self._server = Server(self.launcher(cell), how.args, how.env, port)
        return self._server

    def running(self, server: Server | None) -> bool:
        return server is not None and server is self._server and server.healthy()

    def stop(self) -> None:
        if self._server:
            self._server.stop()
            self._server = None

    def close(self) -> None:
        self.stop()
        while self._launchers:
            self._launchers.popitem()[1].close()
