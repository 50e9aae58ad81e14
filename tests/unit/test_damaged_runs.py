"""No damage to a recorded run turns a regression into a pass."""

import hashlib
import json
import shutil
import tempfile
from pathlib import Path

import pytest
from commands import gate
from fake_server import FakeServer, requests_file, slipping
from hypothesis import given, settings
from hypothesis import strategies as st
from invented import LAX, STRICT, died, diff_plan, record, with_exchange

from enginegate.judge.verdict import judge
from enginegate.model.records import Batch
from enginegate.store.run import Run
from enginegate.util.errors import UsageError

BAD_REPLIES = [
    {"status": 500, "body": "Internal Server Error"},
    {"status": 400, "body": '{"error": {"message": "no"}}'},
    {"status": 200, "body": "{}"},
    {"status": 200, "body": '{"choices": []}'},
    {"status": 200, "body": "<html>"},
    {"status": 200, "body": ""},
    {"status": 0, "body": "", "broken": "closed"},
]
BAD_ROWS = [
    {"status": 500, "error": "HTTP 500", "response": None},
    {"status": 400, "error": "HTTP 400", "response": None},
    {"status": 0, "error": "no whole reply: closed", "response": None},
    {"status": 200, "response": None},
    {"status": 200, "response": {}},
    {"status": 200, "response": {"choices": [{"message": {}, "finish_reason": "stop"}]}},
]


@pytest.fixture(scope="module")
def regressed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("regressed")
    plan = diff_plan(only_cases=["required-strict-unset", "required-strict-true"])
    record(folder / "grid", plan, {"0.30.0": STRICT, "0.31.0": LAX})
    requests_file(folder / "r.jsonl", 150)
    accuracy = ("--suite", "accuracy", "--requests", "r.jsonl", "--no-remedy", "-n", "1")
    with FakeServer(slipping(0)) as old, FakeServer(slipping(4)) as new:
        gate(folder, "diff", old.url, new.url, *accuracy, "--no-early-stop", out="paired")
        gate(folder, "check", new.url, *accuracy, out="alone")
    for name in ("grid", "paired", "alone"):
        assert judge(Run(folder / name)).verdict == "regressed"
    return folder


def some_of(draw, items, telling):
    """Places in a list. Random ones alone would seldom hit all that show the regression."""
    every = range(len(items))
    shows = [n for n in every if telling(items[n])]
    return set(draw(st.sampled_from([every, shows]) | st.sets(st.sampled_from(every or [0]))))


def damage_file(draw, path):
    data = path.read_bytes()
    cut = draw(st.integers(0, len(data)))
    damaged = draw(
        st.sampled_from([None, b"", b"{}", data[:cut], data[:cut] + b"\xff" + data[cut:]])
    )
    path.unlink() if damaged is None else path.write_bytes(damaged)


def damage_batch(draw, path):
    batch = Batch.unpack(path.read_bytes())
    chosen = some_of(draw, batch.observations, lambda each: "unset" in each.case.id)
    fate = draw(st.sampled_from(["dropped", "died", *BAD_REPLIES]))
    observations = [
        each if n not in chosen else died(each) if fate == "died" else with_exchange(each, **fate)
        for n, each in enumerate(batch.observations)
        if fate != "dropped" or n not in chosen
    ]
    path.write_bytes(batch.model_copy(update={"observations": tuple(observations)}).pack())


def damage_rows(draw, path):
    rows = list(map(json.loads, path.read_text().splitlines()))
    chosen = some_of(draw, rows, lambda row: "kelvin" in json.dumps(row["response"]))
    fate = draw(st.sampled_from(["dropped", *BAD_ROWS]))
    kept = [
        row | fate if n in chosen else row
        for n, row in enumerate(rows)
        if fate != "dropped" or n not in chosen
    ]
    path.write_text("".join(json.dumps(row) + "\n" for row in kept))


def renew_checksums(folder):
    """As if the damage had been done before the run was written."""
    listing = folder / "checksums.txt"
    names = [line.partition("  ")[2] for line in listing.read_text().splitlines()]
    sums = (f"{hashlib.sha256((folder / n).read_bytes()).hexdigest()}  {n}\n" for n in names)
    listing.write_text("".join(sums))


def verdict(folder):
    try:
        return judge(Run(folder)).verdict
    except UsageError:
        return "refused"


@settings(max_examples=150)
@given(st.data(), st.sampled_from(["grid", "paired", "alone"]))
def test_lost_and_truncated_files_never_make_a_pass(regressed, data, name):
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(regressed / name / "record", Path(scratch, "record"))
        files = sorted(path for path in folder.rglob("*") if path.is_file())
        for path in data.draw(st.lists(st.sampled_from(files), min_size=1, unique=True)):
            damage_file(data.draw, path)
        assert verdict(folder.parent) != "pass"


@settings(max_examples=200)
@given(st.data(), st.sampled_from(["grid", "paired", "alone"]), st.booleans())
def test_lost_and_broken_replies_never_make_a_pass(regressed, data, name, renewed):
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(regressed / name / "record", Path(scratch, "record"))
        part, damage = ("batches", damage_batch) if name == "grid" else ("rows", damage_rows)
        files = st.sampled_from(sorted((folder / part).iterdir()))
        for path in data.draw(st.lists(files, min_size=1, unique=True)):
            damage(data.draw, path)
        if renewed and (folder / "checksums.txt").exists():
            renew_checksums(folder)
        assert verdict(folder.parent) != "pass"
