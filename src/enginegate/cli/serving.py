"""`serve`: one server, kept up until Ctrl-C."""

import contextlib
import json
import shlex
import sys
import time

from enginegate import adapters, formats
from enginegate.checks.builders import SET_UNIT, kelvin_then_c
from enginegate.client import script
from enginegate.engines import recipe
from enginegate.engines.pool import Pool
from enginegate.model.apis import chat
from enginegate.model.cases import Server
from enginegate.model.cell import Cell, Deployment
from enginegate.util import progress, secrets
from enginegate.util.errors import CouldNotRun, UsageError, tail


def _example(cell: Cell, url: str) -> str:
    case = kelvin_then_c("example", tools=(SET_UNIT,), request={"tool_choice": "required"})
    adapter = adapters.of(cell.engine)
    wants = script.script(case, formats.of(cell.model), adapter.thinks(cell), adapter)
    body = json.dumps(script.request(case, wants, recipe.SERVED_NAME, adapter), ensure_ascii=False)
    return shlex.join(["curl", url + chat.PATH, "-H", "Content-Type: application/json", "-d", body])


def serve(deployment: Deployment, port: int) -> None:
    format, reasoning = formats.of(deployment.model), bool(deployment.model.reasoning)
    if deployment.engine.source.kind == "url":
        raise UsageError("That engine is already being served.")
    if reasoning and format.thinking is None:
        raise UsageError(f"The format {format.name} has no reasoning parser.")
    cell = Cell(deployment, Server(reasoning=reasoning or format.needs_reasoning_parser))
    with contextlib.closing(Pool()) as pool:
        with progress.step(f"starting {deployment.engine.label}"):
            server = pool.start(cell, port)
        server.take_log()
        print(f"Serving at {server.url} until Ctrl-C, as:\n")
        print(shlex.join(secrets.hide_in_args(server.command)), flush=True)
        if cell.evidence == "scripted":
            print('\nIn this request the model wants the unit "kelvin", and then "c":\n')
            print(_example(cell, server.url), flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            while server.healthy():
                sys.stderr.write(server.take_log())
                time.sleep(0.5)
            server.raise_own_fault()
            raise CouldNotRun("The engine died.", tail(server.log()))
