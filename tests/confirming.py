"""Checking a run's findings against the engine's parsers and grammars alone."""

import json
import random
from collections import defaultdict

from commands import ROOT, run

from enginegate import formats
from enginegate.checks.expectation import same
from enginegate.engines import builds
from enginegate.model.reply import ToolCall

OF_CALLS = ("call-lost", "call-invented", "value-altered")
OF_GRAMMARS = {"valid-refused": False, "invalid-admitted": True, "no-grammar": None}


def _needs_no_server(format, kind, observation):
    case = observation.case
    plain = not (case.server.label or case.request.keys() - {"tool_choice"} or case.token_bytes)
    known = kind in (*OF_CALLS, *OF_GRAMMARS, "content-altered")
    return plain and known and case.api == ("chat",) and case.tools and not format.tokenizer_mode


def candidates(judgement):
    """Return, for each format, a trial of each finding that can be tried with no server."""
    found = defaultdict(dict)
    for finding in judgement.findings:
        for each in finding.occurrences:
            format, result = formats.of(each.graded.deployment.model), each.difference.after
            observation = result.trials and each.graded.observation(result.trials[0])
            kind = each.difference.fault.kind
            if observation and observation.trace and _needs_no_server(format, kind, observation):
                found[format.name].setdefault(finding.id, (format, finding.id, kind, observation))
    return found


def sample(judgement, count):
    """Draw different findings, each from another format that does not run by default."""
    by_format, draw, drawn = candidates(judgement), random.Random(0), {}
    names = sorted(by_format.keys() - set(formats.defaults()))
    for name in draw.sample(names, len(names)):
        if (ids := sorted(by_format[name].keys() - drawn.keys())) and len(drawn) < count:
            id = draw.choice(ids)
            drawn[id] = by_format[name][id]
    return list(drawn.values())


def _question(format, kind, observation):
    case = observation.case
    request = {k: observation.request[k] for k in ("messages", "tools", "stream")} | case.request
    spellings = format.spellings(case.wants[0], case.request.get("tool_choice"))
    return {
        "parser": format.tool_parser,
        "tokens": [*format.markers, *format.special],
        "request": request,
        "said": observation.trace.said,
        "spellings": ["".join(parts) for parts in spellings],
    }


def _shows_it(kind, expect, answer):
    if kind in OF_GRAMMARS:
        return answer["accepted"] is OF_GRAMMARS[kind]
    if kind == "content-altered":
        return answer["content"].strip() != expect.content.strip()
    got = [[name, ToolCall("", name, text).parsed] for name, text in answer["calls"]]
    return not same(got, [[call.name, call.arguments] for call in expect.calls])


def unconfirmed(judgement, trials, folder):
    questions = [_question(format, kind, observation) for format, _, kind, observation in trials]
    (folder / "questions.json").write_text(json.dumps(questions))
    python = builds.prepare(judgement.run.plan.engines[0]).python
    script = ROOT / "tests/engine_alone.py"
    run([python, "-P", script, "questions.json", "answers.json"], folder).expect(0)
    answers = json.loads((folder / "answers.json").read_bytes())
    return [
        (format.name, id, answer)
        for (format, id, kind, observation), answer in zip(trials, answers, strict=True)
        if not _shows_it(kind, observation.case.expect, answer)
    ]
