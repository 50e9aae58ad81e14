"""The `enginegate` command. Commands import what they need as they run, so `--help` is quick."""

import gc
import io
import signal
import sys
import traceback

import click

from enginegate import __version__
from enginegate.cli import (
    automation,
    echoing,
    explaining,
    formatting,
    judging,
    project,
    reporting,
    verifier,
)
from enginegate.util.errors import CouldNotRun, UsageError
from enginegate.util.memory import less_frequent_gc
from enginegate.util.secrets import scrub
from enginegate.util.text import printable


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__)
def enginegate() -> None:
    """Find what a vLLM or SGLang upgrade changes for your tool calls.

    An ENGINE is a release such as 0.31.0, `latest`, sglang:1.0.1 or sglang:latest, the path of a
    wheel, checkout or virtual environment, git+URL@REF, docker:IMAGE, or the URL of a server.

    Exit status: 0 pass, 1 regressed (check: failed), 2 wrong usage or input, 3 no verdict.
    """


for _module in (judging, reporting, explaining, project, formatting, echoing, automation, verifier):
    for _command in _module.COMMANDS:
        enginegate.add_command(_command)


def _complain(text: str, status: int) -> int:
    click.echo(printable(scrub(text)), err=True)
    return status


@less_frequent_gc()
def main() -> None:
    """Run the CLI. Errors get other exit statuses, so that 1 always means a regression."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = enginegate.main(prog_name="enginegate", standalone_mode=False)
    except click.ClickException as error:
        error.show(shown := io.StringIO())
        status = _complain(shown.getvalue().rstrip(), 2)
    except UsageError as error:
        status = _complain(f"Error: {error}", 2)
    except CouldNotRun as error:
        log = "".join(f"\n  | {line}" for line in error.log.splitlines())
        status = _complain(f"Error: {error.cause}{log}", 3)
    except (click.Abort, KeyboardInterrupt):
        status = _complain("Interrupted, with no verdict.", 130)
    except OSError as error:
        status = _complain(f"Error: {error}", 3)
    except Exception:
        status = _complain(f"{traceback.format_exc()}Error: enginegate itself failed.", 3)
    gc.freeze()  # Python would otherwise spend a second or more collecting on its way out
    sys.exit(status or 0)
