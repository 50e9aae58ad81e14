"""A shrunk case as a case file, and as a bug report to paste upstream."""

import io
import json
import shlex
from pathlib import Path

from ruamel.yaml import YAML

from enginegate import adapters
from enginegate.checks import expectation
from enginegate.config.direct import Settings
from enginegate.explain.shrink import Shrunk
from enginegate.model import flags
from enginegate.model.apis import APIS
from enginegate.model.records import Batch
from enginegate.report.example import Side
from enginegate.report.wording import fenced, markdown, versions_line
from enginegate.util.files import write_atomically

FILES = ("case.yaml", "bug-report.md")


def write(shrunk: Shrunk, folder: Path) -> list[Path]:
    files = {folder / FILES[0]: case_file(shrunk), folder / FILES[1]: bug_report(shrunk)}
    for path, text in files.items():
        write_atomically(path, text)
    return list(files)


def case_file(shrunk: Shrunk) -> str:
    dumped = (each.case.model_dump(exclude_defaults=True) for each in shrunk.failing.observations)
    cases = [{**each, "expect": each.get("expect") or {"status": 200}} for each in dumped]
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.sort_base_mapping_type_on_output = False  # type: ignore[assignment]
    yaml.dump({"cases": json.loads(json.dumps(cases))}, text)
    return text.getvalue()


def _versions(batch: Batch) -> str:
    return versions_line(batch.engine.versions if batch.engine else {})


def bug_report(shrunk: Shrunk) -> str:
    observation, deployment = shrunk.failing.observations[-1], shrunk.deployment
    miss, engine = expectation.miss(observation), deployment.engine
    title = expectation.KINDS[miss.kind] if miss and not shrunk.difference else shrunk.finding.title
    adapter = adapters.of(engine)
    request = {k: v for k, v in observation.request.items() if k != adapter.script_field}
    # Without our model's folder at the start, and the host and port at the end.
    start = adapter.launch.start("MODEL")
    rest = shrunk.failing.command[len(start) : -4]
    command = [*start, *flags.without(rest, adapter.startup.worker_flags)]
    args = [*deployment.model.args, *engine.args, *deployment.flags.args]
    settings = Settings(
        args, deployment.model.env | engine.env | deployment.flags.env, engine.pins, engine.patches
    )
    again = [
        "enginegate",
        "check",
        engine.source.location,
        *settings.options(),
        "--cases",
        "case.yaml",
    ]
    expected = observation.case.expect.model_dump(exclude_defaults=True) or {"status": 200}
    wanted = json.dumps(expected, ensure_ascii=False)
    actual = "; ".join(map(str, filter(None, (Side("", observation).outcome, observation.refusal))))
    if shrunk.difference and shrunk.difference.values:
        wanted, actual = shrunk.difference.values
    elif shrunk.difference and not miss:
        wanted, actual = f"Not this: {shrunk.difference.after.detail}", observation.exchange.body
    if expected == {"may_be_rejected": True}:
        wanted, miss = "A normal reply, or an HTTP 4xx error.", None
    sections = [
        f"# {deployment.model.format}: {markdown(title)}",
        f"## Versions\n\n{fenced(_versions(shrunk.failing))}",
        f"## Server\n\n{fenced(shlex.join(command), 'sh')}",
        f"## Request\n\n`POST {APIS[observation.case.api[0]].PATH}`",
        fenced(json.dumps(request, indent=1, ensure_ascii=False), "json"),
        f"## What the model tries to say\n\n{fenced(observation.wanted)}",
        f"## Expected\n\n{fenced(wanted, 'json' if miss else '')}",
        f"## Actual\n\n{fenced(actual)}",
    ]
    if shrunk.passing and shrunk.passing.observations:
        outcome = Side("", shrunk.passing.observations[0]).outcome
        sections += ["## Before", fenced(f"{_versions(shrunk.passing)}\n{outcome}")]
    sections += _without_enginegate(shrunk)
    sections += [
        "## To reproduce, with no GPU",
        "enginegate runs the unmodified server with a scripted model. Save this as `case.yaml`:",
        fenced(case_file(shrunk), "yaml"),
        fenced(shrunk.command or shlex.join(again), "sh"),
    ]
    return "\n\n".join(sections) + "\n"


def _without_enginegate(shrunk: Shrunk) -> list[str]:
    heading, observation = "## To reproduce, with the engine alone", shrunk.failing.observations[-1]
    if own := shrunk.reproduction:
        return [heading, fenced(own.script, "python"), "It prints:", fenced(own.output, "json")]
    traced = shrunk.difference and shrunk.deployment.evidence == "scripted"
    if traced and observation.reply.status != 200 and not (observation.trace or observation.died):
        return [heading, "The request fails before the model runs. Send it to any model."]
    return []
