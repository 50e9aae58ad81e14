"""A judgement as it may be published: without the text of users' own requests and replies."""

import dataclasses
import os
import re
import shlex

from enginegate.judge.verdict import Judgement, NotJudged

WITH_TEXT_VARIABLE = "ENGINEGATE_PUBLISH_TEXT"
NOTICE = "The text of your own requests and replies is left out. The run's own report.html has it."


def _bare(command: str) -> str:
    words = shlex.split(command)
    pairs = zip(["", *words], words, strict=False)
    return shlex.join("..." if flag == "--extra-body" else word for flag, word in pairs)


def published(judgement: Judgement, *, with_text: bool = False) -> Judgement:
    plan = judgement.run.plan
    own = [each for each in judgement.graded if each.check.shows_users_text(plan)]
    if with_text or os.environ.get(WITH_TEXT_VARIABLE, "").lower() in ("1", "true") or not own:
        return judgement
    quoting = {r.detail for each in own for r in each.results.values() if r.status == "unjudged"}
    traffic = plan.traffic
    bad_lines = set(traffic.bad_lines if traffic else ())

    def bare(gap: NotJudged) -> NotJudged:
        reason = "Some of your cases could not be judged." if gap.reason in quoting else gap.reason
        places = [re.sub(r": .*", "", p, flags=re.S) if p in bad_lines else p for p in gap.places]
        return NotJudged(reason, places, gap.blocking)

    return dataclasses.replace(
        judgement,
        findings=[
            dataclasses.replace(
                finding,
                withheld=finding.example.graded.check.shows_users_text(plan),
                reproduce=_bare(finding.reproduce),
            )
            for finding in judgement.findings
        ],
        # An engine's log can quote any request.
        errors=[dataclasses.replace(error, log="") for error in judgement.errors],
        gaps=list(map(bare, judgement.gaps)),
        withheld=True,
    )
