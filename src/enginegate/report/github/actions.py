"""The job summary, annotations and outputs of a step in GitHub Actions."""

import os
from pathlib import Path

from enginegate.judge.verdict import Judgement
from enginegate.report import markdown, wording
from enginegate.report.published import published

# GitHub shows ten of each level for a step, and drops the rest.
MOST_ANNOTATIONS = 10
MOST_SUMMARY_BYTES = 1 << 20


def _append(variable: str, text: str) -> None:
    if path := os.environ.get(variable):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write(text)


def set_output(name: str, value: str) -> None:
    _append("GITHUB_OUTPUT", f"{name}={wording.one_line(value)}\n")


def add_summary(text: str) -> None:
    """Append to the job summary if the text fits. GitHub drops a summary over the limit."""
    path = Path(os.environ.get("GITHUB_STEP_SUMMARY", ""))
    written = path.stat().st_size if path.is_file() else 0
    if written + len(text.encode()) < MOST_SUMMARY_BYTES:
        _append("GITHUB_STEP_SUMMARY", f"{text}\n")


def _command(level: str, title: str, message: str) -> str:
    title, message = (wording.one_line(text, 900).replace("%", "%25") for text in (title, message))
    return f"::{level} title={title.replace(':', '%3A').replace(',', '%2C')}::{message}"


def annotations(judgement: Judgement) -> list[str]:
    errors = [
        _command("error", finding.id, f"{finding.title} [{wording.some(finding.formats, 3)}]")
        for finding in judgement.findings
        if finding.fails
    ]
    errors += [_command("error", f"{e.engine} could not run", e.cause) for e in judgement.errors]
    if (more := len(errors) - MOST_ANNOTATIONS) > 0:
        rest = _command("error", "enginegate", f"The job summary lists {more + 1} more.")
        errors = [*errors[: MOST_ANNOTATIONS - 1], rest]
    gaps = [_command("warning", "Inconclusive", g.reason) for g in judgement.gaps if g.blocking]
    return errors + gaps[:MOST_ANNOTATIONS]


def announce(judgement: Judgement, *, with_text: bool = False) -> list[str]:
    """In a workflow, writes the job summary and gives the annotations to print."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        return []
    shown = published(judgement, with_text=with_text)
    add_summary(markdown.render(shown))
    set_output("verdict", judgement.verdict)
    return annotations(shown)
