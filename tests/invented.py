"""Runs whose observations are made up, to try the judge on what no real engine does on demand."""

import json

from enginegate import formats
from enginegate.checks.jobs import jobs
from enginegate.client import script
from enginegate.config import direct
from enginegate.config.selection import Selection
from enginegate.judge import snapshots
from enginegate.judge.verdict import judge
from enginegate.model.exchange import Exchange
from enginegate.model.records import Batch, Observation, Problem, Refusal, Trace
from enginegate.runner.writer import Writer
from enginegate.store.run import Run

NOTHING = direct.Settings()
ENVELOPE = {"invented-name", "other-tool", "prose"}
HOSTILE = (
    "<script>alert(1)</script> ]]> | \x1b[2J\x00\uffff\n::error::x ##[error]x \ud800 ``` "
    "</pre><img src=x> [a](http://b) @someone %0A::warning::y"
)


def diff_plan(**chosen):
    return _selected(direct.diff("0.30.0", "0.31.0", NOTHING, NOTHING, NOTHING), chosen)


def check_plan(**chosen):
    return _selected(direct.check("0.31.0", NOTHING), chosen)


def _selected(plan, chosen):
    suites = [] if "case_files" in chosen else ["enforcement"]
    return Selection(**{"formats": ["hermes"], "suites": suites} | chosen).apply(plan)


def chat_body(stream, text="", calls=(), finish_reason=None):
    listed = [
        {
            "index": n,
            "id": f"id{n}",
            "function": {"name": c.name, "arguments": json.dumps(c.arguments)},
        }
        for n, c in enumerate(calls)
    ]
    message = {"content": text, "tool_calls": listed}
    finish_reason = finish_reason or ("tool_calls" if calls else "stop")
    choice = {"index": 0, "delta" if stream else "message": message, "finish_reason": finish_reason}
    body = json.dumps({"choices": [choice]})
    return f"data: {body}\n\ndata: [DONE]\n\n" if stream else body


def observe(case, refused=False, **trace):
    """The model says its first want, or its last if the mask refuses the first."""
    want = case.wants[-1 if refused else 0]
    calls = () if case.tool_choice == "none" else want.calls
    refusals = [Refusal(want=0, said="", refused="x")] * refused
    return Observation(
        case=case,
        request=script.request(case, script.script(case, formats.get("hermes"), False), "scripted"),
        exchange=Exchange(status=200, body=chat_body(case.stream, want.text, calls)),
        trace=Trace(**{"refusals": refusals, "said": "x", "constraint_kind": "json"} | trace),
    )


def enforcing(level_of):
    """An engine that holds each square of the grid to `level_of(case)`."""

    def behave(job):
        def refused(case):
            way, level = case.id.partition("/")[2], level_of(case)
            if way == "control" or level == "none" or case.tool_choice == "none":
                return False
            return level == "arguments" or way in ENVELOPE or way == "strict-neighbour"

        return Batch(observations=[observe(case, refused(case)) for case in job.trials])

    return behave


STRICT = enforcing(lambda case: "arguments")
LAX = enforcing(lambda case: "envelope" if "unset" in case.id else "arguments")


def record(folder, plan, engines, only=lambda job: True):
    """`engines` maps a label to a function from a job to its batch, or to None for none."""
    chosen = list(filter(only, jobs(plan)))
    names = {snapshots.name(job.check.name, job.cell.deployment) for job in chosen}
    approved = snapshots.read(type(folder)(plan.snapshots), names) if plan.snapshots else {}
    writer = Writer(folder, plan, chosen, approved)
    for job in chosen:
        if batch := engines[job.cell.engine.label](job):
            writer.add(job.name, batch)
    writer.close()
    return Run(folder)


def judged(folder, plan, before, after, **options):
    return judge(record(folder, plan, {"0.30.0": before, "0.31.0": after}, **options))


def saying(text):
    """An engine whose every reply is this text, and that cannot start with a reasoning parser."""

    def behave(job):
        if job.cell.server.reasoning:
            return Batch(problem=Problem(cause=text, log=text))
        replies = (Exchange(status=200, body=chat_body(t.stream, text)) for t in job.trials)
        return Batch(
            observations=[
                observe(trial).model_copy(update={"exchange": reply})
                for trial, reply in zip(job.trials, replies, strict=True)
            ]
        )

    return behave


def redated(folder, started):
    header = folder / "record/run.json"
    header.write_text(json.dumps(json.loads(header.read_bytes()) | {"started": started}))
    return Run(folder)


def with_exchange(observation, **exchange):
    return observation.model_copy(update={"exchange": Exchange(**exchange)})


def died(observation):
    gone = {"exchange": Exchange(broken="closed"), "trace": None, "died": "AssertionError"}
    return observation.model_copy(update=gone)


def changed(engine, change):
    """`engine`, with each observation replaced by what `change` returns for it, if anything."""

    def behave(job):
        return Batch(observations=[change(each) or each for each in engine(job).observations])

    return behave
