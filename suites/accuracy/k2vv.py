"""The result and summary files of K2-Vendor-Verifier, written and read."""

import datetime
import hashlib
import heapq
import json
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from enginegate.model.cases import Json
from enginegate.parsing import json_text
from enginegate.util.errors import UsageError
from enginegate.util.files import atomically, write_atomically

from .request_file import body_of
from .rows import Row, key_of, parse
from .scoring import ENDED, Mark, score
from .tally import TOKENS, Tally

RUN = 10_000
TOTALS = (
    *("success_count", "failure_count", "finish_stop"),
    *("finish_tool_calls", "successful_tool_call_count"),
)


def _local(at: str) -> datetime.datetime:
    return datetime.datetime.fromisoformat(at).astimezone().replace(tzinfo=None)


def _result(row: Row, extra_body: Json) -> Json:
    request = {key: value for key, value in row.request.items() if key not in extra_body}
    marks, reply = score(row).marks, row.reply
    reason = row.error or " ".join(row.flaws.values())
    failed = {"error_type": f"HTTP {row.status}", "error_message": reason, "error": reason}
    spelled = json.dumps(request, sort_keys=True, ensure_ascii=False).encode(errors="replace")
    return {
        "data_index": row.number,
        "request": request,
        "extra_body": extra_body,
        "response": row.response or failed,
        "status": "success" if row.response else "failed",
        "finish_reason": reply.finish_reason,
        "tool_calls_valid": bool(marks & Mark.VALID)
        if marks & Mark.TRIGGERED and reply.calls
        else None,
        "last_run_at": _local(row.at).isoformat() if row.at else None,
        "duration_ms": row.milliseconds,
        "hash": hashlib.md5(spelled, usedforsecurity=False).hexdigest(),
    }


def _in_file_order(rows: Path) -> Iterator[Row]:
    """Yield each request's first row in input order, as K2-Vendor-Verifier has no repeats."""
    with rows.open("rb") as file:
        numbers, offsets, offset = array("q"), array("Q"), 0
        for line in file:
            if (row := parse(line)) and row.arm == "sent" and not row.repeat:
                numbers.append(row.number)
                offsets.append(offset)
            offset += len(line)
        # Sort in chunks and merge them, since one full list would dominate the run's memory.
        every, number = range(len(numbers)), numbers.__getitem__
        runs = [array("Q", sorted(every[at : at + RUN], key=number)) for at in every[::RUN]]
        for place in heapq.merge(*runs, key=number):
            file.seek(offsets[place])
            yield from filter(None, [parse(file.readline())])


def write(rows: Path, results: Path, summary: Path, extra_body: Json) -> None:
    counts, others, model = Counter[str](), Counter[str](), None
    start, end = datetime.datetime.max, datetime.datetime.min
    with atomically(results) as file:
        for row in _in_file_order(rows):
            result = _result(row, extra_body)
            file.write(json.dumps(result).encode() + b"\n")
            finish, model = result["finish_reason"], row.request.get("model")
            counts.update([result["status"], finish, f"valid {result['tool_calls_valid']}"])
            counts.update({k: v for k in TOKENS if isinstance(v := row.reply.usage.get(k), int)})
            others.update([finish] if finish and finish not in ENDED else [])
            if row.at:
                end = max(end, _local(row.at))
                start = min(
                    start, _local(row.at) - datetime.timedelta(milliseconds=row.milliseconds)
                )
    timed = start <= end
    totals = {
        "model": model,
        "success_count": counts["success"],
        "failure_count": counts["failed"],
        "finish_stop": counts["stop"],
        "finish_tool_calls": counts["tool_calls"],
        "finish_others": others.total(),
        "finish_others_detail": others,
        "schema_validation_error_count": counts["tool_calls"] - counts["valid True"],
        "successful_tool_call_count": counts["valid True"],
        "usage": {name: counts[name] for name in TOKENS},
        "eval_started_at": start.isoformat() if timed else None,
        "eval_finished_at": end.isoformat() if timed else None,
        "eval_duration_ms": round((end - start).total_seconds() * 1000) if timed else None,
    }
    write_atomically(summary, json.dumps(totals, indent=1) + "\n")


def read_totals(path: Path) -> dict[str, float] | None:
    """Return the counts of a summary file, or None if the file is not a summary."""
    first = next(json_text.stream(path), None)
    if not (first and isinstance(first.data, dict) and "success_count" in first.data):
        return None
    totals: Json = {name: first.data.get(name) for name in TOTALS}
    if all(type(count) is int and 0 <= count < 10**7 for count in totals.values()):
        tally = Tally.of_totals(totals)
        in_order = totals["successful_tool_call_count"] <= totals["finish_tool_calls"]
        if in_order and 0 < tally.requests == len(tally.marks.by_key):
            return totals
    raise UsageError(f"{first.where}: a summary needs counts that add up: {', '.join(TOTALS)}.")


def _results(path: Path) -> Iterator[tuple[int, Json, Json]]:
    for value in json_text.stream(path):
        data = value.data
        try:
            if value.fault:
                raise ValueError(value.fault)
            if not (isinstance(data, dict) and {"request", "response", "status"} <= set(data)):
                raise ValueError(
                    "is no result of K2-Vendor-Verifier, which has `request`, `response` and "
                    "`status`. Give its results or summary, or the folder of a run."
                )
            whole = isinstance(data["response"], dict) and "choices" in data["response"]
            if data["status"] == "success" and not whole:
                raise ValueError("a row that succeeded needs a `response` with `choices`.")
            yield int(data.get("data_index", value.number)), body_of(data), data
        except (ValueError, TypeError, OverflowError) as error:
            raise UsageError(f"{value.where}: {error}") from None


def read_results(path: Path) -> Iterator[Row]:
    """Yield a results file's rows, dropping each failed attempt that was sent again."""
    kept: dict[tuple[int, str], list[int]] = defaultdict(list)
    failed: set[int] = set()
    for at, (number, body, data) in enumerate(_results(path)):
        earlier = kept[number, key_of(body)]
        if earlier and earlier[-1] in failed:
            earlier.pop()
        earlier.append(at)
        failed.update([at] * (data["status"] != "success"))
    if not kept:
        raise UsageError(f"{path}: holds no results.")
    tries = Counter(key for (_, key), rows in kept.items() for _ in rows)
    places = {key: place for place, key in enumerate(sorted(tries))}
    repeats = {at: repeat for rows in kept.values() for repeat, at in enumerate(rows)}
    for at, (number, body, data) in enumerate(_results(path)):
        if at in repeats:
            key = key_of(body)
            answered, response = data["status"] == "success", data["response"]
            reason = response.get("error_message") if isinstance(response, dict) else response
            yield Row(
                id=f"request-{number}",
                number=number,
                repeat=repeats[at],
                key=key,
                place=places[key],
                places=len(places),
                tries=tries[key],
                request=body,
                status=200 if answered else 0,
                response=response if answered else None,
                error=None if answered else str(reason or "the request failed"),
            )
