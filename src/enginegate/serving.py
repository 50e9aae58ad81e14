"""`serve`: one scripted server, kept up until Ctrl-C."""

import contextlib
import json
import shlex
import sys
import time

from enginegate import formats, progress, secrets
from enginegate.cases import Server
from enginegate.client import chat, script
from enginegate.engines import environment, recipe
from enginegate.engines.pool import Pool
from enginegate.errors import CouldNotRun, UsageError, tail
from enginegate.grid import squares
from enginegate.matrix.cell import DEFAULT_FLAGS, Cell, Deployment, Engine, FlagSet, Model


def serve(engine: Engine, format_name: str, reasoning: bool, port: int) -> None:
    format = formats.get(format_name)
    if reasoning and format.thinking is None:
        raise UsageError(f"The format {format.name} has no reasoning parser.")
    model = Model(label=format.name, format=format.name)
    cell = Cell(
        Deployment(engine, model, FlagSet(label=DEFAULT_FLAGS)), Server(reasoning=reasoning)
    )
    environment.ensure(engine.source, engine.pins)
    with contextlib.closing(Pool()) as pool:
        with progress.step(f"starting vLLM {engine.label}"):
            server = pool.start(cell, port)
        server.take_log()
        square = squares.Square("required", "unset")
        _, wrong_enum, *_ = squares.cases(square, format, reasoning=reasoning)
        wants = script.script(wrong_enum, format, recipe.recipe(cell).thinks)
        body = json.dumps(script.request(wrong_enum, wants, recipe.SERVED_NAME), ensure_ascii=False)
        curl = ["curl", server.url + chat.PATH, "-H", "Content-Type: application/json", "-d", body]
        print(f"Serving at {server.url} until Ctrl-C, as:\n")
        print(shlex.join(secrets.hide_in_args(server.command)))
        print('\nIn this request the model wants the unit "kelvin", and then "c":\n')
        print(shlex.join(curl), flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            while server.healthy():
                sys.stderr.write(server.take_log())
                time.sleep(0.5)
            server.raise_own_fault()
            raise CouldNotRun("The engine died.", tail(server.log()))
