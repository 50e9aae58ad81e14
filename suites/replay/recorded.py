"""Recorded replies of a real model, as cases that the scripted model says again."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from enginegate.model.about import About
from enginegate.model.cases import Call, Case, Expect, Want
from enginegate.store.run import Run
from enginegate.util.errors import UsageError

from ..accuracy import k2vv
from ..accuracy.rows import Row, read_rows
from ..accuracy.scoring import GRID_CAUSES, OTHER_KEYWORD, score

MOST_REPLAYED = 20_000
# Other fields are dropped: they control sampling, or count another tokenizer's tokens.
KEPT_FIELDS = ("tool_choice", "parallel_tool_calls", "response_format")


class ReplyAbout(About):
    invalid: str | None = None
    """Why the recorded call was invalid."""


def _rows(path: Path) -> Iterator[Row]:
    if not path.is_dir():
        return k2vv.read_results(path)
    run = Run(path)
    found = [each for each in run.plan.deployments() if run.rows(each.label).exists()]
    if not found:
        raise UsageError(f"{path}: has no replies to replay. Record some with --suite accuracy.")
    chosen = next((each for each in found if each.engine.label == run.plan.baseline), found[0])
    return read_rows(run.rows(chosen.label))


def _case(row: Row) -> Case | None:
    """Convert a row to a case, or return None if the model's output cannot be reconstructed."""
    failure, reply = score(row).failure, row.reply
    if failure and not (reply.calls and failure.cause in (*GRID_CAUSES, OTHER_KEYWORD)):
        return None
    if not all(isinstance(call.parsed, dict) for call in reply.calls):
        return None
    try:
        calls = tuple(Call(name=call.name, arguments=call.parsed) for call in reply.calls)
        text = reply.content.strip()
        want = Want(reasoning=reply.reasoning.strip() or None, text=text, calls=calls)
        functions = [tool["function"] for tool in row.request.get("tools") or ()]
        fields = ("name", "description", "parameters", "strict")
        return Case.model_validate(
            {
                "id": f"{row.id.replace('/', '_')}" + f"~{row.repeat + 1}" * bool(row.repeat),
                "stream": bool(row.request.get("stream")),
                "messages": row.request["messages"],
                "tools": [{key: each.get(key) for key in fields} for each in functions],
                "request": {key: row.request[key] for key in KEPT_FIELDS if key in row.request},
                "wants": [want],
                "expect": Expect(calls=calls, content=text),
                "about": ReplyAbout(invalid=failure.cause if failure else None),
            }
        )
    except ValidationError:
        return None


def read(path: Path, limit: int | None) -> tuple[tuple[Case, ...], int]:
    """The cases, and how many replies could not be made into one."""
    rows = (row for row in _rows(path) if row.arm == "sent")
    taken = list(itertools.islice(rows, min(limit or MOST_REPLAYED + 1, MOST_REPLAYED + 1)))
    if len(taken) > MOST_REPLAYED:
        raise UsageError(f"{path}: has over {MOST_REPLAYED:,} replies. Take fewer with --limit.")
    cases: dict[str, Case] = {}
    for row in sorted(taken, key=lambda row: (row.number, row.repeat)):
        if case := _case(row):
            id = case.id if case.id not in cases else f"{case.id}@{row.number}"
            cases[id] = case.but(id=id)
    if not cases:
        raise UsageError(f"{path}: has no whole reply to replay.")
    return tuple(cases.values()), len(taken) - len(cases)
