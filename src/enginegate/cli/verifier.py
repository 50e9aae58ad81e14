"""The command line of K2-Vendor-Verifier, for scripts that call it."""

import os
from pathlib import Path
from typing import Any

import click

from enginegate.cli import options
from enginegate.cli.judging import show
from enginegate.util.errors import UsageError
from enginegate.util.files import protect


@click.command()
@click.argument("requests", type=options.PATH)
@click.option("--base-url", required=True)
@click.option("--model", required=True)
@click.option("--api-key", help="Default: ENGINEGATE_API_KEY or OPENAI_API_KEY.")
@click.option("--temperature", type=options.Number(0))
@click.option("--max-tokens", type=click.IntRange(1))
@click.option("--extra-body", metavar="JSON", callback=options.json_object)
@click.option("--concurrency", type=click.IntRange(1, 1024), default=5, show_default=True)
@click.option("--timeout", type=options.Number(0, min_open=True), default=600, show_default=True)
@click.option("--retries", type=click.IntRange(0, 20), default=3, show_default=True)
@click.option("--output", type=options.PATH, default="results.jsonl", show_default=True)
@click.option("--summary", type=options.PATH, default="summary.json", show_default=True)
@click.option("--incremental", is_flag=True, help="Go on with the run in OUTPUT.run.")
def k2vv(
    requests: Path,
    base_url: str,
    model: str,
    api_key: str | None,
    output: Path,
    summary: Path,
    incremental: bool,
    **settings: Any,
) -> int:
    """Run the accuracy suite with the options and files of K2-Vendor-Verifier."""
    from enginegate.config import direct
    from enginegate.config.selection import Selection
    from enginegate.plugin.session import record
    from enginegate.suites.accuracy import k2vv

    folder = output.with_name(f"{output.name}.run")
    protect([requests], [output, summary], "Use another --output or --summary.")
    if output.resolve() == summary.resolve():
        raise UsageError(f"{output}: is both --output and --summary. Give two files.")
    if incremental and output.exists() and not folder.exists():
        raise UsageError(f"{output}: has no {folder.name} to go on with. Use another --output.")
    if api_key:
        os.environ["ENGINEGATE_API_KEY"] = api_key
    described = dict.fromkeys(direct.MODEL_OPTIONS) | {"weights": model, "trust_remote_code": False}
    plan = direct.with_model(direct.check(base_url, direct.Settings()), (), described)
    # K2-Vendor-Verifier never checks the model name against the server's list.
    engines = tuple(each.model_copy(update={"check_model": False}) for each in plan.engines)
    hint = "run the same command with --incremental"
    plan = plan.model_copy(update={"engines": engines, "resume_hint": hint})
    traffic = settings | {"requests": [requests], "skip_bad_lines": True}
    chosen = Selection(
        suites=["accuracy"], traffic=traffic, resume=incremental, fresh=not incremental
    )
    run = record(chosen.apply(plan), folder)
    rows = run.rows(run.plan.deployments()[0].label)
    if rows.exists() and rows.stat().st_size:
        k2vv.write(rows, output, summary, settings["extra_body"] or {})
    return show(run)


COMMANDS = (k2vv,)
