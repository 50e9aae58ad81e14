"""The one server that a worker holds, and the warm launchers behind it."""

from pathlib import Path

from enginegate import adapters
from enginegate.engines import builds, recipe
from enginegate.engines.forked import ForkedServer
from enginegate.engines.launcher import ContainerLauncher, Launcher, LocalLauncher
from enginegate.engines.served import LiveServer, ServedContainer
from enginegate.engines.server import RunningServer
from enginegate.model.cell import Cell
from enginegate.util.errors import CouldNotRun
from enginegate.util.hashing import digest

# Each launcher uses about 1 GB of memory.
MOST_LAUNCHERS = 3
START_SECONDS = {"scripted": 600, "echo": 1200, "cpu": 900, "served": 3600}


class Pool:
    def __init__(self, *, borrowing_from: "Pool | None" = None) -> None:
        """The launchers of `borrowing_from` are used too. It must stay idle meanwhile."""
        self._borrowed: dict[str, Launcher] = borrowing_from._launchers if borrowing_from else {}
        self._launchers: dict[str, Launcher] = {}
        self._failures: dict[str, CouldNotRun] = borrowing_from._failures if borrowing_from else {}
        self._server: RunningServer | None = None

    def launcher(self, cell: Cell) -> Launcher:
        build = builds.prepare(cell.engine)
        own_files = filter(None, (cell.model.chat_template, cell.model.parser_plugin))
        mounts = [*cell.engine.mounts, *(f"{Path(path)}:{path}:ro" for path in own_files)]
        env = adapters.server_env(cell)
        key = digest(build.facts.identity, sorted(env.items()), build.image and mounts)
        if key in self._failures:
            raise self._failures[key]
        if (borrowed := self._borrowed.get(key)) and borrowed.alive:
            return borrowed
        launcher = self._launchers.pop(key, None)
        if launcher is None or not launcher.alive:
            self.stop()
            if launcher:
                launcher.close()
            if len(self._launchers) >= MOST_LAUNCHERS:
                self._launchers.pop(next(iter(self._launchers))).close()
            try:
                launcher = (
                    ContainerLauncher(build, env, mounts)
                    if build.image
                    else LocalLauncher(build, env)
                )
            except CouldNotRun as failure:
                self._failures[key] = failure
                raise
        self._launchers[key] = launcher
        return launcher

    def start(self, cell: Cell, port: int = 0) -> RunningServer:
        """Stop the running server, and start a fresh one for the cell."""
        self.stop()
        seconds = cell.engine.start_timeout or START_SECONDS[cell.evidence]
        if cell.engine.source.kind == "url":
            self._server = LiveServer(cell)
        elif not cell.deployment.own_worker:
            self._server = ServedContainer(cell, builds.prepare(cell.engine), seconds, port)
        else:
            self._server = ForkedServer(self.launcher(cell), recipe.recipe(cell), seconds, port)
            if cell.evidence == "cpu":
                self._server.reply_seconds = 900
        return self._server

    def running(self, server: RunningServer | None) -> bool:
        return server is not None and server is self._server and server.healthy()

    def stop(self) -> None:
        if self._server:
            self._server.stop()
            self._server = None

    def close(self) -> None:
        self.stop()
        while self._launchers:
            self._launchers.popitem()[1].close()
