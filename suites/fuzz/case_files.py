"""A case file and a report for upstream, for each cause of a run."""

import contextlib
import dataclasses
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from enginegate.checks import expectation
from enginegate.explain import bug_report
from enginegate.explain.shrink import Shrunk
from enginegate.judge.comparison import Occurrence
from enginegate.judge.findings import Finding
from enginegate.judge.verdict import Judgement
from enginegate.model.about import About
from enginegate.model.cases import Expect, ExpectedPrompt, Server
from enginegate.model.records import Batch, Observation
from enginegate.util.files import write_atomically
from enginegate.util.hashing import digest

from . import SUITE, rules
from .inputs import REFERENCE, FuzzAbout

SCRIPT = "reproduce.py"
LONGEST_NAME = 120


def write(judgement: Judgement, folder: Path) -> None:
    for path in folder.glob("*/"):
        with contextlib.suppress(OSError):  # it is empty if an earlier run's files were in it
            path.rmdir()
    for finding in (each for each in judgement.findings if each.suite == SUITE):
        written = set()
        for each in finding.occurrences:
            id, _, title = each.difference.listed.partition(": ")
            name = _folder_name(id or each.difference.fault.id, each)
            if name not in written and each.difference.change in ("regressed", "still-failing"):
                written.add(name)
                own = dataclasses.replace(finding, title=title or finding.title)
                _write_one(_shrunk(own, each, name), folder / name)


def _folder_name(id: str, occurrence: Occurrence) -> str:
    name = re.sub(r"[^\w.+-]", "-", id.removeprefix(f"{SUITE}."))
    name = name if len(name) < LONGEST_NAME else f"{name[:LONGEST_NAME]}-{digest(name)[:6]}"
    return name if occurrence.fails else f"{name}.{occurrence.difference.change}"


def _write_one(shrunk: Shrunk, folder: Path) -> None:
    bug_report.write(shrunk, folder)
    if shrunk.reproduction:
        write_atomically(folder / SCRIPT, shrunk.reproduction.script)


def _any_answer(observation: Observation) -> Expect:
    """Expect only an answer. That may be an error, if the request or the reply was invalid."""
    invalid = FuzzAbout.of(observation.case.about).may_be_rejected or rules.improvised(observation)
    return Expect(may_be_rejected=invalid or None)


def _expectations(
    own: Observation, before: Observation | None, reference: Observation | None
) -> Iterator[Expect]:
    """Yield what might be expected of the reply: by its rules, and then by what others got."""
    if expectation.server_fault(own) and _any_answer(own).may_be_rejected:
        yield _any_answer(own)
    if own.refusal and len(own.case.wants) == 1:
        yield Expect(refused=False)
    yield rules.expected(own)
    for other in (each for each in (before, reference) if each and each.reply.status == 200):
        if bool(other.refusal) != bool(own.refusal):
            yield Expect(refused=bool(other.refusal))
        yield rules.as_expectation(other.reply)
        if other.trace and other.trace.prompt and own.trace:
            prompt = other.trace.prompt.replace("⟦", "").replace("⟧", "")
            yield Expect(prompt=ExpectedPrompt(equals=prompt))
    if before and 400 <= before.reply.status < 500:
        yield Expect(status=before.reply.status)


def _as_a_users_case(observation: Observation, id: str, format: str, expect: Expect) -> Observation:
    server = observation.case.server
    case = observation.case.but(
        id=id,
        format=(format,),
        server=Server(reasoning=server.reasoning, drafts=server.drafts),
        expect=expect,
        record=(),
        about=About(),
    )
    return observation.model_copy(update={"case": case})


def _shrunk(finding: Finding, occurrence: Occurrence, name: str) -> Shrunk:
    graded, difference = occurrence.graded, occurrence.difference
    trial, format = difference.after.trials[0], graded.deployment.model.format
    batch = graded.run.batch(graded.items[trial])
    own = next(each for each in batch.observations if each.case.key == trial)
    reference = next((e for e in batch.observations if e.case.id == own.case.id + REFERENCE), None)
    regressed = occurrence.baseline if difference.change == "regressed" else None
    before = regressed.observation(trial) if regressed else None

    def tells_them_apart(expect: Expect) -> bool:
        old = before and expectation.miss(rules.with_expectation(before, expect))
        return bool(expectation.miss(rules.with_expectation(own, expect))) and not old

    expect = next(filter(tells_them_apart, _expectations(own, before, reference)), None)
    others = [
        _as_a_users_case(each, f"other-{number}", format, _any_answer(each))
        for number, each in enumerate(batch.observations)
        if FuzzAbout.of(own.case.about).among_others and FuzzAbout.of(each.case.about).shows == ()
    ]
    shown = (*others, _as_a_users_case(own, name, format, expect or _any_answer(own)))
    engine = graded.run.engine(graded.deployment.engine.label)
    passing = None
    if regressed and before:
        facts = graded.run.engine(regressed.deployment.engine.label)
        passing = Batch(observations=(before,), engine=facts)
    command = [*graded.run.plan.command, "--format", format, "--case", own.case.id]
    return Shrunk(
        finding,
        graded.deployment,
        batch.model_copy(update={"observations": shown, "engine": engine}),
        passing,
        difference=difference,
        command=None if expect or others else shlex.join(command),
        reproduction=batch.fuzzed.reproductions.get(own.case.id) if batch.fuzzed else None,
    )
