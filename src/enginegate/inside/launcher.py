"""A process that has imported an engine, and forks the engine's own server on request.

Importing is most of a server's start, so this is paid once for all cells of an engine. Requests
and answers are JSON lines on two named pipes. An engine reads some variables at import,
so one launcher serves one set of variables.
"""

import contextlib
import functools
import gc
import importlib
import io
import json
import os
import shutil
import signal
import sys
import traceback
from pathlib import Path
from typing import Any, NoReturn

from . import coverage, scheduling
from .in_child import in_child
from .parent_watchdog import exit_with_parent

SCRIPT_SECONDS = 30


def main(package: str, scratch: str) -> None:
    # Without O_NONBLOCK this would wait for ever for a harness that has already gone.
    harness = os.open(Path(scratch, "requests"), os.O_RDONLY | os.O_NONBLOCK)
    answers = os.fdopen(os.open(Path(scratch, "answers"), os.O_WRONLY | os.O_NONBLOCK), "w", 1)
    for descriptor in (harness, answers.fileno()):
        os.set_blocking(descriptor, True)
    exit_with_parent(harness, scratch)
    coverage.install(Path(scratch), package)

    scheduling.use_batch_scheduling()
    gc.disable()
    engine = importlib.import_module(f"{__package__}.{package}.startup")
    print(json.dumps(engine.preload()), file=answers)
    gc.freeze()  # so that a collection in a server does not copy every page
    gc.set_threshold(100_000)
    gc.enable()

    for line in os.fdopen(harness, closefd=False):
        request = json.loads(line)
        if "poll" in request:
            # Reap the server only on `stop`, so that its pid cannot be reused before then.
            ended = os.waitid(os.P_PID, request["poll"], os.WEXITED | os.WNOHANG | os.WNOWAIT)
            print(json.dumps({"running": ended is None}), file=answers)
        elif "stop" in request:
            for kill in (os.kill, os.killpg):  # it may not lead its own group yet
                with contextlib.suppress(ProcessLookupError):
                    kill(request["stop"], signal.SIGKILL)
            os.waitpid(request["stop"], 0)
            print("{}", file=answers)
        elif "parse" in request:
            print(json.dumps(engine.parse(**request["parse"])), file=answers)
        elif "script" in request:
            printed = in_child(functools.partial(_printed_by, request["script"]))()
            print(json.dumps({"printed": printed}), file=answers)
        elif pid := os.fork():
            print(json.dumps({"pid": pid}), file=answers)
        else:
            answers.close()
            _serve(engine, request, harness)
    shutil.rmtree(scratch, ignore_errors=True)


def _printed_by(script: str) -> str:
    signal.alarm(SCRIPT_SECONDS)
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(script, {"__name__": "__main__"})
    return printed.getvalue()


def _serve(engine: Any, request: dict[str, Any], harness: int) -> NoReturn:
    status = 1
    try:
        os.setsid()
        exit_with_parent(harness)
        os.register_at_fork(after_in_child=lambda: exit_with_parent(harness))
        log = os.open(request["log"], os.O_WRONLY | os.O_CREAT | os.O_APPEND)
        os.dup2(log, 1)
        os.dup2(log, 2)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.environ.update(request["env"])
        sys.argv = request["argv"]
        engine.serve()
        status = 0
    except SystemExit as leaving:
        status = leaving.code if isinstance(leaving.code, int) else 1
        if isinstance(leaving.code, str):
            print(leaving.code, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


if __name__ == "__main__":
    main(*sys.argv[1:])
