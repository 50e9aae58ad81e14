"""`summary.json`: the verdict and the findings, for scripts."""

import dataclasses
import json
from typing import Any

from enginegate.judge.coverage import never_executed
from enginegate.judge.findings import Finding
from enginegate.judge.verdict import Judgement
from enginegate.model.cell import Engine
from enginegate.report.defaults import changed_defaults
from enginegate.report.example import example
from enginegate.report.sections import sections
from enginegate.report.tables import Table, tables
from enginegate.report.wording import REPORTED

FORMAT_VERSION = 1


def summary(judgement: Judgement) -> dict[str, Any]:
    run, bisection = judgement.run, judgement.run.explanations.bisection
    bisected = (
        {"first_bad": bisection.first_bad, "bisection": bisection.model_dump()} if bisection else {}
    )
    return {
        "format_version": FORMAT_VERSION,
        "verdict": judgement.verdict,
        "evidence": judgement.evidence,
        "started": run.header.started,
        "baseline": run.plan.baseline,
        "engines": [_engine(judgement, engine) for engine in run.plan.engines],
        "requests": judgement.requests,
        "findings": list(map(_finding, judgement.findings)),
        **bisected,
        **{key: value for each in sections() for key, value in each.summary(judgement).items()},
        "changed_defaults": {
            engine: list(map(dataclasses.asdict, changes))
            for engine, changes in changed_defaults(run).items()
        },
        "notices": judgement.notices,
        "errors": list(map(dataclasses.asdict, judgement.errors)),
        "not_judged": list(map(dataclasses.asdict, judgement.gaps)),
        "stale_acceptances": [acceptance.id for acceptance in judgement.stale],
        "tables": {
            deployment: {name: _rows(table) for name, table in found.items()}
            for deployment, found in tables(judgement).items()
        },
    }


def render(judgement: Judgement) -> str:
    return json.dumps(summary(judgement), indent=1) + "\n"


def _engine(judgement: Judgement, engine: Engine) -> dict[str, Any]:
    facts = judgement.run.engine(engine.label)
    versions = facts.versions
    own = [each for each in judgement.graded if each.deployment.engine.label == engine.label]
    return {
        "label": engine.label,
        "source": engine.source.location,
        "versions": {name: versions[name] for name in REPORTED if name in versions},
        "image": facts.image,
        "base": facts.base,
        "differing": facts.differing,
        "never_executed": never_executed(judgement.run, judgement.graded, engine.label),
        "env": engine.env,
        "commands": {cell: command for each in own for cell, command in each.commands.items()},
        "reused": any(each.reused for each in own),
    }


def _finding(finding: Finding) -> dict[str, Any]:
    shown, search = example(finding), finding.search
    return {
        "id": finding.id,
        "change": finding.change,
        "suite": finding.suite,
        "title": finding.title,
        "evidence": finding.example.graded.deployment.evidence,
        "fails": finding.fails,
        "affects_your_traffic": finding.impact and finding.impact.affects,
        "affected": finding.impact
        and {"requests": finding.impact.requests, "tools": finding.impact.tools},
        "undecided": finding.undecided,
        "accepted": " ".join(each.reason for each in finding.accepted) or None,
        "engines": finding.engines,
        "formats": finding.formats,
        "cases": finding.cases,
        "conditions": finding.conditions,
        "detail": finding.detail,
        "example": shown
        and {
            "path": shown.path,
            "request": shown.observation.request,
            "wanted": shown.observation.wanted,
            "replies": {side.engine: side.outcome for side in shown.sides},
        },
        "reproduce": finding.reproduce,
        "remedy": search.remedy.model_dump() if search and search.remedy else None,
        "remedies_tried": search.tried if search else (),
    }


def _rows(table: Table) -> dict[str, dict[str, str]]:
    rows: dict[str, dict[str, str]] = {}
    for (row, column), text in table.items():
        rows.setdefault(row, {})[column] = text
    return rows
