"""Keeping one open issue up to date."""

import json
import os
import re
import urllib.error
import urllib.request
from typing import Any

from enginegate.util.errors import CouldNotRun, UsageError
from enginegate.util.hashing import digest

LABEL = "enginegate"
MOST_PAGES = 10


def _setting(name: str) -> str:
    if value := os.environ.get(name, "").strip():
        return value
    raise UsageError(f"{name} is not set. A workflow's step must pass it in `env`.")


def _call(method: str, path: str, body: object = None) -> Any:
    api = os.environ.get("GITHUB_API_URL") or "https://api.github.com"
    request = urllib.request.Request(
        f"{api}/repos/{_setting('GITHUB_REPOSITORY')}/issues{path}",
        json.dumps(body).encode() if body else None,
        {"Accept": "application/vnd.github+json", "Content-Type": "application/json"},
        method=method,
    )
    request.add_unredirected_header("Authorization", f"Bearer {_setting('GITHUB_TOKEN')}")
    try:
        with urllib.request.urlopen(request, timeout=60) as reply:
            return json.load(reply)
    except urllib.error.HTTPError as error:
        cure = " The job needs `issues: write`." * (error.code in (403, 404))
        raise CouldNotRun(f"GitHub answered HTTP {error.code} about issues.{cure}") from None
    except (OSError, ValueError) as error:
        raise CouldNotRun(f"GitHub did not answer ({type(error).__name__}).") from None


def _own_issue(marker: str) -> dict[str, Any] | None:
    """Find our open issue. It must have our label, which an outsider cannot set."""
    for page in range(1, MOST_PAGES + 1):
        issues = _call("GET", f"?state=open&labels={LABEL}&per_page=100&page={page}")
        own = next((each for each in issues if (each.get("body") or "").startswith(marker)), None)
        if own or len(issues) < 100:
            return own
    return None


def notify(title: str, text: str) -> str:
    """Open or update the issue with this title, and return a message saying what was done."""
    marker = f"<!-- enginegate {digest(title)} -->"
    parts = [os.environ.get(f"GITHUB_{name}") for name in ("SERVER_URL", "REPOSITORY", "RUN_ID")]
    link = "\n[The run]({}/{}/actions/runs/{})\n".format(*parts) if all(parts) else ""
    body = f"{marker}\n{text}{link}"
    issue = _own_issue(marker)
    if issue is None:
        opened = _call("POST", "", {"title": title, "body": body, "labels": [LABEL]})
        return f"Opened issue {opened['number']}."
    if issue["body"].split() == body.split():
        return f"Issue {issue['number']} already says this."
    _call("PATCH", f"/{issue['number']}", {"body": body})
    # Also comment, since an edit notifies nobody and is overwritten by the next one.
    opening = "".join(re.split(r"(?m)^(?=## )", text)[:2])
    _call("POST", f"/{issue['number']}/comments", {"body": opening + link})
    return f"Updated issue {issue['number']}."
